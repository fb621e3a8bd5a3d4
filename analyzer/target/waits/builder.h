/* What the files that add waits to the graph share. To add a kind of wait, write a reader and give it a row in kinds.c.
 */
#pragma once

#include <inttypes.h>

#include "clr/objects/monitor.h"
#include "target/callee.h"
#include "target/stacks.h"
#include "target/waits/blocking.h"
#include "target/waits/graph.h"

struct wait_builder {
    struct wait_graph *graph;
    struct target *target;
    struct clr *clr;
    bool wants_tasks, tasks_tried;
    monitor_list monitors;
    struct map monitor_at; /* by sync block, by Lock and by object */
    struct map node_at;    /* by address; see wait_node_at() */
    struct map kind_of_method;
    struct map condition_waited; /* from a waiter's event to its Condition, and from a listed Condition to itself */
    struct map joined_at;        /* from the WaitableObject of a thread's join event to its Thread object */
    node_list semaphores;
    node_list running, ready; /* tasks that still need their thread or their queue */
    uint64_t earliest_deadline;
    bool some_thread_runs;
};

struct wait_node *wait_node_add(struct wait_builder *builder, enum wait_kind kind, uint64_t address);
/* The one node of an object or native lock. `is_new` tells the first caller to add its needs, and may be NULL. */
struct wait_node *wait_node_at(struct wait_builder *builder, enum wait_kind kind, uint64_t address, bool *is_new);
/* The same, or NULL when nothing has asked for it. */
struct wait_node *wait_node_find(struct wait_builder *builder, enum wait_kind kind, uint64_t address);
struct wait_node *wait_node_unknown(struct wait_builder *builder, enum wait_kind kind);
/* `to` may be NULL. */
void wait_link(struct wait_builder *builder, struct wait_node *from, struct wait_node *to);
/* The lock's node, leading to its owner. Without an owner it is unknown, unless it is `abandoned`. */
struct wait_node *wait_lock_node(struct wait_builder *builder, enum wait_kind kind, uint64_t address,
                                 struct thread *owner, bool abandoned);

static inline uint64_t field_bits(struct clr *clr, uint64_t object, const char *name)
{
    return value_or_zero(clr, object_field(clr, object, name));
}

/* A blocked thread, and the frames of the framework in which it waits. */
struct blocked_call {
    struct wait_builder *builder;
    struct clr *clr;
    struct thread *thread;
    const struct stack *stack;
    const struct frame *frame; /* the one by which the kind was recognised */
    bool may_sleep;            /* if not, the thread runs, and only a wait that polls counts */
    bool polls;

    address_list values; /* what the registers and the frames up to `frame` hold, stale words included */
    struct map holds;
    uint64_t condition; /* see call_sleeps_in() */
    bool values_read, condition_read;
};

/* Gives the node that the thread waits for, or NULL when the dump does not show it. */
typedef struct wait_node *wait_reader(struct blocked_call *call);
/* Finds the outermost known frame of the wait below `end`, and asks its reader. NULL when no frame is known. */
struct wait_node *read_call(struct blocked_call *call, const struct frame *end);

const address_list *call_values(struct blocked_call *call);
bool call_holds(struct blocked_call *call, uint64_t value);
/* The one object of the type, among the call's values, that passes the test. 0 when none does, or several. */
uint64_t call_object(struct blocked_call *call, const char *type, bool (*test)(struct blocked_call *, uint64_t));
/* Whether the thread sleeps in Monitor.Wait on this very object. */
bool call_sleeps_in(struct blocked_call *call, uint64_t object);
/* The object of that Monitor.Wait, or 0. */
uint64_t call_condition_object(struct blocked_call *call);
/* Whether the thread sleeps on this ManualResetEventSlim. */
bool call_sleeps_on_event(struct blocked_call *call, uint64_t event);
/* Whether the thread waits on this WaitHandle. */
bool call_waits_on_handle(struct blocked_call *call, uint64_t wait_handle);
/* Whether the frames show an overload that takes no timeout. */
bool call_is_endless(const struct blocked_call *call);
/* Whether the wait takes a CancellationToken whose source will cancel itself. */
bool call_has_timed_token(struct blocked_call *call);
void call_free(struct blocked_call *call);
/* Where the frame's part of the stack ends. */
uint64_t frame_end(const struct stack *stack, const struct frame *frame);
/* Appends the words of a part of a stack. */
void read_stack_words(struct clr *clr, uint64_t start, uint64_t end, address_list *words);
/* From .NET 11 on: the WaitableObjects that the thread waits on. The caller frees the list. */
address_list thread_waitables(struct clr *clr, const struct thread *thread);
/* The first of those, and the one behind a WaitHandle. Before .NET 11 the first is 0. */
uint64_t first_waitable(struct blocked_call *call);
uint64_t waitable_of(struct clr *clr, uint64_t wait_handle);

wait_reader read_lock, read_join, read_rwlock, read_handle, read_semaphore, read_event, read_condition, read_collection,
    read_cancellation, read_task, read_process, read_finalizer, read_exit, read_sleep;

/* These are no readers of frames. The first links the threads that enter a monitor of the runtime. */
bool is_thread_object(struct target *target, uint64_t object);
void add_monitor_waits(struct wait_builder *builder);
struct wait_node *find_native_lock(struct wait_builder *builder, struct thread *thread);
struct wait_node *find_runtime_wait(struct wait_builder *builder, struct thread *thread);
/* It sleeps in the runtime for a moment, as for a thread to start or after a collection, and is likely to wake soon. */
bool waits_for_runtime_chore(struct wait_builder *builder, struct thread *thread);
struct wait_node *find_output_wait(struct wait_builder *builder, struct thread *thread);
struct wait_node *semaphore_node(struct wait_builder *builder, uint64_t semaphore);
/* Whether the source that a CancellationToken's callback is registered with will cancel itself. */
bool callback_has_timer(struct clr *clr, uint64_t callback_node);

/* Adds the pending tasks, once. False when the graph is to have none, or the heap cannot be searched. */
bool add_tasks(struct wait_builder *builder);
/* Once all threads have their waits: links the tasks that run to their threads, and those that are ready to their
 * queues. */
void add_runners(struct wait_builder *builder, const node_list *running);
void add_queues(struct wait_builder *builder, const node_list *ready);
/* These give NULL when the object is 0, or no longer has a wait. */
struct wait_node *process_node(struct wait_builder *builder, uint64_t process);
struct wait_node *callback_node(struct wait_builder *builder, uint64_t registrations);
/* Readers behind a waiting writer wait only as long as it does. Call this when all threads have their waits. */
void settle_rwlocks(struct wait_builder *builder);
void add_semaphore_holders(struct wait_builder *builder);
void add_names(struct wait_builder *builder);
/* Names the native locks that are variables of a library. */
void add_symbols(struct wait_builder *builder);
void wait_graph_solve(struct wait_graph *graph);
