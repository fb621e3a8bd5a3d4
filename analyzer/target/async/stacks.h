/* The pending async methods as stacks, each from the method that must go on first to its outermost caller. */
#pragma once

#include "target/async/frames.h"
#include "target/waits/graph.h"

/* Stacks that have the same frames and await the same. */
struct async_group {
    size_t count;
    const struct wait_node *first;   /* the innermost method of one of them */
    const struct wait_node *awaited; /* by that one; NULL when it is unknown */
    VECTOR(struct async_frame *) frames;
    const char *problem; /* why the frames stop early, or NULL */
    bool has_application_code;
};

struct async_stacks {
    VECTOR(struct async_group) groups; /* those with application code first, then the largest */
    size_t *group_of;                  /* by the index of a node: the place of a group that holds it, from 1; or 0 */
};

struct async_stacks async_stacks_read(const struct wait_graph *graph);
void async_stacks_free(struct async_stacks *stacks);
