/* Runs a library that bad input can crash or hang in a child process, so that only its answer is lost. */
#pragma once

#include "base/text.h"

/* It sees a copy of the caller's memory, and `answer` is all that comes back. */
typedef void contained_work(void *context, struct text *answer);

/* False when the child died, or took more than `seconds`. Treat the answer as bad input too. */
bool run_contained(contained_work *work, void *context, unsigned seconds, struct text *answer);
