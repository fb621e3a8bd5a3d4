#include "writer/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "writer/proc.h"

static bool cannot_write(const struct core_output *output, int number, struct problem *problem)
{
    return problem_set(problem, number, "cannot write %s", output->path);
}

bool core_output_open(struct core_output *output, const char *path, struct problem *problem)
{
    output->path = path;
    output->has_partial_path = false;
    output->file = -1;

    /* The final rename would replace a device or a link rather than write to it. */
    struct stat existing;
    if (lstat(path, &existing) == 0) {
        if (!S_ISREG(existing.st_mode))
            return problem_set(problem, 0, "cannot write %s: it exists and is not a regular file", path);
    } else if (errno != ENOENT || !*path) {
        return cannot_write(output, errno, problem);
    }

    const char *slash = strrchr(path, '/');
    int directory_length = slash ? (int)(slash - path) + 1 : 0;
    char *name = output->partial_path;
    snprintf(name, sizeof output->partial_path, "%.*s.", directory_length, path);
    output->file = open(name, O_TMPFILE | O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR);
    int length = snprintf(name, sizeof output->partial_path, "%.*s.rtdump-%d-%lld.partial", directory_length, path,
                          getpid(), (long long)proc_milliseconds());
    if (length >= (int)sizeof output->partial_path) {
        core_output_discard(output);
        return cannot_write(output, ENAMETOOLONG, problem);
    }
    if (output->file < 0) {
        output->file = open(name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR);
        output->has_partial_path = output->file >= 0;
    }
    return output->file >= 0 || cannot_write(output, errno, problem);
}

bool core_output_write(struct core_output *output, uint64_t offset, const void *bytes, size_t size,
                       struct problem *problem)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(output->file, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (written > 0)
            done += (size_t)written;
        else if (written == 0 || errno != EINTR)
            return cannot_write(output, written ? errno : ENOSPC, problem);
    }
    return true;
}

bool core_output_resize(struct core_output *output, uint64_t size, struct problem *problem)
{
    return ftruncate(output->file, (off_t)size) == 0 || cannot_write(output, errno, problem);
}

static bool give_name(struct core_output *output)
{
    /* linkat() cannot replace an earlier core, so a nameless file is linked under the partial name and then renamed. */
    if (!output->has_partial_path) {
        char descriptor[48];
        snprintf(descriptor, sizeof descriptor, "/proc/thread-self/fd/%d", output->file);
        if (linkat(AT_FDCWD, descriptor, AT_FDCWD, output->partial_path, AT_SYMLINK_FOLLOW) != 0)
            return false;
        output->has_partial_path = true;
    }
    int file = output->file;
    output->file = -1;
    return close(file) == 0 && rename(output->partial_path, output->path) == 0;
}

bool core_output_commit(struct core_output *output, struct problem *problem)
{
    if (give_name(output))
        return true;
    cannot_write(output, errno, problem);
    core_output_discard(output);
    return false;
}

void core_output_discard(struct core_output *output)
{
    if (output->file >= 0)
        close(output->file);
    if (output->has_partial_path)
        unlink(output->partial_path);
    output->file = -1;
    output->has_partial_path = false;
}
