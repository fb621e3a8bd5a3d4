/* The stacks of a target's threads, and the names and source lines of their frames. */
#pragma once

#include "clr/objects/object.h"
#include "target/target.h"

/* Folded, and kept by the target. */
const struct stack *thread_stack(struct target *target, struct thread *thread);
/* A walk of one's own, with a set of stack_options. Release it with stack_free(). */
struct stack thread_walk_stack(struct target *target, const struct thread *thread, unsigned options);

/* An entry of an exception's stack trace, as a frame. */
struct frame exception_trace_frame(struct target *target, const struct exception_frame *entry);

/* Where a frame is. Any part can be NULL or 0. */
struct place {
    const char *name;   /* Ledger.Invoice.Post(System.Action), abort, [InlinedCallFrame] Interop+Sys.Read(...) */
    const char *module; /* libc.so.6 */
    uint64_t module_offset;
    const char *file;
    uint32_t line;
};

/* Looking up lines costs more than names. */
struct place frame_place(struct target *target, const struct frame *frame, bool with_line);
