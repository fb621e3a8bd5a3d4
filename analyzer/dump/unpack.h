/* Dumps and logs as they arrive: plain, compressed or through a pipe. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

/*
 * Maps the file, after unpacking it to a sparse, nameless temporary file if need be. A stream that is cut or damaged
 * gives what came before the fault. The result is the mapped file's descriptor, or -1.
 */
int map_unpacked(const char *path, struct bytes *contents, struct error *error);
/* The same for a log or another text. Release it with file_unmap(). */
bool map_unpacked_text(const char *path, struct bytes *contents, struct error *error);

struct unpack_rules {
    bool (*is_wanted)(struct bytes start); /* if not, only the start is unpacked; NULL wants all */
    unsigned limit_gib;
};

/* "-" is one too. */
bool is_pipe(const char *path);
/*
 * Unpacks a pipe into a temporary file, and gives its descriptor or -1. A pipe can be read only once, so the file stays
 * open, and answers every later call here with that path.
 */
int drain_pipe(const char *path, const struct unpack_rules *rules, struct error *error);
