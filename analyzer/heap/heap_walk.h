/*
 * Visits the objects of one segment at a time. Walkers on different threads may run at once, so long as no thread uses
 * the clr for anything else meanwhile.
 */
#pragma once

#include "clr/objects/object.h"
#include "clr/types/method_table.h"
#include "heap/gc_heap.h"

enum {
    MIN_OBJECT_SIZE = 24,
    OBJECT_SIZE_CACHE_BITS = 12,
    HEAP_PREFETCH_DISTANCE = 4096,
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
/* Moves on to the next object, when the walker stands at memory that a thread has yet to fill. */
void heap_walk_pass_gaps(struct heap_walker *walker);
/* After a stop, skips to the next run of sound objects. False when the segment has none. */
bool heap_walk_resume(struct heap_walker *walker);
/* The same, but it gives up at `end`, which must lie in the segment. */
bool heap_walk_resume_before(struct heap_walker *walker, uint64_t end);
/* Passes over the objects that start below `limit`, or up to a stop, and gives their number. */
uint64_t heap_walk_count(struct heap_walker *walker, uint64_t limit);

/* Before a stretch is walked; and after it, so that the workers share what the exit would else do alone. */
void heap_map_pages(struct heap *heap, const struct heap_segment *segment, uint64_t begin, uint64_t end);
void heap_unmap_pages(struct heap *heap, const struct heap_segment *segment, uint64_t begin, uint64_t end);

/* Puts the sizes of a valid MethodTable where heap_walker_sizes() looks. */
enum validity heap_walker_learn(struct heap_walker *walker, uint64_t address);
/* For heap_walk_next(). */
bool heap_walk_next_slowly(struct heap_walker *walker, struct heap_object *object);

static inline struct object_sizes *heap_walker_sizes(struct heap_walker *walker, uint64_t method_table)
{
    return &walker->sizes[(method_table >> 3) % (1 << OBJECT_SIZE_CACHE_BITS)];
}

static inline uint64_t object_size_of(const struct object_sizes *sizes, uint32_t length)
{
    return (sizes->base + (uint64_t)sizes->component * length + 7) & ~UINT64_C(7);
}

/* False at the end of the segment or at what is no object; `stop` says which. */
static inline bool heap_walk_next(struct heap_walker *walker, struct heap_object *object)
{
    uint64_t address = walker->address, table;
    if (address >= walker->clear_until)
        return heap_walk_next_slowly(walker, object);
    const uint8_t *bytes = walker->window + (address - walker->window_start);
    uint32_t length;
    memcpy(&table, bytes, sizeof table);
    memcpy(&length, bytes + walker->length_offset, sizeof length);
    /* The processor's own prefetching stops at each page. */
    __builtin_prefetch(bytes + (walker->clear_until - address > HEAP_PREFETCH_DISTANCE ? HEAP_PREFETCH_DISTANCE : 0));
    table &= ~(uint64_t)OBJECT_MARK_BITS;
    const struct object_sizes *sizes = heap_walker_sizes(walker, table);
    uint64_t size = object_size_of(sizes, length);
    if (sizes->method_table != table || !table || size > walker->segment->end - address)
        return heap_walk_next_slowly(walker, object);
    *object = (struct heap_object){address, table, size};
    walker->previous = address;
    walker->address = address + size;
    return true;
}
