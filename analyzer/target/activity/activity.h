/* What the application is doing: which threads run, what the others wait for, and its pending async methods. */
#pragma once

#include "target/activity/roles.h"
#include "target/async/http.h"
#include "target/async/stacks.h"

enum thread_state {
    STATE_RUNNING,
    STATE_WAITING,
    STATE_IDLE, /* a thread of the runtime or the framework that has no work */
};

enum thread_state thread_state(struct target *target, struct thread *thread);
const char *thread_state_name(enum thread_state state);

/* Threads that are in one method, and run or wait for the same. */
struct busy_group {
    const struct wait_node *first;
    size_t count;
};

struct activity {
    const struct wait_graph *graph;
    VECTOR(struct busy_group) threads; /* the most telling first; no idle ones */
    struct async_stacks async;
    request_list requests;
    /* The application's methods that run or wait, sorted and joined by " | ". NULL when it only waits to be ended. */
    const char *methods;
    bool is_still;         /* several of its threads wait, and none runs or waits for time or I/O */
    const char *parked_in; /* the method in which it waits so, or NULL */
};

/* Kept by the target. */
const struct activity *target_activity(struct target *target);
void target_activity_free(struct activity *activity);
