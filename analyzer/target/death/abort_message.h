/* What glibc printed before it aborted: the words of its allocator, its stack protector or assert(). */
#pragma once

#include "target/stacks.h"

/* `first` is the frame that raised SIGABRT. NULL when glibc printed nothing, or the dump does not show it. */
const char *abort_message(struct target *target, const struct stack *stack, size_t first);
