/* What lies on a Windows stack besides ordinary frames, found by its shape so that no system library is needed. */
#pragma once

#include "unwind/native.h"

/* From the frame of KiUserExceptionDispatcher to the fault. False, with nothing changed, from any other frame. */
bool dispatcher_step(struct process *process, struct registers *registers, struct signal_frame *signal);
/* The same from the innermost such frame above the stack pointer and below `end`. It may be stale. */
bool find_dispatcher_frame(struct process *process, struct registers *registers, uint64_t end,
                           struct signal_frame *signal);
/* Whether the runtime has started a process on this thread, and waits for it. It starts only createdump. */
bool waits_for_createdump(struct process *process, const struct image *runtime, const struct registers *registers);
/* The innermost exception that RaiseException threw and that a handler is looking at; its code is 0 if none is. */
struct windows_exception find_raised_exception(struct process *process, const struct registers *registers);
/* Moves to the next word below `end` that may be a return address into an image. */
bool windows_scan_step(struct process *process, struct registers *registers, uint64_t end);
