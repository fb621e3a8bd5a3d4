/* How much memory the GC may use, and its record of the last allocation that failed. */
#pragma once

#include "heap/gc_heap.h"

/* From GCHeapHardLimit, its percentage, or a container's limit. 0 when there is none, or it cannot be told. */
uint64_t heap_hard_limit(struct heap *heap);

/* In the GC's own order. */
enum allocation_fault {
    ALLOCATION_SUCCEEDED,
    ALLOCATION_OVER_BUDGET,
    ALLOCATION_CANNOT_COMMIT,
    ALLOCATION_CANNOT_RESERVE,
    ALLOCATION_LARGE,
    ALLOCATION_LOW_MEMORY,
    ALLOCATION_UNPRODUCTIVE_GC,
};

struct failed_allocation {
    enum allocation_fault fault;
    uint64_t size; /* 0 for a small object whose size the GC did not record */
    uint64_t gc_index;
};

/* False when the layout or the dump lacks that heap's record. */
bool heap_failed_allocation(struct heap *heap, unsigned index, struct failed_allocation *failed);
const char *allocation_fault_text(enum allocation_fault fault);
