/* What the process's address space is used for. */
#pragma once

#include "heap/gc_heap.h"

/* Where the memory of a segment of the GC starts, which is before its first object. */
uint64_t segment_memory_start(const struct gc_heap *shape, const struct heap_segment *segment);
uint64_t segment_committed_size(const struct gc_heap *shape, const struct heap_segment *segment);
