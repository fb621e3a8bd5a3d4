/* The frames that a kernel builds to deliver a signal. */
#pragma once

#include "unwind/native.h"

/* False, with nothing changed, unless `registers` are in a signal trampoline. */
bool signal_frame_step(struct process *process, struct registers *registers, bool interrupted,
                       struct signal_frame *signal);
/* Whether Linux's sigreturn call starts at `address`. */
bool is_signal_return(struct process *process, uint64_t address);
