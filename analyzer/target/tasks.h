/* The Tasks in the heap, with the async methods that they stand for and what runs when they complete. */
#pragma once

#include "clr/objects/field.h"
#include "heap/heap_scan.h"

struct task {
    uint64_t address;
    bool is_task; /* if not, it is some other object that a task continues with */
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
};

struct task_graph task_graph_read(struct heap_scan *scan, bool with_completed);
void task_graph_free(struct task_graph *graph);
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
