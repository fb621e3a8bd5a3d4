/* What the process is: its application, and what else was loaded into it. Each name lives as long as the target. */
#pragma once

#include "target/target.h"

/* The entry assembly's name, or NULL. */
const char *application_name(struct target *target);
/* The file name of a profiler that the environment names and that is loaded, or NULL. */
const char *loaded_profiler(struct target *target);
