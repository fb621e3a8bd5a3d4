/* A set of objects, as one bit for each word of the heap. Any number of threads may read one. */
#pragma once

#include "heap/heap_scan.h"

#define NO_BIT UINT64_MAX

enum {
    SPAN_HINT_SHIFT = 20,
    SPAN_HINT_COUNT = 1 << 14,
};

struct heap_span {
    uint64_t start, size;
    uint64_t first_bit;
};

struct object_set {
    struct heap_span *spans; /* one for each segment that has objects, sorted; and an empty one */
    size_t span_count;
    uint32_t *hints; /* by the middle bits of an address: the span that is likely to hold it */
    uint64_t *words;
    size_t word_count;
};

enum object_kinds {
    NO_OBJECTS,
    ALL_OBJECTS,            /* but not free space */
    OBJECTS_WITH_REFERENCES /* by their type */
};

/* Any but NO_OBJECTS takes a pass. */
struct object_set object_set_create(struct heap_scan *scan, enum object_kinds kinds);
/* The work of that pass, for a caller that runs it itself on a set of NO_OBJECTS. */
void object_set_fill(struct object_set *set, enum object_kinds kinds, struct heap_cursor *cursor);
void object_set_free(struct object_set *set);

const struct heap_span *object_set_find_span(const struct object_set *set, uint64_t address);

/* NO_BIT outside the heap, and for an address that is not aligned. */
static inline uint64_t object_set_bit(const struct object_set *set, uint64_t address)
{
    const struct heap_span *span = &set->spans[set->hints[(address >> SPAN_HINT_SHIFT) % SPAN_HINT_COUNT]];
    if (address - span->start >= span->size)
        span = object_set_find_span(set, address);
    return !span || address % 8 ? NO_BIT : span->first_bit + (address - span->start) / 8;
}

static inline bool object_set_has_bit(const struct object_set *set, uint64_t bit)
{
    return bit != NO_BIT && set->words[bit / 64] >> bit % 64 & 1;
}

static inline bool object_set_has(const struct object_set *set, uint64_t address)
{
    return object_set_has_bit(set, object_set_bit(set, address));
}

/* True when the address is in the heap, and was not in the set. */
bool object_set_add(struct object_set *set, uint64_t address);
uint64_t object_set_address(const struct object_set *set, uint64_t bit);
/* The member that holds the address, or 0. */
uint64_t object_set_holder(struct heap *heap, const struct object_set *set, uint64_t address);
