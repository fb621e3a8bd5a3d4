#include "inputs/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/folder.h"

enum {
    LONGEST_NAME = 200, /* file systems take 255 bytes */
    KEPT_ENDING = 40,
};

static const char *environment_path(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

const char *cache_root(const char *chosen, struct arena *arena, struct error *error)
{
    const char *own = chosen ? chosen : environment_path("RTDUMP_CACHE");
    const char *shared = environment_path("XDG_CACHE_HOME"), *home = environment_path("HOME");
    if (own)
        return own;
    if (shared || home)
        return arena_format(arena, "%s%s/rtdump", shared ? shared : home, shared ? "" : "/.cache");
    fail(error, "there is no folder for the cache: set HOME or RTDUMP_CACHE");
    return NULL;
}

const char *safe_name(const char *name, struct arena *arena)
{
    struct text safe = {0};
    bool only_dots = strspn(name, ".") == strlen(name);
    for (const char *at = name; *at; at++) {
        if (only_dots || strchr("/\\%?#\x7f", *at) || (uint8_t)*at < ' ')
            text_format(&safe, "%%%02X", (uint8_t)*at);
        else
            text_append_bytes(&safe, at, 1);
    }
    const char *result = safe.length <= LONGEST_NAME
                             ? arena_string(arena, safe.length ? safe.data : "%")
                             : arena_format(arena, "%.*s~%016" PRIx64 "~%s", LONGEST_NAME - 2 * KEPT_ENDING, safe.data,
                                            hash_string(0, name), safe.data + safe.length - KEPT_ENDING);
    text_free(&safe);
    return result;
}

const char *safe_relative_path(const char *path, struct arena *arena)
{
    struct text safe = {0};
    char *rest = arena_string(arena, path);
    for (const char *part; (part = strsep(&rest, "/\\"));)
        if (*part && strcmp(part, ".") != 0)
            text_format(&safe, "%s%s", safe.length ? "/" : "", safe_name(part, arena));
    return safe.length ? text_finish(&safe, arena) : safe_name("", arena);
}

uint64_t hash_string(uint64_t hash, const char *string)
{
    hash = XXH3_64bits_withSeed(string, strlen(string), hash);
    return hash ? hash : 1;
}

uint64_t hash_file_identity(uint64_t hash, const char *path)
{
    struct stat status = {0};
    char *place = stat(path, &status) == 0 ? realpath(path, NULL) : NULL, facts[96];
    snprintf(facts, sizeof facts, "%jd %jd.%ld", (intmax_t)status.st_size, (intmax_t)status.st_mtim.tv_sec,
             status.st_mtim.tv_nsec);
    hash = hash_string(hash_string(hash, place ? place : path), facts);
    free(place);
    return hash;
}

bool path_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

int lock_cache_entry(const char *path, struct error *error)
{
    if (!make_parent_folders(path, error))
        return -1;
    int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (descriptor < 0)
        fail(error, "cannot create %s: %s", path, strerror(errno));
    else
        flock(descriptor, LOCK_EX); /* a file system without locks only loses the protection */
    return descriptor;
}

bool write_at(int descriptor, const void *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(descriptor, (const char *)data + done, size - done, (off_t)(offset + done));
        if (written <= 0)
            return false;
        done += (size_t)written;
    }
    return true;
}
