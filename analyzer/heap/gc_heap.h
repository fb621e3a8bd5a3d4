/* The shape of the GC heap, workstation or server, in regions or segments. heap_walk.h visits its objects. */
#pragma once

#include "heap/heap.h"

enum generation {
    GENERATION_0,
    GENERATION_1,
    GENERATION_2,
    GENERATION_LARGE,
    GENERATION_PINNED,
};

struct heap_segment {
    uint64_t address;
    uint64_t start, end; /* of its objects */
    uint64_t committed, reserved;
    enum generation generation; /* without regions, the ephemeral segment holds 0, 1 and 2, and says 2 */
    unsigned heap;
    bool frozen, ephemeral;
    bool swept; /* by the background GC that is sweeping now */
};

/* Memory that a thread has been handed and has not filled yet. */
struct allocation_gap {
    uint64_t start, end;
    bool in_use; /* its thread is in cooperative mode */
};

/* The workstation GC has one of these, and the server GC several. */
struct single_heap {
    uint64_t address; /* 0 for the workstation GC */
    uint64_t finalize_queue;
    bool has_swept_segment;
    uint64_t generation_start[GENERATION_PINNED + 1]; /* without regions */
};

struct gc_heap {
    const char *problem; /* why there are no segments, or not all; else NULL */
    bool saved;          /* the dump holds the objects */
    bool server, regions;
    bool moving_objects; /* a GC is past marking, so objects cannot be walked */
    bool background_marking;
    bool background_sweeping;         /* dead objects are being turned into free space, with the process running */
    uint64_t lowest, highest;         /* of the addresses that the GC has reserved; 0 without regions */
    uint64_t cards, background_marks; /* see bookkeeping.h */
    unsigned heap_count, generation_count;
    struct single_heap *heaps;
    struct {
        struct heap_segment *items;
        size_t count;
    } segments; /* sorted */
    struct {
        struct allocation_gap *items;
        size_t count;
    } gaps; /* sorted */
};

const struct gc_heap *heap_shape(struct heap *heap);
/* Or NULL. */
const struct heap_segment *gc_heap_segment_at(const struct gc_heap *heap, uint64_t address);
enum generation gc_heap_generation_at(const struct gc_heap *heap, const struct heap_segment *segment, uint64_t address);
