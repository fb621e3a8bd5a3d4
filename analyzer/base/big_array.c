#include "base/big_array.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/progress.h"
#include "base/text.h"

enum {
    EXIT_CANNOT_ANALYSE = 2,
};

uint64_t big_default_budget(void)
{
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) / 2;
}

static size_t whole_pages(size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return (size / page + 1) * page;
}

/* /tmp is often in memory itself. */
static const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/var/tmp";
}

/* The space is reserved first, because a full disk would otherwise raise SIGBUS at some later write. */
static void *map_temporary_file(size_t size)
{
    struct text path = {0};
    text_format(&path, "%s/rtdump-XXXXXX", temporary_folder());
    int descriptor = mkostemp(path.data, O_CLOEXEC);
    void *items = MAP_FAILED;
    if (descriptor >= 0) {
        unlink(path.data);
        errno = posix_fallocate(descriptor, 0, (off_t)size);
        if (!errno)
            items = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
        close(descriptor);
    }
    text_free(&path);
    return items;
}

void *big_allocate(struct big_store *store, size_t count, size_t size)
{
    struct big_array array = {.size = whole_pages(count * size)};
    array.in_file = store->used + array.size > store->budget;
    array.items = array.in_file ? map_temporary_file(array.size)
                                : mmap(NULL, array.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (array.items == MAP_FAILED) {
        print_notice("no room for %zu bytes in %s: %s", array.size, array.in_file ? temporary_folder() : "memory",
                     strerror(errno));
        _Exit(EXIT_CANNOT_ANALYSE);
    }
    if (!array.in_file)
        madvise(array.items, array.size, MADV_HUGEPAGE);
    *(array.in_file ? &store->moved_to_files : &store->used) += array.size;
    vector_push(&store->arrays, array);
    return array.items;
}

static void cut_array(struct big_store *store, struct big_array *array, size_t size)
{
    if (size >= array->size)
        return;
    munmap((char *)array->items + size, array->size - size);
    store->used -= array->in_file ? 0 : array->size - size;
    array->size = size;
}

void big_shrink(struct big_store *store, void *items, size_t size)
{
    vector_each (array, &store->arrays)
        if (array->items == items)
            cut_array(store, array, whole_pages(size));
}

void big_free(struct big_store *store, void *items)
{
    vector_each (array, &store->arrays) {
        if (array->items == items) {
            cut_array(store, array, 0);
            *array = store->arrays.items[--store->arrays.count];
            return;
        }
    }
}

void big_store_free(struct big_store *store)
{
    vector_each (array, &store->arrays)
        cut_array(store, array, 0);
    vector_free(&store->arrays);
}
