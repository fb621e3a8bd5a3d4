/* The runtime's Threads, found twice: through the store's list, and through the dispenser of managed ids. */
#pragma once

#include "clr/clr.h"

enum thread_state_flag {
    THREAD_HIJACKED = 0x80,
    THREAD_BACKGROUND = 0x200,
    THREAD_UNSTARTED = 0x400,
    THREAD_DEAD = 0x800,
    THREAD_FULLY_INITIALIZED = 0x20000,
    THREAD_POOL_WORKER = 0x1000000,
    THREAD_INTERRUPTIBLE = 0x2000000, /* in Sleep, Wait or Join */
};

struct clr_thread {
    uint64_t address;
    uint32_t managed_id;
    uint64_t os_id; /* as the process saw it; 0 before it starts and once it is dead */
    uint32_t state;
    bool cooperative;
    uint64_t top_frame;
    uint64_t stack_base, stack_limit; /* limit <= sp < base */
    uint64_t allocation_pointer, allocation_limit;
    bool in_list, in_dispenser;
};

enum list_ending {
    LIST_ENDS,   /* in a null link */
    LIST_LOOPS,  /* in a link to an earlier Thread */
    LIST_BROKEN, /* in a link to what is no Thread */
    LIST_ABSENT, /* in memory that the dump lacks */
};

struct thread_store {
    uint64_t address;
    struct clr_thread *items; /* the list in order, then what only the dispenser knows */
    size_t count, listed_count;
    enum list_ending ending;
    uint64_t last_link, last_link_value; /* where the list's walk ended, and what it found there */
    uint64_t tail;                       /* the link that the store holds to be the last */
    uint32_t recorded_count;
    bool has_dispenser;
    bool has_one_route;        /* the runtime keeps neither a dispenser nor a count */
    uint64_t lock_owner_os_id; /* of the lock itself; 0 when it is free or unknown */
    uint32_t lock_recursion;
    uint64_t holder, holder_os_id; /* the store's own record of who holds the lock */
    uint64_t finalizer, suspender; /* Threads, or 0 */
};

const struct thread_store *clr_thread_store(struct clr *clr);

/* It has started and has not died. */
bool clr_thread_is_live(const struct clr_thread *thread);
/* Its System.Threading.Thread, or 0. */
uint64_t clr_thread_object(struct clr *clr, const struct clr_thread *thread);
/* Or NULL. */
const char *clr_thread_name(struct clr *clr, const struct clr_thread *thread);
/* The exception that it is throwing or handling, or 0. */
uint64_t clr_thread_current_exception(struct clr *clr, const struct clr_thread *thread);
/* The runtime also sets this as it fails fast or overflows the stack. */
uint64_t clr_thread_last_thrown(struct clr *clr, const struct clr_thread *thread);
/* The return address that a suspension took out of this stack slot, or 0. */
uint64_t clr_thread_hijacked_return(struct clr *clr, const struct clr_thread *thread, uint64_t slot);
/* The exceptions that it was handling when the current one was thrown, newest first. The caller frees them. */
address_list clr_thread_nested_exceptions(struct clr *clr, const struct clr_thread *thread);

static inline bool thread_stack_holds(const struct clr_thread *thread, uint64_t address)
{
    return thread && address >= thread->stack_limit && address < thread->stack_base;
}
