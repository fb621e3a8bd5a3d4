/* The files and sockets that a process has open, as far as its SafeHandles tell. */
#pragma once

#include "target/target.h"

struct open_files {
    uint64_t total;
    /* The commonest kind. Its strings live as long as the target. */
    uint64_t count;
    const char *type;   /* SafeFileHandle */
    const char *path;   /* if most of them are of one file; else NULL */
    const char *holder; /* NULL when the GC would close them */
};

/* Passes over the whole heap. False when it cannot be read. */
bool count_open_files(struct target *target, struct open_files *files);
