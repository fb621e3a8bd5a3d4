/* Read-only mapping of files. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

/* Opens regular files only, since a path from a dump can name a device or a pipe. An empty file gives no bytes. */
bool file_map(const char *path, struct bytes *contents, struct error *error);
void file_unmap(struct bytes *contents);
