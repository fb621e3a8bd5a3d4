/*
 * Memory and error text for code that runs in a crashed process. Nothing in the writer calls malloc or takes a lock:
 * the heap may be smashed, and a stopped thread may hold any lock.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Growable bytes from mmap, left out of cores. A zeroed one is empty; growth moves the data. */
struct scratch {
    char *data;
    size_t size, capacity;
    bool failed; /* an allocation failed; stays set, so that a builder checks once, at its end */
};

#define scratch_count(scratch, type) ((scratch)->size / sizeof(type))
// NOLINTBEGIN(bugprone-macro-parentheses): `type` and `item` form a declaration
#define scratch_each(type, item, scratch)                                                                              \
    for (type *item = (type *)(scratch)->data; item && (char *)item < (scratch)->data + (scratch)->size; item++)
// NOLINTEND(bugprone-macro-parentheses)

/* Appends `size` zero bytes and returns them, or NULL. */
void *scratch_extend(struct scratch *scratch, size_t size);
void scratch_append(struct scratch *scratch, const void *bytes, size_t size);
void scratch_u32(struct scratch *scratch, uint32_t value);
void scratch_u64(struct scratch *scratch, uint64_t value);
/* With its NUL. */
void scratch_string(struct scratch *scratch, const char *string);
/* Cut or padded with zeros to `width` bytes. */
void scratch_padded(struct scratch *scratch, const char *string, size_t width);
void scratch_align(struct scratch *scratch, size_t alignment);
void scratch_free(struct scratch *scratch);

static inline uint64_t round_up_to(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) / alignment * alignment;
}

struct problem {
    int number; /* an errno value, or 0 */
    char message[512];
};

/* Appends the text of `number` unless it is 0. Always returns false. */
bool problem_set(struct problem *problem, int number, const char *format, ...) __attribute__((format(printf, 3, 4)));
