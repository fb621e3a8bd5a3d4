/* What threads are waiting for, as far as their stacks and the runtime's locks tell. */
#pragma once

#include "clr/monitor.h"
#include "unwind/target.h"

enum wait_kind {
    WAIT_MONITOR,
    WAIT_LOCK, /* a System.Threading.Lock */
    WAIT_JOIN, /* `object` is the owner's System.Threading.Thread */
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

/* For target_waits(): the wait of a thread that is in Lock.Enter or Thread.Join. */
bool find_managed_wait(struct target *target, struct thread *thread, struct wait *wait);
const char *wait_kind_name(enum wait_kind kind);

struct held_lock {
    enum wait_kind kind;
    uint64_t object;
    struct thread *owner; /* NULL when it is gone */
    uint32_t entries;     /* how often the owner has entered it */
    uint32_t waiter_count;
};

typedef VECTOR(struct held_lock) held_lock_list;

/*
 * Every monitor and Lock that is held, by address. A lock that nobody has waited for is only found in its object, so
 * this takes a pass over the heap: ask once. The caller frees the list.
 */
held_lock_list target_held_locks(struct target *target);
/* False unless it is a System.Threading.Lock that is held. */
bool read_held_lock(struct target *target, uint64_t object, struct held_lock *lock);
struct thread *monitor_owner(struct target *target, const struct monitor *monitor);

enum blocking {
    BLOCKING_UNKNOWN, /* the dump does not record system calls */
    BLOCKING_NOT,
    BLOCKING_ON_MUTEX, /* which its holder releases soon */
    BLOCKING_TIMED,
    BLOCKING_FOREVER,
};

/* Whether the thread is stopped in the kernel, on a futex. */
enum blocking thread_blocking(struct target *target, struct thread *thread);
