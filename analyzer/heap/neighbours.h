/* What lies at and around an address of the heap. */
#pragma once

#include "heap/heap_scan.h"

/* An object that is not there has the address 0. */
struct neighbours {
    struct heap_object before, current, next;
    uint64_t damaged; /* where the walk from `before` to `next` breaks, or 0 */
};

/* Walks the segment from its start. */
struct neighbours heap_neighbours(struct heap *heap, const struct heap_segment *segment, uint64_t address,
                                  struct heap_progress progress);
/* Why a reference with this value leads to no object. NULL when it is null, sound, or cannot be judged. */
const char *reference_problem(struct heap *heap, uint64_t reference);
