/*
 * The core writer, shared by the embeddable library, `rtdump collect` and `rtdump run`. In order: open the output,
 * stop the tracee, core_write, release the tracee, commit the output.
 */
#pragma once

#include <signal.h>

#include "writer/activity.h"
#include "writer/output.h"
#include "writer/tracee.h"

enum core_format {
    CORE_ELF,
    CORE_MACHO,
};

/* The values are those of docs/core-note.md. */
enum core_reason {
    CORE_FOR_ASSERT = 1,
    CORE_FOR_SIGNAL = 2,
    CORE_FOR_REQUEST = 3,
    CORE_FOR_TIMEOUT = 4,
};

struct core_assert {
    const char *expression, *file;
    uint32_t line;
    pid_t tid;
};

struct core_request {
    enum core_format format;
    enum core_reason reason;
    pid_t crashed_tid; /* or 0 */
    siginfo_t signal;  /* si_signo is 0 when there was none */
    const struct core_assert *asserts;
    size_t assert_count;
    const struct activity *activity; /* or NULL */
    uint64_t time_limit_ms;          /* that ran out, or 0 */
    bool (*is_cancelled)(void);      /* asked between blocks of memory; may be NULL */
};

bool core_write(struct tracee *tracee, const struct core_request *request, struct core_output *output,
                struct problem *problem);
