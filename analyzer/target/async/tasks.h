/* The Tasks in the heap, with the async methods that they stand for and what runs when they complete. */
#pragma once

#include "clr/objects/field.h"
#include "heap/heap_scan.h"

struct task {
    uint64_t address;
    bool is_task;          /* if not, it is some other object that a task continues with */
    bool is_runtime_async; /* .NET 11 keeps a chain of suspended methods in it, and no state machine */
    bool completed;
    bool awaits_task; /* it is another task's continuation */
    uint64_t type;    /* of the state machine if there is one, else of the object */
    struct value state_machine;
    int32_t state; /* which await the state machine stands at; -1 while it runs */
    size_t first_continuation, continuation_count;
};

struct task_graph {
    VECTOR(struct task) tasks;
    VECTOR(size_t) continuations; /* places in `tasks` */
    address_list unobserved;      /* faulted tasks whose exception nothing has asked for */
    address_list others;          /* see `wants_too` */
};

struct task_query {
    bool with_completed;
    /* Objects of these types are listed in the same pass. May be NULL. */
    bool (*wants_too)(void *context, uint64_t method_table);
    void *context;
};

struct task_graph task_graph_read(struct heap_scan *scan, const struct task_query *query);
void task_graph_free(struct task_graph *graph);

/* One object, without its continuations. */
struct task task_read(struct clr *clr, uint64_t address);
/* The task, or else the last object, behind the delegates and wrappers of a continuation or a work item. */
uint64_t task_behind(struct clr *clr, uint64_t object);

static inline bool task_is_async_method(const struct task *task)
{
    return task->state_machine.address || task->is_runtime_async;
}

/* Its m_stateFlags. False when it is no task. */
bool task_flags(struct clr *clr, uint64_t task, uint64_t *flags);
/* The TaskStatus that those flags stand for: RanToCompletion. */
const char *task_status_name(uint64_t flags);
/* Some thread is in its delegate or its async method. */
bool task_runs(struct clr *clr, const struct task *task);
/* It has a delegate, which was handed to a scheduler and has not begun. */
bool task_is_scheduled(struct clr *clr, const struct task *task);
/* The task whose own work is done, and which only waits for this attached child and its like; or 0. */
uint64_t task_waiting_parent(struct clr *clr, const struct task *task);
/* The first exception of a faulted task, or 0. */
uint64_t task_exception(struct clr *clr, uint64_t task);
/* The task, or the source of the ValueTask, on which an async method is suspended. 0 after Task.Yield. */
uint64_t task_awaited(struct heap *heap, const struct task *task);
/* The first reference in a struct that is not null, or 0. */
uint64_t first_reference(struct heap *heap, struct value value);
/* The awaiter that the state machine is suspended on, or none when that cannot be told. */
struct value task_awaiter(struct heap *heap, const struct task *task);
/* Where the fields of `task->type` lie: those of the state machine if there is one, else those of the object. */
uint64_t task_data(struct clr *clr, const struct task *task);

typedef VECTOR(const struct task *) task_list;

/* Follows continuations, each task's once in a round: chains can join again, and in a damaged heap they can loop. */
struct task_walk {
    const struct task_graph *graph;
    size_t *expanded_in; /* for each task, the last round that listed its continuations */
    size_t round;
};

struct task_walk task_walk_start(const struct task_graph *graph, struct arena *arena);
/* Appends the task's continuations, unless this round has listed them. Add 1 to `round` to start the next. */
void task_walk_expand(struct task_walk *walk, const struct task *task, task_list *list);
