/* Zip, tar and 7z archives, through libarchive. */
#pragma once

#include "base/text.h"

/*
 * Unpacks into the cache, unless that has been done before. Only regular files are created, and only below `folder`.
 * After a failure `folder` holds what came before it, or is NULL. `limit` is in bytes.
 */
bool unpack_archive(const char *path, const char *cache, uint64_t limit, struct arena *arena, const char **folder,
                    struct error *error);
