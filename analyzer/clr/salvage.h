/*
 * For a dump that lacks the runtime's globals. They lie at high addresses, so they are among the first things that a
 * cut file loses; the structures that they point to lie lower, and are found by their shape.
 */
#pragma once

#include "clr/clr.h"

/* NULL when no layout's thread store can be found. */
struct clr *clr_salvage(struct process *process, struct image *image);
