/*
 * The threads of the process that is being dumped. They are held with PTRACE_SEIZE, which sends no signal, so the
 * kernel lets them go on unharmed even if the writer is killed.
 */
#pragma once

#include "writer/machine.h"
#include "writer/proc.h"

struct tracee_thread {
    pid_t tid;
    struct proc_status status;
    bool stopped;       /* in a ptrace stop */
    int pending_signal; /* that it was about to receive */
    struct machine_state machine;
};

struct tracee {
    pid_t pid;
    pid_t memory_owner;     /* a live thread, since /proc shows no memory for a main thread that has ended */
    struct scratch threads; /* struct tracee_thread */
};

/* Threads that the caller already traces are accepted. After a failure nothing is held. */
bool tracee_stop(struct tracee *tracee, pid_t pid, struct problem *problem);
/* Stops nothing, and learns only the pc and sp of threads that wait in the kernel. */
bool tracee_observe(struct tracee *tracee, pid_t pid, struct problem *problem);
/* Detaches from every thread and delivers the signals that were pending. */
void tracee_release(struct tracee *tracee);
/* Lets one thread take its fatal signal while the rest are held, so that none can end the process another way. */
void tracee_let_die(struct tracee *tracee, pid_t tid);

struct tracee_thread *tracee_find_thread(const struct tracee *tracee, pid_t tid);
void tracee_put_first(struct tracee *tracee, pid_t tid);
