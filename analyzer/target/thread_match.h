/* Joins the dump's threads to the runtime's. Ids can be missing or come from another pid namespace; stacks cannot. */
#pragma once

#include "target/target.h"

/* Fills target->threads. */
void match_threads(struct target *target);
