/* What each generation of each of the GC's heaps holds. */
#pragma once

#include "heap/object_set.h"

enum {
    SPACE_FROZEN = GENERATION_PINNED + 1, /* a space is a generation, or this */
    SPACE_COUNT,
};

struct space_stats {
    uint64_t allocated, committed, free, unrooted;
};

struct size_count {
    uint64_t size, count; /* with padding */
};

typedef VECTOR(struct size_count) size_counts;

struct generation_stats {
    struct space_stats (*heaps)[SPACE_COUNT]; /* one for each heap, and then their sum */
    size_counts sizes[2][SPACE_COUNT];        /* of objects, and then of free space; smallest first */
};

/* Without `live`, nothing counts as unrooted. */
struct generation_stats generation_stats_gather(struct heap_scan *scan, const struct object_set *live);
void generation_stats_free(struct generation_stats *stats);

/* Where the memory of a segment starts, which is before its first object. */
uint64_t segment_memory_start(const struct gc_heap *shape, const struct heap_segment *segment);
uint64_t segment_committed_size(const struct gc_heap *shape, const struct heap_segment *segment);
