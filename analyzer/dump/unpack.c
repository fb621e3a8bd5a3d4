#include "dump/unpack.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/budgets.h"
#include "base/bus_error.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/vector.h"
#include "dump/codec.h"
#include "dump/dump.h"
#include "dump/elf_format.h"
#include "dump/macho_format.h"

enum {
    CHUNK_SIZE = 256 * 1024,
    HOLE_SIZE = 4096,
    PROGRESS_INTERVAL_MS = 250,
    PROGRESS_WIDTH = 30,
};

struct unpacking {
    const struct unpack_rules *rules;
    int source, target;
    uint64_t source_size; /* 0 for a pipe */
    uint64_t consumed, size;
    bool foreign; /* the output is not wanted, so unpacking stops: its first bytes are enough for the error */
    bool show_progress;
    int64_t progress_time;
    struct error *error;
    uint8_t input[CHUNK_SIZE], output[CHUNK_SIZE];
};

static void show_progress(struct unpacking *job)
{
    if (!job->show_progress || clock_milliseconds() - job->progress_time < PROGRESS_INTERVAL_MS)
        return;
    job->progress_time = clock_milliseconds();
    char bar[PROGRESS_WIDTH + 1] = "";
    for (uint64_t i = 0; job->source_size && i < PROGRESS_WIDTH; i++)
        bar[i] = i * job->source_size < job->consumed * PROGRESS_WIDTH ? '#' : '.';
    print_progress("unpacking %s %" PRIu64 " MiB", bar, job->size >> 20);
}

/* /var/tmp comes before /tmp, which is often held in memory. The file has no name, so nothing can leave it behind. */
static int create_temporary_file(struct error *error)
{
    const char *chosen = getenv("TMPDIR");
    const char *directory = chosen && *chosen ? chosen : access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
    int descriptor = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (descriptor >= 0)
        return descriptor;
    char path[MAX_PATH_LENGTH];
    snprintf(path, sizeof path, "%s/rtdump-XXXXXX", directory);
    descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor >= 0)
        unlink(path);
    else
        fail(error, "cannot unpack it in %s: %s; set TMPDIR to another directory", directory, strerror(errno));
    return descriptor;
}

static bool write_failed(struct unpacking *job)
{
    return fail(job->error, "cannot unpack it: %s; set TMPDIR to a directory with more room", strerror(errno));
}

/* The end of the run of pages from `offset` on that are all zero, or all not. */
static size_t run_end(struct bytes data, size_t offset, bool zero)
{
    static const uint8_t zeros[HOLE_SIZE];
    while (offset < data.size) {
        size_t size = data.size - offset < HOLE_SIZE ? data.size - offset : HOLE_SIZE;
        if ((memcmp(data.data + offset, zeros, size) == 0) != zero)
            break;
        offset += size;
    }
    return offset;
}

static bool write_sparsely(struct unpacking *job, struct bytes data)
{
    if (!job->size && data.size >= sizeof(uint32_t))
        job->foreign = job->rules->is_wanted && !job->rules->is_wanted(data);
    if (job->size + data.size > (uint64_t)job->rules->limit_gib << 30)
        return fail(job->error, "it unpacks to more than the limit of %u GiB; unpack it yourself",
                    job->rules->limit_gib);
    for (size_t offset = run_end(data, 0, true); offset < data.size; offset = run_end(data, offset, true)) {
        size_t end = run_end(data, offset, false);
        ssize_t written = pwrite(job->target, data.data + offset, end - offset, (off_t)(job->size + offset));
        if (written < 0 && errno != EINTR)
            return write_failed(job);
        offset += written > 0 ? (size_t)written : 0;
    }
    job->size += data.size;
    show_progress(job);
    return true;
}

/* Fills the input buffer; it comes back empty at the end. */
static bool read_chunk(struct unpacking *job, struct bytes *chunk)
{
    *chunk = (struct bytes){job->input, 0};
    while (chunk->size < CHUNK_SIZE) {
        ssize_t size = read(job->source, job->input + chunk->size, CHUNK_SIZE - chunk->size);
        if (size == 0)
            break;
        if (size < 0 && errno != EINTR)
            return fail(job->error, "%s", strerror(errno));
        chunk->size += size > 0 ? (size_t)size : 0;
    }
    job->consumed += chunk->size;
    return true;
}

static bool copy_stream(struct unpacking *job, struct bytes chunk)
{
    while (chunk.size && !job->foreign)
        if (!write_sparsely(job, chunk) || !read_chunk(job, &chunk))
            return false;
    return true;
}

static bool decode_stream(struct unpacking *job, const struct codec *codec, void *state, struct bytes chunk)
{
    struct codec_buffers buffers = {.input = chunk, .output = job->output, .capacity = CHUNK_SIZE};
    for (bool more = true; more && !job->foreign;) {
        if (!buffers.input.size && !read_chunk(job, &buffers.input))
            return false;
        size_t offered = buffers.input.size;
        more = codec->decode(state, &buffers) && (buffers.produced || buffers.input.size < offered);
        if (!write_sparsely(job, (struct bytes){job->output, buffers.produced}))
            return false;
    }
    return job->size || fail(job->error, "its %s stream is empty, cut or damaged before the first byte", codec->name);
}

static bool unpack_stream(struct unpacking *job)
{
    struct bytes chunk;
    if (!read_chunk(job, &chunk))
        return false;
    const struct codec *codec = codec_for(chunk);
    if (!codec)
        return copy_stream(job, chunk);
    void *state = codec->create(job->error);
    if (!state)
        return false;
    bool done = decode_stream(job, codec, state, chunk);
    codec->destroy(state);
    return done;
}

static bool map_target(struct unpacking *job, struct bytes *contents)
{
    return ftruncate(job->target, (off_t)job->size) == 0
               ? file_map_descriptor(job->target, job->size, contents, job->error)
               : write_failed(job);
}

static int unpack(int source, const struct unpack_rules *rules, struct bytes *contents, struct error *error)
{
    int target = create_temporary_file(error);
    if (target < 0)
        return -1;
    struct stat status;
    struct unpacking *job = allocate(1, sizeof *job);
    job->rules = rules;
    job->source = source;
    job->target = target;
    job->error = error;
    job->source_size = fstat(source, &status) == 0 && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    job->show_progress = gettid() == getpid(); /* workers' bars would overwrite each other */
    job->progress_time = clock_milliseconds();
    bool done = unpack_stream(job) && map_target(job, contents);
    clear_progress();
    free(job);
    if (!done)
        close(target);
    return done ? target : -1;
}

static int open_stream(const char *path, struct error *error)
{
    /* Opened without waiting, so that a named pipe with no writer is empty rather than a hang. */
    int source = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (source < 0)
        fail(error, "%s", strerror(errno));
    else
        fcntl(source, F_SETFL, 0);
    return source;
}

bool is_pipe(const char *path)
{
    struct stat status;
    return strcmp(path, "-") == 0 || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode));
}

static int unpack_pipe(const char *path, const struct unpack_rules *rules, struct error *error)
{
    bool is_standard_input = strcmp(path, "-") == 0;
    if (is_standard_input && isatty(STDIN_FILENO)) {
        fail(error, "standard input is a terminal; pipe a file into it");
        return -1;
    }
    int source = is_standard_input ? STDIN_FILENO : open_stream(path, error);
    struct bytes contents = {0};
    int target = source < 0 ? -1 : unpack(source, rules, &contents, error);
    file_unmap(&contents);
    if (source >= 0 && !is_standard_input)
        close(source);
    return target;
}

struct drained {
    char *path;
    int descriptor;
};

int drain_pipe(const char *path, const struct unpack_rules *rules, struct error *error)
{
    static VECTOR(struct drained) pipes;
    vector_each (known, &pipes)
        if (strcmp(known->path, path) == 0)
            return known->descriptor;
    int descriptor = unpack_pipe(path, rules, error);
    if (descriptor >= 0)
        vector_push(&pipes,
                    (struct drained){memcpy(allocate(strlen(path) + 1, 1), path, strlen(path) + 1), descriptor});
    return descriptor;
}

static int map_pipe(const char *path, const struct unpack_rules *rules, struct bytes *contents, struct error *error)
{
    int drained = drain_pipe(path, rules, error);
    if (drained < 0 || !file_map_descriptor(drained, (size_t)lseek(drained, 0, SEEK_END), contents, error))
        return -1;
    int copy = fcntl(drained, F_DUPFD_CLOEXEC, 0);
    if (copy < 0) {
        fail(error, "%s", strerror(errno));
        file_unmap(contents);
    }
    return copy;
}

static int map_by_rules(const char *path, const struct unpack_rules *rules, struct bytes *contents, struct error *error)
{
    *contents = (struct bytes){0};
    if (is_pipe(path))
        return map_pipe(path, rules, contents, error);
    int source = file_open_mapped(path, contents, error);
    if (source < 0 || !codec_for(*contents))
        return source;
    file_unmap(contents);
    int target = unpack(source, rules, contents, error);
    close(source);
    return target;
}

static bool may_be_dump(struct bytes data)
{
    return is_elf(data) || is_macho(data) || starts_like_dump(data);
}

int map_unpacked(const char *path, struct bytes *contents, struct error *error)
{
    int descriptor = map_by_rules(path, &(struct unpack_rules){may_be_dump, MAX_UNPACKED_GIB}, contents, error);
    if (descriptor >= 0)
        bus_error_watch_dump(*contents, descriptor);
    return descriptor;
}

bool map_unpacked_text(const char *path, struct bytes *contents, struct error *error)
{
    int descriptor = map_by_rules(path, &(struct unpack_rules){NULL, MAX_UNPACKED_TEXT_GIB}, contents, error);
    return descriptor >= 0 && close(descriptor) == 0;
}
