/* Time for intervals and deadlines. */
#pragma once

#include <stdint.h>

/* Since some moment in the past; it never goes back. Cheap enough for an inner loop, and exact to a few milliseconds.
 */
int64_t clock_milliseconds(void);
