/* The timers that wait in the runtime's queues. Task.Delay and timeouts have timers too. */
#pragma once

#include "clr/objects/delegate.h"
#include "target/target.h"

#define TIMER_NEVER UINT32_MAX

struct timer {
    uint64_t address, state;
    uint32_t due, period; /* in milliseconds */
    bool is_short;        /* it is due soon */
    uint64_t method;      /* of its callback, or 0 */
};

typedef VECTOR(struct timer) timer_list;

/* The caller frees the list. */
timer_list list_timers(struct target *target);

/* Timers with the same callback and period. */
struct timer_group {
    struct timer example;
    uint64_t count;
};

typedef VECTOR(struct timer_group) timer_groups;

/* Largest first. The caller frees the list. */
timer_groups group_timers(const timer_list *timers);
