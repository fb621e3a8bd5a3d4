#pragma once

#include "base/vector.h"

typedef VECTOR(const char *) string_list;

/* Sorts by bytes and drops repeats. */
void sort_unique(string_list *list);
