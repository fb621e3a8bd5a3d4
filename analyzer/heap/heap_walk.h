/*
 * Steps from one object of a segment to the next, and finds sound objects again after damage. For a pass over many
 * objects, use heap_scan.h. Several walkers may run at once while nothing else uses the heap's clr.
 */
#pragma once

#include "clr/objects/object.h"
#include "clr/types/method_table.h"
#include "heap/gc_heap.h"

enum {
    MIN_OBJECT_SIZE = 24,
    PADDED_HEADER_SIZE = 8, /* before an object: four bytes that stay zero, and the header */
    OBJECT_SIZE_CACHE_BITS = 12,
};

struct heap_object {
    uint64_t address, method_table, size;
};

enum heap_stop {
    HEAP_END,
    HEAP_ABSENT, /* the dump lacks the object or its type */
    HEAP_BAD_METHOD_TABLE,
    HEAP_BAD_SIZE, /* the object would run past its segment */
};

struct heap_break {
    enum heap_stop stop;
    uint64_t address, found;
    uint64_t previous; /* the last sound object, or 0 */
    uint64_t resumed;  /* where sound objects go on */
};

struct object_sizes {
    uint64_t method_table;
    uint32_t base, component;
};

struct heap_walker {
    struct heap *heap;
    const struct heap_segment *segment;
    uint64_t address;  /* of the next object, or of the one that stopped the walk */
    uint64_t previous; /* the last sound object, or 0 */
    enum heap_stop stop;
    uint64_t found; /* the MethodTable word that stopped the walk */

    const uint8_t *window; /* the dump's bytes from `window_start` on */
    uint64_t window_start;
    uint64_t clear_until; /* an object below this lies in the window and before the next gap */
    uint64_t length_offset;
    size_t gap;
    struct object_sizes sizes[1 << OBJECT_SIZE_CACHE_BITS];
};

/* Release with free(). */
struct heap_walker *heap_walker_create(struct heap *heap);
void heap_walk_start(struct heap_walker *walker, const struct heap_segment *segment);
void heap_walk_start_at(struct heap_walker *walker, const struct heap_segment *segment, uint64_t address);
/* False at the end of the segment, or where no object starts; `stop` says which. */
bool heap_walk_next(struct heap_walker *walker, struct heap_object *object);
/* Skips the memory that a thread was given and has not filled yet, if the walker stands at its start. */
void heap_walk_pass_gaps(struct heap_walker *walker);
/* After a stop, skips to the next run of sound objects. False when the segment has none. */
bool heap_walk_resume(struct heap_walker *walker);
/* The same, but it gives up at `end`, which must lie in the segment. */
bool heap_walk_resume_before(struct heap_walker *walker, uint64_t end);

static inline uint64_t object_size_of(const struct object_sizes *sizes, uint32_t length)
{
    return (sizes->base + (uint64_t)sizes->component * length + 7) & ~UINT64_C(7);
}
