/* How many objects of each type the heap holds. */
#pragma once

#include "heap/heap_scan.h"

struct type_total {
    uint64_t method_table, count, size;
};

typedef VECTOR(struct type_total) type_totals;

/* Each test may be NULL. */
struct object_filter {
    bool (*wants_type)(void *context, const struct heap_type *type); /* called under the heap's lock */
    bool (*wants_object)(void *context, const struct heap_segment *segment, const struct typed_object *object);
    void *context;
};

struct heap_stats {
    type_totals types;      /* in no order */
    uint64_t *piece_counts; /* so that a listing can pass over the pieces that have nothing for it */
};

struct heap_stats heap_stats_gather(struct heap_scan *scan, const struct object_filter *filter);
void heap_stats_free(struct heap_stats *stats);

/* Totals of objects that are met one by one. A zeroed one is empty. */
struct type_tally {
    type_totals types;
    struct map place;
};

void type_tally_add(struct type_tally *tally, struct type_total more);
void type_tally_free(struct type_tally *tally);
