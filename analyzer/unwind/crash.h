/* The fatal signal: which thread took it, and where. Its cause is for the checks to name. */
#pragma once

#include "unwind/stack.h"

struct crash {
    struct thread *thread; /* NULL when no thread can be blamed */
    const char *signal;
    bool has_fault_address;
    uint64_t fault_address;
};

/* NULL when the process was dumped without having crashed. */
const struct crash *target_crash(struct target *target);

/*
 * A dump that is written from a signal handler shows the handler on top. This is the interruption that the handler was
 * called for, or NULL.
 */
const struct interruption *crash_site(struct target *target, const struct thread *thread, const struct stack *stack);
