#include "base/vector.h"

#include <string.h>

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

static int compare_strings(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void sort_unique(string_list *list)
{
    vector_sort(list, compare_strings);
    size_t kept = 0;
    vector_each (string, list)
        if (!kept || strcmp(list->items[kept - 1], *string) != 0)
            list->items[kept++] = *string;
    list->count = kept;
}
