/*
 * The threads that have failed. Each records itself here and then waits; the first to do so writes the one core.
 * A record is mapped on demand, with a stack of its own, because the thread's stack may be all but used up.
 */
#pragma once

#include <stdatomic.h>

#include "writer/writer.h"

enum failure_kind {
    FAILURE_ASSERT,
    FAILURE_SIGNAL,
    FAILURE_BYSTANDER, /* a sound thread that was asked to stop */
};

struct failure {
    struct failure *_Atomic next;
    enum failure_kind kind;
    pid_t tid;
    struct core_assert assert;
    siginfo_t signal;
    ucontext_t context; /* where the thread failed */
    struct machine_state machine;
    ucontext_t handler_context, return_context;
};

/* For the calling thread. Returns NULL only when memory is exhausted and another thread has failed before. */
struct failure *failure_create(enum failure_kind kind);
/* Calls `handler` on the record's own stack. */
void failure_handle(struct failure *failure, void (*handler)(struct failure *));
/* Appends the finished record to the list, and returns whether it is the first. */
bool failure_publish(struct failure *failure);
/* The head of the list, or NULL. */
struct failure *failure_first(void);
struct failure *failure_of_thread(pid_t tid);
/* For the child of a fork, in which the failed threads do not exist. */
void failure_forget_all(void);
/* Waits for the process to end. */
_Noreturn void failure_park(void);

/* Writes to standard error, without stdio's lock. */
void failure_print(const char *format, ...) __attribute__((format(printf, 1, 2)));
