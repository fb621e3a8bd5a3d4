/* Builds the graph: first what each thread waits for, then the tasks, then the holders that must be inferred. */
#include "base/budgets.h"
#include "clr/types/type_lookup.h"
#include "heap/gc_heap.h"
#include "target/activity/timeout.h"
#include "target/crash.h"
#include "target/waits/builder.h"

struct wait_node *wait_node_add(struct wait_builder *builder, enum wait_kind kind, uint64_t address)
{
    struct wait_graph *graph = builder->graph;
    struct wait_node *node = arena_new(&graph->arena, struct wait_node);
    *node = (struct wait_node){.kind = kind, .address = address, .index = (uint32_t)graph->nodes.count};
    if (address && builder->clr && gc_heap_segment_at(heap_shape(builder->target->heap), address))
        node->type = object_method_table(builder->clr, address);
    vector_push(&graph->nodes, node);
    return node;
}

/* One object can be both locked and awaited, so the kind is part of the key. */
static uint64_t key_of(enum wait_kind kind, uint64_t address)
{
    return address ^ (uint64_t)kind << 56;
}

struct wait_node *wait_node_find(struct wait_builder *builder, enum wait_kind kind, uint64_t address)
{
    return map_get(&builder->node_at, key_of(kind, address));
}

struct wait_node *wait_node_at(struct wait_builder *builder, enum wait_kind kind, uint64_t address, bool *is_new)
{
    struct wait_node *node = wait_node_find(builder, kind, address);
    if (is_new)
        *is_new = !node;
    if (!node) {
        node = wait_node_add(builder, kind, address);
        map_put(&builder->node_at, key_of(kind, address), node);
    }
    return node;
}

struct wait_node *wait_node_unknown(struct wait_builder *builder, enum wait_kind kind)
{
    struct wait_node *node = wait_node_add(builder, kind, 0);
    node->unknown = true;
    return node;
}

void wait_link(struct wait_builder *builder, struct wait_node *from, struct wait_node *to)
{
    if (!to)
        return;
    struct wait_edge *edge = arena_new(&builder->graph->arena, struct wait_edge);
    *edge = (struct wait_edge){from, to, from->needs, to->waiters};
    from->needs = to->waiters = edge;
    from->need_count++;
    to->waiter_count++;
}

struct wait_node *wait_lock_node(struct wait_builder *builder, enum wait_kind kind, uint64_t address,
                                 struct thread *owner, bool abandoned)
{
    bool is_new;
    struct wait_node *node = wait_node_at(builder, kind, address, &is_new);
    if (is_new) {
        node->abandoned = abandoned;
        node->unknown = !owner && !abandoned;
        wait_link(builder, node, owner ? thread_node(builder->graph, owner) : NULL);
    }
    return node;
}

static struct wait_node *kernel_wait(struct wait_builder *builder, struct thread *thread)
{
    struct kernel_wait wait = thread_kernel_wait(builder->target, thread);
    struct wait_node *child = wait.purpose == PURPOSE_IO && builder->clr ? find_output_wait(builder, thread) : NULL;
    if (child)
        return child;
    enum wait_kind kind = wait.purpose == PURPOSE_IO      ? WAIT_IO
                          : wait.purpose == PURPOSE_SLEEP ? WAIT_SLEEP
                                                          : WAIT_NATIVE;
    struct wait_node *node = wait_node_add(builder, kind, 0);
    node->detail = wait.description;
    node->unknown =
        thread_blocking(builder->target, thread) == BLOCKING_ON_MUTEX || waits_for_runtime_chore(builder, thread);
    return node;
}

static void add_thread_wait(struct wait_builder *builder, struct wait_node *node)
{
    struct target *target = builder->target;
    struct thread *thread = node->thread;
    struct kernel_wait wait = thread_kernel_wait(target, thread);
    const struct stack *stack = thread_stack(target, thread);
    struct blocked_call call = {.builder = builder, .clr = builder->clr, .thread = thread, .stack = stack};
    node->timed = wait.timed;
    call.may_sleep = thread->managed && !thread->managed->cooperative && wait.blocked != BLOCKED_NO &&
                     thread_blocking(target, thread) != BLOCKING_ON_MUTEX;
    if (!node->needs) {
        struct wait_node *awaited = find_native_lock(builder, thread);
        /* This comes first, because a wait that has ended leaves its frames while the thread is stopped for a GC. */
        if (!awaited && wait.blocked == BLOCKED_YES)
            awaited = find_runtime_wait(builder, thread);
        if (!awaited && builder->clr && stack->frames.count && thread->managed)
            awaited = read_call(&call, vector_last(&stack->frames) + 1);
        if (!awaited && wait.blocked == BLOCKED_YES)
            awaited = kernel_wait(builder, thread);
        wait_link(builder, node, awaited);
        /* Where the dump does not tell, only the overloads that can have no timeout count as endless. */
        node->guessed = wait.blocked == BLOCKED_UNKNOWN && awaited && call.frame && !call.polls &&
                        awaited->kind != WAIT_MONITOR && !call_is_endless(&call);
    }
    node->running = !node->needs;
    node->timed = !call.polls && !node->running && (node->timed || node->guessed);
    node->brief = node->timed && thread_timeout(target, thread, builder->earliest_deadline) < LONG_WAIT_MILLISECONDS;
    node->timed |= call_has_timed_token(&call);
    call_free(&call);
}

static bool may_have_tasks(struct clr *clr)
{
    return clr_core_type(clr, "System.Runtime.CompilerServices.AsyncTaskMethodBuilder`1+AsyncStateMachineBox`1") ||
           clr_core_type(clr, "System.Runtime.CompilerServices.AsyncHelpers+RuntimeAsyncTask`1") ||
           clr_core_type(clr, "System.Threading.Tasks.TaskExceptionHolder");
}

static void free_builder(struct wait_builder *builder)
{
    vector_free(&builder->monitors);
    vector_free(&builder->semaphores);
    vector_free(&builder->running);
    vector_free(&builder->ready);
    map_free(&builder->monitor_at);
    map_free(&builder->node_at);
    map_free(&builder->joined_at);
    map_free(&builder->kind_of_method);
    map_free(&builder->condition_waited);
}

static struct wait_graph *build(struct target *target, bool wants_tasks)
{
    struct wait_graph *graph = allocate(1, sizeof *graph);
    struct wait_builder builder = {.graph = graph, .target = target, .clr = target->clr, .wants_tasks = wants_tasks};
    graph->target = target;
    builder.earliest_deadline = earliest_deadline(target);
    for (size_t i = 0; i < target->os_thread_count && !builder.some_thread_runs; i++)
        builder.some_thread_runs = thread_kernel_wait(target, &target->threads.items[i]).blocked == BLOCKED_NO;
    vector_each (thread, &target->threads)
        wait_node_add(&builder, WAIT_THREAD, 0)->thread = thread;
    if (target->clr)
        add_monitor_waits(&builder);
    for (size_t i = 0; i < target->os_thread_count; i++)
        add_thread_wait(&builder, graph->nodes.items[i]);
    if (target->clr) {
        if (may_have_tasks(target->clr) || !heap_shape(target->heap)->saved)
            add_tasks(&builder);
        else if (!builder.tasks_tried)
            graph->has_tasks = true;
        add_runners(&builder, &builder.running);
        add_queues(&builder, &builder.ready);
        settle_rwlocks(&builder);
        add_semaphore_holders(&builder);
        add_names(&builder);
    }
    add_symbols(&builder);
    wait_graph_solve(graph);
    free_builder(&builder);
    return graph;
}

const struct wait_graph *target_waits_with_tasks(struct target *target)
{
    if (!target->waits_with_tasks)
        target->waits_with_tasks = build(target, true);
    return target->waits_with_tasks;
}

const struct wait_graph *target_waits(struct target *target)
{
    if (!target_crash(target) || target_timeout(target))
        return target_waits_with_tasks(target);
    if (!target->waits)
        target->waits = build(target, false);
    return target->waits;
}

void wait_graph_free(struct wait_graph *graph)
{
    if (!graph)
        return;
    task_graph_free(&graph->tasks);
    vector_free(&graph->nodes);
    arena_free(&graph->arena);
    free(graph);
}
