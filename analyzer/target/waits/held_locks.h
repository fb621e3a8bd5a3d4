/* Who holds which lock: monitors in sync blocks, thin locks in object headers, and System.Threading.Lock. */
#pragma once

#include "clr/objects/monitor.h"
#include "target/waits/graph.h"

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
/* The thread that a System.Threading.Thread stands for, or NULL. */
struct thread *thread_of_object(struct target *target, uint64_t object);
