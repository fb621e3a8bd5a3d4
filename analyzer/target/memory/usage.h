/* Where a process's memory is and what holds it: what `rtdump memory` prints, and `rtdump diff` compares. */
#pragma once

#include "target/memory/holders.h"
#include "target/memory/regions.h"

struct type_summary {
    const char *name;
    uint64_t count, bytes; /* dead objects included */
    uint64_t live_count, live_bytes, retained;
};

struct memory_usage {
    struct target *target;
    struct memory_map map;
    uint64_t gc_limit, gc_committed; /* 0 when unknown */

    struct ownership *ownership; /* NULL when the heap cannot be read; the members below are then empty */
    struct error heap_problem;
    uint64_t objects, skipped_bytes;
    branch_tree branches;
    holder_list holders;
    VECTOR(struct type_summary) types; /* by their bytes, largest first */
};

struct memory_usage *memory_usage_create(struct target *target, const struct ownership_options *options);
/* `usage` may be NULL. */
void memory_usage_free(struct memory_usage *usage);
