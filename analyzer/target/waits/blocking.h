/* How a thread is stopped in the kernel, as its registers tell or, failing those, the names of its innermost frames. */
#pragma once

#include "target/target.h"

enum blocked {
    BLOCKED_UNKNOWN,
    BLOCKED_NO,
    BLOCKED_YES,
};

enum wait_purpose {
    PURPOSE_SIGNAL, /* a futex or another object by which threads signal each other */
    PURPOSE_IO,
    PURPOSE_SLEEP,
};

struct kernel_wait {
    enum blocked blocked;
    enum wait_purpose purpose;
    bool timed;
    const char *description; /* a read; or NULL */
};

struct kernel_wait thread_kernel_wait(struct target *target, struct thread *thread);

/* The same for waits of PURPOSE_SIGNAL alone. */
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
    bool is_plain;   /* glibc and macOS wait so for mutexes, and musl for everything */
};

/* False unless the thread is known to sleep on a futex, or on one of macOS's mutexes or conditions. */
bool thread_futex_wait(struct target *target, struct thread *thread, struct futex_wait *wait);
/* The thread's registers, from before the handler if it is the one that took the signal which ended the process. */
struct registers thread_wait_registers(struct target *target, struct thread *thread);

/* The earliest time at which a timed wait ends, which cannot be before the dump was taken. UINT64_MAX when none. */
uint64_t earliest_deadline(struct target *target);
/* A lower bound, in milliseconds, on the timeout of the thread's wait. */
uint64_t thread_timeout(struct target *target, struct thread *thread, uint64_t earliest);
