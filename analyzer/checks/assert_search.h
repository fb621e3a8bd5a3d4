/* Finds the text of failed asserts in a process's memory, where the runtime formatted it before it aborted. */
#pragma once

#include "log/console_log.h"
#include "target/target.h"

/* Searches the thread's stack, and the text that its innermost frames point to. */
void search_stack_for_asserts(struct target *target, struct thread *thread, struct console_log *found);
/* Searches writable memory. False when there was too much of it. */
bool search_memory_for_asserts(struct target *target, struct console_log *found);
