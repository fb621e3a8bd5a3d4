/* The runtime aborts without a word when it loads a component of a composite ReadyToRun image that is not there. */
#pragma once

#include "target/target.h"

struct lost_composite {
    const char *component, *composite; /* file names */
};

/* Looks for a mapped assembly that names a composite image which is not mapped. */
bool find_lost_composite(struct target *target, struct lost_composite *lost);
