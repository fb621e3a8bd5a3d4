#include "base/vector.h"

void *vector_grow(void *items, size_t count, size_t *capacity, size_t item_size)
{
    if (items && count < *capacity)
        return items;
    *capacity = count ? count * 2 : 8;
    return reallocate(items, *capacity, item_size);
}
