/* Counts equal strings. */
#pragma once

#include "heap/heap_type.h"

struct string_total {
    uint64_t example, count, size;
};

/* A zeroed one is empty. */
struct string_tally {
    VECTOR(struct string_total) totals;
    struct map place;
};

/* Of the string's text. Never 0. */
uint64_t string_hash(struct heap *heap, const struct typed_object *string);
void string_tally_add(struct string_tally *tally, const struct typed_object *string, uint64_t hash);
void string_tally_free(struct string_tally *tally);
