/* A log's file, which may be compressed, a pipe, or too long to hold in memory. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

struct log_file {
    struct bytes contents; /* unpacked */
    struct bytes rest;     /* what log_file_next() has not given yet */
    bool start_left_out;   /* because the log is longer than the limit */
};

bool log_file_open(struct log_file *file, const char *path, struct error *error);
/* The next piece, of whole lines, or none. Decode its last MAX_LOG_SIZE bytes: a log in UTF-16 is a single piece. */
struct bytes log_file_next(struct log_file *file);
void log_file_close(struct log_file *file);

/* The length of a log's name without .log or the like, a rotation's number and a compressor's ending; else 0. */
size_t log_name_stem(const char *name);
