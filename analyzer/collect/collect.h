/* `rtdump collect`: dumps a live process and lets it go on. */
#pragma once

#include "base/error.h"
#include "writer/writer.h"

struct collect_options {
    pid_t pid;
    const char *output;
    enum core_format format;
};

/* Signals that would end or stop rtdump cancel the dump, and take effect once the process runs again. */
bool collect_process(const struct collect_options *options, int64_t *stopped_ms, struct error *error);

/* Fails with the writer's problem and, if that is a refusal to trace `pid`, its cause and remedy. */
bool fail_to_dump(struct error *error, const struct problem *problem, pid_t pid);
