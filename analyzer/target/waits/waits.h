/* What threads are waiting for, as far as their stacks and the runtime's locks tell. */
#pragma once

#include "clr/objects/monitor.h"
#include "target/waits/blocking.h"

enum wait_kind {
    WAIT_MONITOR,
    WAIT_LOCK,               /* a System.Threading.Lock */
    WAIT_JOIN,               /* `object` is the owner's System.Threading.Thread */
    WAIT_MUTEX,              /* of the C library, or a critical section of the runtime */
    WAIT_STATIC_CONSTRUCTOR, /* the mutex that the runtime holds while it runs one */
};

struct wait {
    enum wait_kind kind;
    struct thread *waiter;
    struct thread *owner; /* NULL when nobody holds it, or its holder is gone */
    uint64_t object;      /* or a native lock */
    bool timed;
    bool abandoned; /* its holder is known to have ended */
    uint64_t type;  /* whose static constructor it is */
};

typedef VECTOR(struct wait) wait_list;

/* At most one for each thread. False when the dump lacks some of the locks. The caller frees the list. */
bool target_waits(struct target *target, wait_list *waits, uint64_t *locks_examined);

/* For target_waits(): the wait of a thread that is in Lock.Enter or Thread.Join. */
bool find_managed_wait(struct target *target, struct thread *thread, struct wait *wait);
/* The same for a thread that waits for a native lock. */
bool find_native_wait(struct target *target, struct thread *thread, struct wait *wait);
/* Also true when the lock has just been released, or its owner is not known. */
bool thread_enters_native_lock(struct target *target, struct thread *thread);
/* Where the thread runs the type's static constructor, or NULL. */
const struct frame *static_constructor_frame(struct target *target, struct thread *thread, uint64_t type);

static inline bool wait_is_native(const struct wait *wait)
{
    return wait->kind == WAIT_MUTEX || wait->kind == WAIT_STATIC_CONSTRUCTOR;
}

const char *wait_kind_name(enum wait_kind kind);
/* Of the object, or of the static constructor; NULL for a mutex. */
const char *wait_type_name(struct target *target, const struct wait *wait);
/* "System.Object 0x7f1efdc2f370", "the mutex at 0x55d0c0a4e040", "the static constructor of Ledger.Rates" */
const char *describe_awaited(struct target *target, const struct wait *wait, struct arena *arena);

struct held_lock {
    enum wait_kind kind;
    uint64_t object;
    struct thread *owner; /* NULL when it is gone */
    uint32_t entries;     /* how often the owner has entered it */
    uint32_t waiter_count;
    bool abandoned;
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
/* For a lock that records an owner: `owner` is the thread that the record leads to, or NULL. */
bool owner_has_ended(struct target *target, const struct thread *owner);
