/* A growable array. A zeroed one is empty; growth moves the items, so keep indices rather than pointers. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

#include "base/arena.h"

#define VECTOR(type)                                                                                                   \
    struct {                                                                                                           \
        __typeof__(type) *items;                                                                                       \
        size_t count, capacity;                                                                                        \
    }

typedef VECTOR(uint64_t) address_list;

void *vector_grow(void *items, size_t count, size_t *capacity, size_t item_size) NEVER_NULL;

#define vector_push(vector, ...)                                                                                       \
    ((vector)->items = vector_grow((vector)->items, (vector)->count, &(vector)->capacity, sizeof *(vector)->items),    \
     (vector)->items[(vector)->count] = (__VA_ARGS__), (void)(vector)->count++)

/* `item` points to each element in turn. Works on any struct with `items` and `count`. */
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator
#define vector_each(item, vector)                                                                                      \
    for (__typeof__(*(vector)->items) *item = (vector)->items; item && item < (vector)->items + (vector)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)

#define vector_last(vector) (&(vector)->items[(vector)->count - 1])

#define vector_sort(vector, compare)                                                                                   \
    ((vector)->count > 1 ? qsort((vector)->items, (vector)->count, sizeof *(vector)->items, (compare)) : (void)0)

#define vector_free(vector) (free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)

/* For comparison functions. */
static inline int compare_u64(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}
