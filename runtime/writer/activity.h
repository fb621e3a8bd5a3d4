/* What a process's threads do while it still runs. Two samples, a moment apart, tell spinning from waiting. */
#pragma once

#include "writer/proc.h"

enum {
    ACTIVITY_INTERVAL_MS = 200, /* the kernel counts processor time in steps of 10 ms */
};

struct thread_activity {
    pid_t tid;
    char state;
    uint64_t cpu_ms, sleeps; /* since the thread started */
};

/* A zeroed one is empty. */
struct activity_sample {
    int64_t time_ms;
    struct scratch threads; /* struct thread_activity */
};

struct activity {
    struct activity_sample earlier, later;
};

void activity_take_sample(struct activity_sample *sample, pid_t pid);
/* Zeros for a thread that the sample lacks. */
struct thread_activity activity_of_thread(const struct activity_sample *sample, pid_t tid);
void activity_free(struct activity *activity);
