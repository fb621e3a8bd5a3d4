/* Read-only mapping of files. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

/* Opens regular files only, since a path from a dump can name a device or a pipe. An empty file gives no bytes. */
bool file_map(const char *path, struct bytes *contents, struct error *error);
/* The same, but the file stays open. Gives its descriptor, or -1. */
int file_open_mapped(const char *path, struct bytes *contents, struct error *error);
bool file_map_descriptor(int descriptor, size_t size, struct bytes *contents, struct error *error);
void file_unmap(struct bytes *contents);
/* Gives up the pages under part of a mapped file. They come back when they are read again. */
void file_release(struct bytes part);
