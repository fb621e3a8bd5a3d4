#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_map_descriptor(int descriptor, size_t size, struct bytes *contents, struct error *error)
{
    void *data = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : NULL;
    if (data == MAP_FAILED)
        return fail(error, "%s", strerror(errno));
    *contents = (struct bytes){data, size};
    return true;
}

static bool measure_regular_file(const char *path, size_t *size, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return fail(error, "%s", strerror(errno));
    *size = (size_t)status.st_size;
    return S_ISREG(status.st_mode) ||
           fail(error, "%s", S_ISDIR(status.st_mode) ? "it is a directory" : "it is not a regular file");
}

static int open_and_map(const char *path, size_t size, struct bytes *contents, struct error *error)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0) {
        fail(error, "%s", strerror(errno));
    } else if (!file_map_descriptor(descriptor, size, contents, error)) {
        close(descriptor);
        return -1;
    }
    return descriptor;
}

int file_open_mapped(const char *path, struct bytes *contents, struct error *error)
{
    size_t size = 0;
    *contents = (struct bytes){0};
    return measure_regular_file(path, &size, error) ? open_and_map(path, size, contents, error) : -1;
}

bool file_map(const char *path, struct bytes *contents, struct error *error)
{
    size_t size = 0;
    *contents = (struct bytes){0};
    if (!measure_regular_file(path, &size, error))
        return false;
    /* The files of /proc claim to be empty, and so are never opened. */
    if (!size)
        return true;
    int descriptor = open_and_map(path, size, contents, error);
    return descriptor >= 0 && close(descriptor) == 0;
}

void file_unmap(struct bytes *contents)
{
    if (contents->data)
        munmap((void *)contents->data, contents->size);
    *contents = (struct bytes){0};
}

void file_release(struct bytes part)
{
    size_t into_page = (uintptr_t)part.data % (size_t)getpagesize();
    if (part.size)
        (void)madvise((void *)(part.data - into_page), part.size + into_page, MADV_DONTNEED);
}
