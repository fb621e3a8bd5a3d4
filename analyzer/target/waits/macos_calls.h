/* The system calls of macOS threads. No core records them, but the code before a thread's pc shows them. */
#pragma once

#include "image/process.h"

enum macos_call {
    MACOS_NO_CALL,
    MACOS_WAIT4 = 7,
    MACOS_MUTEX_WAIT = 301,
    MACOS_CONDITION_WAIT = 305,
};

/* The number of the BSD call that the registers are stopped in. */
uint32_t macos_system_call(struct process *process, const struct registers *registers);

struct macos_wait {
    uint64_t address; /* of the pthread mutex or condition variable */
    bool on_mutex, timed;
};

/* False unless the registers are stopped in a wait for a mutex or a condition variable. */
bool macos_lock_wait(struct process *process, const struct registers *registers, struct macos_wait *wait);
/* The thread id of a mutex's owner; 0 when it is free, or no mutex lies there. */
uint64_t macos_mutex_owner(struct process *process, uint64_t mutex);
