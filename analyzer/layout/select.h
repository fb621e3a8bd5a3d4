/* Finds the runtime in a process and the layout that fits it. No layout is used before it has been validated. */
#pragma once

#include "layout/layout.h"

enum layout_outcome {
    LAYOUT_FOUND,
    LAYOUT_NO_RUNTIME, /* not a .NET process */
    LAYOUT_UNUSABLE,   /* `image` is the runtime, and the error says why it cannot be read */
};

bool image_may_be_runtime(const struct process *process, const struct image *image);
/* `preferred` is a user's layout file, which is tried first; it may be NULL. So may `*image`, the runtime that is tried
 * first. */
enum layout_outcome layout_select(struct process *process, const struct layout *preferred, struct image **image,
                                  struct layout *layout, struct error *error);
