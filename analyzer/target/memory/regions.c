#include "target/memory/regions.h"

enum {
    PAGE = 4096,
};

/* A segment's own record fills its first page. That of a region lies outside the heap. */
uint64_t segment_memory_start(const struct gc_heap *shape, const struct heap_segment *segment)
{
    return shape->regions || segment->frozen ? segment->start / PAGE * PAGE : segment->address;
}

uint64_t segment_committed_size(const struct gc_heap *shape, const struct heap_segment *segment)
{
    uint64_t start = segment_memory_start(shape, segment);
    return segment->committed > start ? segment->committed - start : 0;
}
