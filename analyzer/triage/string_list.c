#include "triage/string_list.h"

#include <string.h>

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
