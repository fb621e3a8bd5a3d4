/* What each thread is there for. */
#pragma once

#include "target/user_code.h"

enum thread_role {
    ROLE_APPLICATION, /* started by the application or one of its libraries */
    ROLE_MAIN,
    ROLE_FINALIZER,
    ROLE_POOL_WORKER,
    ROLE_POOL_GATE,
    ROLE_POOL_WAIT,
    ROLE_TIMER,
    ROLE_IO,
    ROLE_GC,
    ROLE_FRAMEWORK, /* it runs managed code, but only the framework's */
    ROLE_RUNTIME,   /* another helper of the runtime: for diagnostics, signals or tiered compilation */
    ROLE_NATIVE,
    ROLE_COUNT,
};

enum thread_role thread_role(struct target *target, struct thread *thread);
/* pool-worker */
const char *thread_role_name(enum thread_role role);
/* The innermost frame of that origin or a more telling one; or NULL. */
const struct frame *thread_frame_of(struct target *target, struct thread *thread, enum code_origin origin);
