/*
 * NativeAOT, the second runtime: a program that was compiled whole, with a small runtime linked into it. This layer
 * fills the table of clr/seam.h, so its answers come through the readers of clr/.
 */
#pragma once

#include "clr/clr.h"

/* Like clr_open(). `image` is left alone when the process has no NativeAOT runtime. */
struct clr *aot_open(struct process *process, struct image **image, struct error *error);
