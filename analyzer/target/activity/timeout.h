/* Whether the dump was taken because the process had run out of time. */
#pragma once

#include "target/target.h"

/* Who took it, as in "... because time ran out"; or NULL. */
const char *target_timeout(struct target *target);
