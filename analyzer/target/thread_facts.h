/* What the runtime's records say about one thread. */
#pragma once

#include "target/target.h"

/* It runs managed code or has a live Thread, but the thread store's list does not hold it. */
bool thread_is_orphan(struct target *target, struct thread *thread);
/* Those that the walk reached without guessing. */
size_t thread_managed_frame_count(struct target *target, struct thread *thread);

enum thread_duty {
    DUTY_FINALIZER = 1,
    DUTY_SUSPENDER = 2,
    DUTY_POOL_WORKER = 4,
    DUTY_COMPLETION_PORT = 8,
};

/* A set of duties. */
unsigned thread_duties(struct target *target, const struct clr_thread *thread);
