/*
 * Who waits for what, and who can release it. A node is a thread, a task, or something that they wait for; an edge
 * leads from a node to what it needs. So a thread leads to a lock, and the lock to the thread that holds it.
 */
#pragma once

#include "target/async/tasks.h"
#include "target/target.h"

/* kinds.c has one row for each. */
enum wait_kind {
    WAIT_THREAD,
    WAIT_MONITOR,
    WAIT_LOCK,
    WAIT_JOIN,
    WAIT_MUTEX, /* of the C library, or a critical section of the runtime */
    WAIT_STATIC_CONSTRUCTOR,
    WAIT_MODULE_INITIALIZER,
    WAIT_NATIVE_RWLOCK,
    WAIT_RWLOCK,
    WAIT_HANDLE_MUTEX, /* System.Threading.Mutex */
    WAIT_SEMAPHORE,
    WAIT_HANDLE,
    WAIT_HANDLES,
    WAIT_EVENT,
    WAIT_CONDITION,
    WAIT_COLLECTION,
    WAIT_CANCELLATION,
    WAIT_TASK,
    WAIT_TASKS,
    WAIT_DELAY,
    WAIT_CHANNEL,
    WAIT_SOURCE, /* any other source of a ValueTask */
    WAIT_CONTEXT,
    WAIT_SCHEDULER,
    WAIT_POOL,
    WAIT_PROCESS,
    WAIT_HTTP,
    WAIT_FINALIZER,
    WAIT_EXIT,
    WAIT_GC,
    WAIT_IO,
    WAIT_SLEEP,
    WAIT_NATIVE, /* in the kernel, for something that has no other kind */
    WAIT_KIND_COUNT,
};

struct wait_edge {
    struct wait_node *from, *to;
    struct wait_edge *next_need, *next_waiter;
};

struct wait_node {
    enum wait_kind kind;
    uint64_t address;        /* of the object or native lock; 0 when there is none */
    uint64_t type;           /* of the object, or of the static constructor; or 0 */
    struct thread *thread;   /* of WAIT_THREAD */
    const struct task *task; /* of any node that is a task */
    const char *name;        /* the static or field that holds the object: Program.cache; or NULL */
    const char *part;        /* what is wanted of the object, if not all of it: "an item of"; or NULL */
    const char *detail;      /* a description that says more than its kind does; or NULL */
    struct wait_edge *needs, *waiters;
    struct wait_node *main_need; /* see node_need() */
    uint32_t index, need_count, waiter_count;

    bool needs_any;     /* one of its needs is enough; else it takes all */
    bool timed;         /* it stops waiting by itself */
    bool brief;         /* and that within seconds */
    bool running;       /* a thread that is not blocked */
    bool unknown;       /* the dump does not show which one it is, or it has just been released */
    bool guessed;       /* its needs are inferred, or something outside the graph can end it */
    bool abandoned;     /* a lock whose owner has ended */
    bool is_mutex_like; /* a semaphore that one of its waiters is going to release again */
    bool unread;        /* a child process with redirected output that nothing reads */
    bool outlived;      /* a child process that has exited, while its output is still open */

    /* What solve.c concludes. */
    bool deadlocked; /* it is in a cycle of waits, or behind one */
    bool proved;     /* and stays so if every guess is wrong */
    bool served;     /* it leads to a thread that runs or only naps, or to something unknown */
    bool moving;     /* it is served, or leads to a brief delay or to the thread pool's queue */
};

typedef VECTOR(struct wait_node *) node_list;

struct wait_graph {
    struct target *target;
    node_list nodes; /* those of the threads come first, in the target's order */
    struct task_graph tasks;
    bool has_tasks;      /* the heap was searched for them, or the process has none */
    const char *problem; /* why some tasks are missing, or NULL */
    bool has_all_monitors;
    uint64_t monitor_count;
    struct arena arena;
};

// NOLINTBEGIN(bugprone-macro-parentheses): `edge` is a declarator
#define each_need(edge, node) for (struct wait_edge *edge = (node)->needs; edge; edge = edge->next_need)
#define each_waiter(edge, node) for (struct wait_edge *edge = (node)->waiters; edge; edge = edge->next_waiter)
// NOLINTEND(bugprone-macro-parentheses)

/* Kept by the target. Tasks cost a pass over the heap, so the graph of a process that crashed has none. */
const struct wait_graph *target_waits(struct target *target);
/* The same with tasks, whatever became of the process. */
const struct wait_graph *target_waits_with_tasks(struct target *target);
void wait_graph_free(struct wait_graph *graph);

static inline struct wait_node *thread_node(const struct wait_graph *graph, const struct thread *thread)
{
    return graph->nodes.items[thread - graph->target->threads.items];
}

/* The need that matters most: one that is deadlocked, else one that does not move. NULL when it has none. */
struct wait_node *node_need(const struct wait_node *node);
/* The same, past tasks that only pass on the result of another. */
struct wait_node *node_awaited(const struct wait_node *node);
/* Follows node_need() to the first thread, or gives NULL. */
struct thread *node_owner(const struct wait_node *node);
/* Follows node_need() to its end, or to where it has passed MAX_ASYNC_DEPTH nodes. */
const struct wait_node *node_end(const struct wait_node *node);
/* The task of an async method. */
bool node_is_async(const struct wait_node *node);

/* One cycle from each knot of deadlocked nodes. Each node needs the next, and the last one needs the first. */
typedef VECTOR(node_list) cycle_list;
cycle_list wait_graph_cycles(const struct wait_graph *graph);
void cycle_list_free(cycle_list *cycles);

/* monitor, as JSON spells it. */
const char *wait_kind_name(enum wait_kind kind);
/* It has an owner, who holds it. */
bool wait_kind_is_lock(enum wait_kind kind);
/* What the nodes that it needs do with it: holds, runs. NULL when that goes without saying. */
const char *wait_kind_relation(enum wait_kind kind);
const char *wait_kind_noun(enum wait_kind kind);

/* Where the thread runs the type's static constructor, or NULL. */
const struct frame *static_constructor_frame(struct target *target, struct thread *thread, uint64_t type);
/* Also true when the lock has just been released, or its owner is not known. */
bool thread_enters_native_lock(struct target *target, struct thread *thread);
