/* Reading /proc without stdio. A thread id works wherever a process id does. */
#pragma once

#include <sys/types.h>

#include "writer/scratch.h"

/* Returns a descriptor, or -1 with errno set. */
int proc_open(pid_t id, const char *name);
/* Replaces `contents`. A NUL follows the data and is not counted in its size. */
bool proc_read(pid_t id, const char *name, struct scratch *contents);
/* Replaces `ids` with the pid_t of each thread. */
bool proc_list_threads(pid_t pid, struct scratch *ids);

struct proc_status {
    char name[16];
    char state; /* R, S, D, T, t, Z or X */
    pid_t pid, parent, tracer;
    pid_t inner_pid, inner_tid; /* in the thread's own pid namespace */
    uid_t uid;
    gid_t gid;
    uint64_t blocked_signals, ignored_signals, caught_signals; /* bit n - 1 for signal n */
    uint64_t sleeps; /* how often the thread has given up the processor to wait */
};

bool proc_read_status(pid_t tid, struct proc_status *status);

/* Of one thread. */
struct proc_times {
    uint64_t cpu_ms;   /* in user and kernel mode */
    uint64_t start_ms; /* since the machine booted */
};

bool proc_read_times(pid_t tid, struct proc_times *times);

static inline bool proc_has_ended(const struct proc_status *status)
{
    return status->state == 'Z' || status->state == 'X';
}

/* A monotonic clock and a short sleep, for polling. */
int64_t proc_milliseconds(void);
void proc_nap(void);
