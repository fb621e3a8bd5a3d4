/* How a thread is stopped in the kernel, as its registers tell. */
#pragma once

#include "target/target.h"

enum blocking {
    BLOCKING_UNKNOWN, /* the dump does not record system calls */
    BLOCKING_NOT,
    BLOCKING_ON_MUTEX, /* a native one, which is usually held briefly */
    BLOCKING_TIMED,
    BLOCKING_FOREVER,
};

enum blocking thread_blocking(struct target *target, struct thread *thread);

struct futex_wait {
    uint64_t address;
    uint32_t value; /* what the word held as the thread went to sleep */
    bool timed;
    bool is_private; /* to the process */
    bool is_plain;   /* glibc waits so for mutexes, and musl for everything */
};

/* False unless the thread is known to sleep on a futex. */
bool thread_futex_wait(struct target *target, struct thread *thread, struct futex_wait *wait);
