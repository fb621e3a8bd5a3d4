#include "writer/scratch.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum {
    GRANULE = 64 * 1024
};

static bool grow(struct scratch *scratch, size_t needed)
{
    size_t capacity = round_up_to(needed + needed / 2 + 1, GRANULE);
    void *data = scratch->data ? mremap(scratch->data, scratch->capacity, capacity, MREMAP_MAYMOVE)
                               : mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return false;
    madvise(data, capacity, MADV_DONTDUMP);
    scratch->data = data;
    scratch->capacity = capacity;
    return true;
}

void *scratch_extend(struct scratch *scratch, size_t size)
{
    bool fits = scratch->data && size <= scratch->capacity - scratch->size;
    if (scratch->failed || (!fits && !grow(scratch, scratch->size + size))) {
        scratch->failed = true;
        return NULL;
    }
    char *added = scratch->data + scratch->size;
    scratch->size += size;
    return memset(added, 0, size);
}

void scratch_append(struct scratch *scratch, const void *bytes, size_t size)
{
    void *added = scratch_extend(scratch, size);
    if (added && size)
        memcpy(added, bytes, size);
}

void scratch_u32(struct scratch *scratch, uint32_t value)
{
    scratch_append(scratch, &value, sizeof value);
}

void scratch_u64(struct scratch *scratch, uint64_t value)
{
    scratch_append(scratch, &value, sizeof value);
}

void scratch_string(struct scratch *scratch, const char *string)
{
    scratch_append(scratch, string, strlen(string) + 1);
}

void scratch_padded(struct scratch *scratch, const char *string, size_t width)
{
    size_t length = strnlen(string, width);
    scratch_append(scratch, string, length);
    scratch_extend(scratch, width - length);
}

void scratch_align(struct scratch *scratch, size_t alignment)
{
    scratch_extend(scratch, round_up_to(scratch->size, alignment) - scratch->size);
}

void scratch_free(struct scratch *scratch)
{
    if (scratch->data)
        munmap(scratch->data, scratch->capacity);
    *scratch = (struct scratch){0};
}

/* glibc's strerror translates, which allocates. */
static const char *describe(int number)
{
#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 32
    return strerrordesc_np(number);
#else
    return strerror(number);
#endif
}

bool problem_set(struct problem *problem, int number, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem->message, sizeof problem->message, format, arguments);
    va_end(arguments);
    size_t length = strlen(problem->message);
    if (number)
        snprintf(problem->message + length, sizeof problem->message - length, ": %s", describe(number));
    problem->number = number;
    return false;
}
