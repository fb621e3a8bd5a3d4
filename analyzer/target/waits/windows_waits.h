/* How a thread of a Windows process is stopped. A dump keeps only its callee-saved registers and its stack. */
#pragma once

#include "target/waits/blocking.h"

struct kernel_wait windows_kernel_wait(struct target *target, struct thread *thread);

enum windows_lock_kind {
    WINDOWS_NO_LOCK,
    WINDOWS_CRITICAL_SECTION,
    WINDOWS_SRW_LOCK, /* records no owner */
};

struct windows_lock {
    enum windows_lock_kind kind;
    uint64_t address;     /* or 0 */
    struct thread *owner; /* or NULL */
};

/* The lock that the thread is waiting to enter. */
struct windows_lock windows_awaited_lock(struct target *target, struct thread *thread);
