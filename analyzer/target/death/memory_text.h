/* Text that native code keeps in memory. Any word may be tried as its address, so what is not text gives NULL. */
#pragma once

#include "target/target.h"

/* Up to its NUL, without control characters other than tabs and line ends. It lives as long as the target. */
const char *narrow_text_at(struct target *target, uint64_t address);
/* The same for UTF-16. */
const char *wide_text_at(struct target *target, uint64_t address);
