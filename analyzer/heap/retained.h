/* The heap's dominator tree, with each object's type and the size that it retains: what would be freed with it. */
#pragma once

#include "heap/heap_graph.h"

enum {
    MOST_SLOTS = UINT16_MAX,
};

/* Separate members, because different threads write the size and the slot. */
struct retained_entry {
    uint32_t bytes_low; /* of all the places before this one */
    uint16_t bytes_high;
    uint16_t slot; /* the word of its referrer that points to it; 0 for a link or an array's element */
};

struct type_usage {
    const struct heap_type *type; /* NULL for an index that no object of the heap has */
    uint64_t count, bytes;        /* dead objects included */
    uint64_t live_count, live_bytes;
    uint64_t retained; /* by its live objects together */
};

/* Objects and free space, by generation. */
struct space_usage {
    uint64_t live, dead, free;
    uint64_t live_count;
};

void add_space_usage(struct space_usage *sum, const struct space_usage *more);

struct retained_heap {
    struct big_store store;
    struct heap_graph graph;
    struct dominator_tree tree;
    /* By place. A kind is a label, or the count of labels plus the index of a heap_type. */
    uint32_t *kinds;
    struct retained_entry *entries; /* and one for the end */

    VECTOR(struct type_usage) types; /* by the heap_type's index */
    struct space_usage spaces[GENERATION_PINNED + 1], total;
};

/* `heap` must be zeroed but for its store and its graph. False when it was stopped, or the graph is too large. */
bool retained_heap_compute(struct retained_heap *heap);
void retained_heap_free(struct retained_heap *heap);

static inline uint64_t bytes_before(const struct retained_heap *heap, uint32_t place)
{
    return (uint64_t)heap->entries[place].bytes_high << 32 | heap->entries[place].bytes_low;
}

static inline uint64_t own_size(const struct retained_heap *heap, uint32_t place)
{
    return bytes_before(heap, place + 1) - bytes_before(heap, place);
}

static inline uint64_t retained_size(const struct retained_heap *heap, uint32_t place)
{
    return bytes_before(heap, heap->tree.end[place]) - bytes_before(heap, place);
}

static inline bool dominates(const struct retained_heap *heap, uint32_t place, uint32_t other)
{
    return place <= other && other < heap->tree.end[place];
}

/* NULL for a label. */
static inline const struct heap_type *type_of_kind(const struct retained_heap *heap, uint32_t kind)
{
    uint32_t labels = heap->graph.links.label_count;
    return kind < labels ? NULL : heap->types.items[kind - labels].type;
}

/* NO_PLACE unless a live object starts at the address. */
uint32_t place_of_object(const struct retained_heap *heap, uint64_t address);
/* 0 for a label. */
uint64_t object_at_place(const struct retained_heap *heap, uint32_t place);

/* Visits the objects of one type, live or dead, in the order of their addresses, on the caller's thread. */
typedef void placed_object_visitor(void *context, const struct typed_object *object, uint32_t place);
void visit_objects_of_type(const struct retained_heap *heap, uint64_t method_table, placed_object_visitor *visit,
                           void *context);
