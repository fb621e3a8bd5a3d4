/* What threads are waiting for, as far as their stacks and the runtime's locks tell. */
#pragma once

#include "unwind/target.h"

enum wait_kind {
    WAIT_MONITOR,
};

struct wait {
    enum wait_kind kind;
    struct thread *waiter;
    struct thread *owner; /* NULL when nobody holds it, or its holder is gone */
    uint64_t object;
    bool timed;
};

typedef VECTOR(struct wait) wait_list;

/* At most one for each thread. False when the dump lacks some of the locks. The caller frees the list. */
bool target_waits(struct target *target, wait_list *waits, uint64_t *locks_examined);

enum blocking {
    BLOCKING_UNKNOWN, /* the dump does not record system calls */
    BLOCKING_NOT,
    BLOCKING_ON_MUTEX, /* which its holder releases soon */
    BLOCKING_TIMED,
    BLOCKING_FOREVER,
};

/* Whether the thread is stopped in the kernel, on a futex. */
enum blocking thread_blocking(struct target *target, struct thread *thread);
