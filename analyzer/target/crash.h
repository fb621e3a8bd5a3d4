/* The fatal signal: which thread took it, and where. Its cause is for the checks to name. */
#pragma once

#include "target/stacks.h"

struct crash {
    struct thread *thread; /* NULL when no thread can be blamed */
    const char *signal;
    bool has_fault_address;
    uint64_t fault_address;
    bool from_outside;                  /* another process sent the signal, so `thread` merely happened to take it */
    uint64_t sender;                    /* that process, or 0 */
    struct windows_exception exception; /* what `signal` stands for on Windows */
};

/* How to call it: the exception's name on Windows, if that is known, and else the signal's. */
const char *crash_name(const struct crash *crash);

/* NULL when the process was dumped without having crashed. */
const struct crash *target_crash(struct target *target);

/*
 * A dump that is written from a signal handler shows the handler on top. This is the interruption that the handler was
 * called for, or NULL.
 */
const struct interruption *crash_site(struct target *target, const struct thread *thread, const struct stack *stack);
/* The same for any stack: the outermost fault, or signal named `fatal`, with only its handlers above it. */
const struct interruption *handled_interruption(struct target *target, const struct stack *stack, const char *fatal);
/* The dump's own record or, where its producer keeps none, what the stacks show. */
const struct dump_signal *target_signal(struct target *target);
/* For target_signal(). */
struct dump_signal windows_signal(struct target *target);
