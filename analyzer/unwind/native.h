/* One step up a native stack: by the image's unwind tables, across a signal frame, or by the frame pointer. */
#pragma once

#include "image/process.h"

enum native_step {
    NATIVE_STEP_TABLES,    /* by DWARF CFI, compact unwind or UNWIND_INFO */
    NATIVE_STEP_SIGNAL,    /* out of a signal trampoline: the new pc is the interrupted instruction */
    NATIVE_STEP_RESUMED,   /* the same without a signal: out of a machine frame on Windows */
    NATIVE_STEP_OUTERMOST, /* the tables say that the stack ends here */
    NATIVE_STEP_NO_TABLES,
    NATIVE_STEP_FAILED, /* the stack memory is absent, or the tables make no sense */
};

/* What the kernel saved in a signal frame. */
struct signal_frame {
    const char *name; /* SIGSEGV; NULL when it cannot be told */
    bool has_fault_address;
    uint64_t fault_address;
    bool sent;                          /* with kill() */
    uint64_t sender;                    /* its pid; 0 when it lies outside the pid namespace */
    struct windows_exception exception; /* what `name` stands for on Windows */
};

struct native_unwinder;

struct native_unwinder *native_unwinder_create(struct process *process);
void native_unwinder_destroy(struct native_unwinder *unwinder);

/*
 * Turns `registers` into the caller's, and leaves them alone unless it gives TABLES, SIGNAL or RESUMED. `interrupted`
 * says that pc is the next instruction to run, not a return address. `signal` is filled for NATIVE_STEP_SIGNAL.
 */
enum native_step native_step(struct native_unwinder *unwinder, struct registers *registers, bool interrupted,
                             struct signal_frame *signal);

/* The same in a PE image. */
enum native_step pe_step(struct process *process, struct registers *registers, bool interrupted);

/* Guesses, for code without tables. Each leaves `registers` alone on failure. */
bool frame_pointer_step(struct process *process, struct registers *registers);
/* As if the function had built no frame: the return address is on top of the stack, or in lr. */
bool leaf_step(struct process *process, struct registers *registers);
/*
 * Works out the frame from the function's own instructions, and restores the registers that it saved. For code in an
 * image without tables, such as musl, try this first. Gives TABLES, OUTERMOST or FAILED.
 */
enum native_step code_step(struct process *process, struct registers *registers, bool interrupted);
/*
 * The last resort: the nearest word on the stack that follows a call which can lead here or, where the code is absent,
 * the nearest chain of frame pointers. Either may be stale.
 */
bool scan_step(struct process *process, struct registers *registers);
