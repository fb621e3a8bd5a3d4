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
typedef VECTOR(const char *) string_list;

void *vector_grow(void *items, size_t count, size_t *capacity, size_t item_size) NEVER_NULL;
void sort_items(void *items, size_t count, size_t item_size, int (*compare)(const void *, const void *));
/* Sorts by bytes and drops repeats. */
void sort_unique(string_list *list);

#define vector_push(vector, ...)                                                                                       \
    ((vector)->items = vector_grow((vector)->items, (vector)->count, &(vector)->capacity, sizeof *(vector)->items),    \
     (vector)->items[(vector)->count] = (__VA_ARGS__), (void)(vector)->count++)

/* `item` points to each element in turn. Works on any struct with `items` and `count`. */
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator
#define vector_each(item, vector)                                                                                      \
    for (__typeof__(*(vector)->items) *item = (vector)->items; item && item < (vector)->items + (vector)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)

#define vector_last(vector) (&(vector)->items[(vector)->count - 1])

#define vector_sort(vector, compare) sort_items((vector)->items, (vector)->count, sizeof *(vector)->items, (compare))

#define vector_free(vector) (free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)

/* For comparison functions. */
static inline int compare_u64(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}

/* The index of the first item whose `member` is at least `key`, in a vector sorted by it; else the count. */
#define vector_lower_bound(vector, member, key)                                                                        \
    lower_bound((vector)->items, (vector)->count, sizeof *(vector)->items,                                             \
                offsetof(__typeof__(*(vector)->items), member), (key))

/* The same for the first one above `key`. */
#define vector_upper_bound(vector, member, key)                                                                        \
    ((key) == UINT64_MAX ? (vector)->count : vector_lower_bound(vector, member, (key) + 1))

static inline size_t lower_bound(const void *items, size_t count, size_t item_size, size_t offset, uint64_t key)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (*(const uint64_t *)((const char *)items + middle * item_size + offset) < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
