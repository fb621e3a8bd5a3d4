#include "base/vector.h"

void *vector_grow(void *items, size_t count, size_t *capacity, size_t item_size)
{
    if (items && count < *capacity)
        return items;
    *capacity = count ? count * 2 : 8;
    return reallocate(items, *capacity, item_size);
}

/* Most tables of a dump are in order already. */
void sort_items(void *items, size_t count, size_t item_size, int (*compare)(const void *, const void *))
{
    for (size_t i = 1; i < count; i++) {
        if (compare((char *)items + (i - 1) * item_size, (char *)items + i * item_size) > 0) {
            qsort(items, count, item_size, compare);
            return;
        }
    }
}
