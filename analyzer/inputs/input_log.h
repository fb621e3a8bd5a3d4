/* Which console log belongs to a dump. */
#pragma once

#include "inputs/inputs.h"

/* The path of a dump's console log, or NULL. */
const char *find_input_log(const struct input *input, uint64_t pid, struct arena *arena);
