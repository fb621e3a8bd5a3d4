/*
 * Allocation. Nothing here returns NULL: sizes that come from a dump are capped by base/budgets.h first, so a failure
 * means that the machine is out of memory, and the program ends with status 2.
 */
#pragma once

#include <stddef.h>

#include "base/error.h"

#define NEVER_NULL __attribute__((returns_nonnull))

/* Zeroed; release with free(). */
void *allocate(size_t count, size_t size) NEVER_NULL;
void *reallocate(void *block, size_t count, size_t size) NEVER_NULL;

/* Memory that is released all at once. A zeroed arena is ready for use. */
struct arena {
    struct arena_block *blocks;
    size_t used;
};

void *arena_allocate(struct arena *arena, size_t count, size_t size) NEVER_NULL;
#define arena_new(arena, type) ((type *)arena_allocate((arena), 1, sizeof(type)))
void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size) NEVER_NULL;
char *arena_string(struct arena *arena, const char *string) NEVER_NULL;
char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2) NEVER_NULL;
void arena_free(struct arena *arena);
