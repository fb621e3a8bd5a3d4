/*
 * `rtdump run`: runs a command under ptrace and dumps it if it crashes. A crash is a signal that is about to kill the
 * process with a core, so a fault that the runtime handles is none.
 */
#pragma once

#include "base/error.h"
#include "writer/writer.h"

struct run_options {
    char *const *command; /* NULL-terminated */
    const char *output;
    enum core_format format;
    int64_t timeout_ms; /* 0 for none */
    bool follow_children;
};

/* Fails only if the command was not started. `status` is its exit status, or 128 + the signal that ended it. */
bool run_and_watch(const struct run_options *options, int *status, struct error *error);
