#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_SIZE = 64 * 1024,
    EXIT_CANNOT_ANALYSE = 2,
};

struct arena_block {
    struct arena_block *next;
    size_t capacity;
    max_align_t data[];
};

static _Noreturn void out_of_memory(void)
{
    fputs("rtdump: out of memory\n", stderr);
    _Exit(EXIT_CANNOT_ANALYSE);
}

static size_t product(size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total) || total > (size_t)-1 / 2)
        out_of_memory();
    return total ? total : 1;
}

void *allocate(size_t count, size_t size)
{
    void *block = calloc(1, product(count, size));
    if (!block)
        out_of_memory();
    return block;
}

void *reallocate(void *block, size_t count, size_t size)
{
    void *grown = realloc(block, product(count, size));
    if (!grown)
        out_of_memory();
    return grown;
}

void *arena_allocate(struct arena *arena, size_t count, size_t size)
{
    size_t total = (product(count, size) + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (!arena->blocks || total > arena->blocks->capacity - arena->used) {
        size_t capacity = total > BLOCK_SIZE ? total : BLOCK_SIZE;
        struct arena_block *block = reallocate(NULL, 1, sizeof *block + capacity);
        block->next = arena->blocks;
        block->capacity = capacity;
        arena->blocks = block;
        arena->used = 0;
    }
    char *start = (char *)arena->blocks->data + arena->used;
    arena->used += total;
    return memset(start, 0, total);
}

void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size)
{
    void *copy = arena_allocate(arena, count, size);
    if (count && size)
        memcpy(copy, items, count * size);
    return copy;
}

char *arena_string(struct arena *arena, const char *string)
{
    return arena_copy(arena, string, strlen(string) + 1, 1);
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    size_t size = (length > 0 ? (size_t)length : 0) + 1;
    char *string = arena_allocate(arena, size, 1);
    va_start(arguments, format);
    vsnprintf(string, size, format, arguments);
    va_end(arguments);
    return string;
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
    arena->used = 0;
}
