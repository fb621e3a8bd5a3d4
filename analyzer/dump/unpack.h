/* Dumps as they arrive: plain, compressed or through a pipe. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

/*
 * Maps the file, after unpacking it to a sparse, nameless temporary file if need be. A stream that is cut or damaged
 * gives what came before the fault. The result is the mapped file's descriptor, or -1.
 */
int map_unpacked(const char *path, struct bytes *contents, struct error *error);
