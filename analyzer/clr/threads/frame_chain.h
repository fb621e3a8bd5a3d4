/* The Frames that the runtime links on a thread's stack wherever managed code calls out of itself. */
#pragma once

#include "clr/threads/thread_store.h"

enum {
    MAX_HELPER_DEPTH = 8, /* of native frames between a helper's Frame and its managed caller */
};

struct runtime_frame {
    uint64_t address;
    const char *name; /* InlinedCallFrame */
    enum frame_shape shape;
    uint64_t method; /* the one being called, or 0 */
    /* Of the managed caller: pc is 0 when the Frame records none. */
    struct registers caller;
    bool guessed;     /* the caller was found by a scan of the stack */
    bool interrupted; /* pc is the next instruction to run, and not a return address */
    bool ends_stub;   /* it lies in the frame of a stub that has no return address */
};

typedef VECTOR(struct runtime_frame) runtime_frames;

/*
 * The runtime handles a stack overflow on another stack, above a made-up frame that has only the right pc. This finds
 * the CONTEXT of that fault among the handler's locals, below `end`.
 */
bool clr_overflow_context(struct clr *clr, const struct clr_thread *thread, uint64_t end, struct registers *registers);

/* The registers that a helper saved in its own Frame. On Windows only unwinding them leads to the Frame's caller. */
bool clr_helper_registers(struct clr *clr, const struct runtime_frame *frame, struct registers *registers);

/* Innermost first, without the inactive ones. The caller frees it. */
runtime_frames clr_frame_chain(struct clr *clr, const struct clr_thread *thread);
