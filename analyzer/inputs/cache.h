/* The folder for downloads, unpacked archives and unfinished runs. Anything in it may be deleted between runs. */
#pragma once

#include "base/text.h"

/* `chosen` if it is not NULL, else $RTDUMP_CACHE, $XDG_CACHE_HOME/rtdump or ~/.cache/rtdump. Creates nothing. */
const char *cache_root(const char *chosen, struct arena *arena, struct error *error);

/* A name from a server or an archive as one part of a path. It is never empty, "." or "..", and has no slash. */
const char *safe_name(const char *name, struct arena *arena) NEVER_NULL;
/* The same for each part of a path, which gives one that stays below the folder that it is appended to. */
const char *safe_relative_path(const char *path, struct arena *arena) NEVER_NULL;

/* For naming entries; never 0. Start with a `hash` of 0. */
uint64_t hash_string(uint64_t hash, const char *string);
/* Adds a file's place, size and time of change. */
uint64_t hash_file_identity(uint64_t hash, const char *path);

bool path_exists(const char *path);
/* Opens or creates `path`, and waits until no other run holds it. Gives a descriptor to close, or -1. */
int lock_cache_entry(const char *path, struct error *error);
bool write_at(int descriptor, const void *data, size_t size, uint64_t offset);
