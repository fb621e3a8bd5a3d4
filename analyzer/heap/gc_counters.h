/* How often the GC has used each of its mechanisms. */
#pragma once

#include "heap/heap.h"

enum gc_counter_group {
    COUNTERS_GLOBAL,
    COUNTERS_OF_PINS,
    COUNTERS_OF_COMPACTION,
    COUNTERS_OF_EXPANSION,
    COUNTERS_OF_MECHANISMS,
    COUNTER_GROUP_COUNT,
};

/* `number` is that of one of the server GC's heaps, else 0. False when the layout or the dump lacks the counter. */
bool gc_counter(struct heap *heap, unsigned number, enum gc_counter_group group, unsigned index, uint64_t *count);
