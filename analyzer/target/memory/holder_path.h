/* Names whatever holds a branch, from a shortest path to it. */
#pragma once

#include "target/memory/branches.h"

struct holder_path {
    place_list places; /* from a root label; in a linked structure it ends at the first node */
    size_t root;       /* the last label in it: a collectible type's static is not the first */
    size_t field;      /* the place that the most telling field leads to, or `root` */
    const char *name;  /* "Bus.Changed", or "App.Instance -> App.Cache" */
    bool named_from_root, of_application;
};

/* `bytes` is what the place and its like retain. `last` may be NULL, or else is one more step. Free `places` after use.
 */
struct holder_path holder_path_to(struct ownership *ownership, uint32_t place, uint64_t bytes, const struct step *last);
/* The same for the LoaderAllocator of a load context, but named by what leads into the context's objects. */
struct holder_path holder_path_into(struct ownership *ownership, uint32_t allocator);
/* Appends the root and the fields, without those inside collections and without repeats. */
void holder_path_list(struct ownership *ownership, const struct holder_path *path, string_list *steps);
/* Appends the step's field, unless it is part of a collection or was listed just before. */
void list_step(struct ownership *ownership, struct step step, string_list *steps);
