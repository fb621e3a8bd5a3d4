/*
 * The causes of a crash. crash.c asks for each in turn, from the most specific, and stops at the first that fits. A
 * cause in native code is reported ahead of the signal or the fail-fast that it led to.
 */
#pragma once

#include "checks/check.h"
#include "clr/death_note.h"
#include "target/crash.h"

struct death {
    struct check *check;
    struct crash crash;
    struct thread *thread;
    const struct stack *stack;
    size_t first;                        /* the frame that faulted or aborted; those before it handle that */
    const struct interruption *site;     /* or NULL */
    const struct exception *last_thrown; /* or NULL */
    bool hangs;                          /* in its signal handler, so that the process lives on */
};

static inline const struct frame *death_top(const struct death *death)
{
    return &death->stack->frames.items[death->first];
}

/* The runtime marks a fatal error by recording an exception that it never threw. */
enum fatal_mark {
    MARK_STACK_OVERFLOW = (int)0x800703e9,
    MARK_EXECUTION_ENGINE = (int)0x80131506,
};

/* The thread that is dying of its own doing. False when there is none. */
bool find_death(struct check *check, struct death *death);
/* The runtime's own record of this thread's death, which outranks what the stack and the log suggest; or NULL. */
const struct death_note *death_note_of(const struct death *death);
bool death_is_marked(const struct death *death, enum fatal_mark mark);
/* The fault that it began with. Its name is NULL when there was none. */
struct signal_frame death_fault(const struct death *death);
/* The process's words of that kind, from the dump or else from the log; or NULL. */
const struct last_words *death_words(const struct death *death, enum last_words_kind kind);
/* Their message, or NULL. */
const char *death_last_words(const struct death *death, enum last_words_kind kind);
/* Adds the thread and the signal. */
struct finding *death_blame(const struct death *death, struct finding *finding);
/* The registers of a frame of the dying thread. */
struct registers death_registers(const struct death *death, size_t frame);

/* A frame's function, else its module. */
const char *describe_frame(struct check *check, const struct frame *frame);
/* The C or C++ library. */
bool is_in_system_library(struct check *check, const struct frame *frame);
/* A native frame in no image. */
bool is_nowhere(struct check *check, const struct frame *frame);
/* A function returned to a hole where a library could have been, and nothing shows that its frame was overrun. */
bool returned_to_unloaded_code(const struct death *death);
/* The outermost frame near the top of the stack that runs the native function, or NULL. */
const struct frame *frame_calling(const struct death *death, const char *function);

/* The code that is to blame: abort(), memcpy() and a wild address tell little, so it is their caller. */
struct culprit {
    const struct frame *frame;
    const char *function;
    const char *method;  /* the innermost user method from there on, or NULL */
    const char *subject; /* the function, and also the method where the function alone tells too little */
};

struct culprit find_culprit(const struct death *death, const struct frame *innermost);
/* Adds its evidence, and the line that names the managed caller. */
void add_culprit(const struct death *death, struct finding *finding, const struct culprit *culprit);
/* Adds the instruction that faulted, and the register that held the bad address. */
void add_faulting_instruction(const struct death *death, struct finding *finding);

/* Adds a line for each inner exception, with where it was thrown; for very many, the first ones and the root cause. */
void add_exception_causes(const struct death *death, struct finding *finding, const struct exception *exception);
/* Says so when the exception means that threads or file descriptors have run out. Call it once there is a subject. */
void explain_exhaustion(const struct death *death, struct finding *finding, const struct exception *exception);
/* The part of a signature that tells an exception from others. */
const char *exception_subject(const struct death *death, const struct exception *exception);

/* What the dump shows by itself, without a log. */
bool is_failing_fast(const struct death *death);
bool is_dying_of_exception(const struct death *death);

bool report_stack_overflow(const struct death *death);
bool report_native_heap(const struct death *death);
bool report_cpp_exception(const struct death *death);
bool report_stack_smashed(const struct death *death);
bool report_mapped_file(const struct death *death);
bool report_fail_fast(const struct death *death);
bool report_unhandled_exception(const struct death *death);
void report_signal(const struct death *death, struct signal_frame signal);
