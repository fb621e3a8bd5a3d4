#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_map(const char *path, struct bytes *contents, struct error *error)
{
    *contents = (struct bytes){0};
    struct stat status;
    if (stat(path, &status) != 0)
        return fail(error, "%s", strerror(errno));
    if (!S_ISREG(status.st_mode))
        return fail(error, "%s", S_ISDIR(status.st_mode) ? "it is a directory" : "it is not a regular file");
    if (status.st_size == 0)
        return true;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return fail(error, "%s", strerror(errno));
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    int cause = errno;
    close(descriptor);
    if (data == MAP_FAILED)
        return fail(error, "%s", strerror(cause));
    *contents = (struct bytes){data, (size_t)status.st_size};
    return true;
}

void file_unmap(struct bytes *contents)
{
    if (contents->data)
        munmap((void *)contents->data, contents->size);
    *contents = (struct bytes){0};
}
