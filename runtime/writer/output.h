/* A core file in the making. It is private to its owner, and gets its name only when it is whole. */
#pragma once

#include <limits.h>

#include "writer/scratch.h"

struct core_output {
    const char *path;
    char partial_path[PATH_MAX];
    bool has_partial_path; /* else the file has no name yet, and vanishes with its writer */
    int file;
};

/* `path` must outlive the output, and be a regular file if it exists. Follow with exactly one commit or discard. */
bool core_output_open(struct core_output *output, const char *path, struct problem *problem);
bool core_output_write(struct core_output *output, uint64_t offset, const void *bytes, size_t size,
                       struct problem *problem);
bool core_output_resize(struct core_output *output, uint64_t size, struct problem *problem);
bool core_output_commit(struct core_output *output, struct problem *problem);
void core_output_discard(struct core_output *output);
