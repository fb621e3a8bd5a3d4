/* Walks one stack, with native and managed frames interleaved. */
#pragma once

#include "clr/code/code_map.h"
#include "clr/threads/thread_store.h"
#include "unwind/native.h"

enum frame_kind {
    FRAME_NATIVE,
    FRAME_MANAGED,
    FRAME_RUNTIME, /* one of the runtime's own Frames, or a stub */
};

/* How a frame was found, from the surest to the least sure. */
enum frame_trust {
    TRUST_CONTEXT,
    TRUST_SIGNAL_FRAME,
    TRUST_UNWIND_INFO,
    TRUST_FRAME_CHAIN,
    TRUST_INSTRUCTIONS,
    TRUST_FRAME_POINTER,
    TRUST_SCAN,
};

struct frame {
    uint64_t ip, sp;         /* of a runtime Frame: its caller's ip, and its own address */
    uint64_t method;         /* the MethodDesc that runs here, or that a runtime Frame is calling; or 0 */
    const struct code *code; /* of a managed frame or a stub */
    const char *record;      /* the class of a runtime Frame: InlinedCallFrame */
    uint32_t repeat;         /* how often the cycle that it belongs to recurs; else 1 */
    uint8_t cycle_length;    /* on the first frame of a folded cycle; else 0 */
    uint8_t kind, trust;
    bool interrupted; /* ip is the next instruction to run, and not a return address */
};

/* A signal or fault that interrupted a frame. */
struct interruption {
    size_t frame;
    struct signal_frame signal; /* its name is NULL when only the runtime's Frame tells of it */
};

struct stack {
    VECTOR(struct frame) frames;        /* innermost first */
    VECTOR(struct registers) registers; /* one for each frame, with STACK_REGISTERS */
    VECTOR(struct interruption) interruptions;
    size_t first;       /* the frames before this one only handle a crash; see target/crash.h */
    uint64_t depth;     /* before folding */
    uint64_t left_out;  /* frames cut from the middle of a very deep stack that does not fold */
    const char *ending; /* why the walk stopped early, or NULL */
};

enum stack_option {
    STACK_REGISTERS = 1,
    STACK_FOLDED = 2,
};

/* What all the walks of one process share. */
struct unwinder {
    struct process *process;
    struct clr *clr; /* or NULL */
    struct native_unwinder *native;
    uint64_t frames_walked;
};

/* Either record of the thread may be NULL. `options` is a set of stack_options. */
struct stack stack_walk(struct unwinder *unwinder, const struct dump_thread *os, const struct clr_thread *managed,
                        unsigned options);
void stack_free(struct stack *stack);
/* For stack_walk(). */
void stack_fold(struct stack *stack);

/* An address inside the instruction that the frame is running. */
static inline uint64_t frame_instruction(const struct frame *frame)
{
    return frame->ip - !frame->interrupted;
}

const char *frame_kind_name(enum frame_kind kind);
const char *frame_trust_name(enum frame_trust trust);
/* False for the runtime's Frames that name no method: they tell a reader nothing. */
bool frame_is_informative(const struct frame *frame);
