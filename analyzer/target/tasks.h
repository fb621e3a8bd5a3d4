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
