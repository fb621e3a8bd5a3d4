/* What each pending task awaits, and which task a blocked thread waits for. */
#include "base/budgets.h"
#include "heap/gc_heap.h"
#include "target/async/http.h"
#include "target/waits/builder.h"

#define TASKS "System.Threading.Tasks."

struct task_search {
    struct wait_builder *builder;
    struct map owner_of; /* from a waiter's entry to its semaphore or channel */
};

static void add_semaphore_waiters(struct task_search *search, uint64_t semaphore)
{
    struct clr *clr = search->builder->clr;
    for (uint64_t entry = field_bits(clr, semaphore, "m_asyncHead"); entry && !map_has(&search->owner_of, entry);
         entry = field_bits(clr, entry, "Next"))
        map_put_address(&search->owner_of, entry, semaphore);
}

/* Each kind of channel lists its waiters in its own way, so follow all that belongs to the channel but its items. */
static void add_channel_waiters(struct task_search *search, uint64_t channel)
{
    struct target *target = search->builder->target;
    address_list parts = {0};
    uint64_t items = field_bits(target->clr, channel, "_items");
    vector_push(&parts, channel);
    while (parts.count) {
        struct typed_object part;
        if (!typed_object_read(target->heap, parts.items[--parts.count], &part))
            continue;
        for (struct reference_walk walk = {0}; reference_walk_next(target->dump, &part, &walk);) {
            const char *type = object_definition_name(target, walk.value);
            bool is_deque =
                strcmp(object_definition_name(target, part.address), "System.Collections.Generic.Deque`1") == 0;
            bool belongs =
                is_deque || strstr(type, "AsyncOperation") || strcmp(type, "System.Collections.Generic.Deque`1") == 0;
            if (belongs && walk.value != items && !map_has(&search->owner_of, walk.value)) {
                map_put_address(&search->owner_of, walk.value, channel);
                vector_push(&parts, walk.value);
            }
        }
    }
    vector_free(&parts);
}

static bool owns_waiters(void *target, uint64_t method_table)
{
    const char *type = type_definition_name(target, method_table);
    return strcmp(type, "System.Threading.SemaphoreSlim") == 0 ||
           (starts_with(type, "System.Threading.Channels.") && ends_with(type, "Channel`1"));
}

static struct wait_node *task_node(struct wait_builder *builder, const struct task *task)
{
    struct wait_node *node = wait_node_at(builder, WAIT_TASK, task->address, NULL);
    node->task = node->task ? node->task : task;
    return node;
}

static struct wait_node *channel_node(struct task_search *search, uint64_t operation)
{
    struct wait_builder *builder = search->builder;
    uint64_t channel = map_get_address(&search->owner_of, operation);
    if (!channel)
        return wait_node_unknown(builder, WAIT_CHANNEL);
    struct clr *clr = builder->clr;
    bool writes = object_field(clr, operation, "<Item>k__BackingField").address ||
                  strstr(object_definition_name(builder->target, operation), "Write");
    struct wait_node *node = wait_node_at(builder, WAIT_CHANNEL, channel + writes, NULL);
    node->address = channel;
    node->type = object_method_table(clr, channel);
    node->part = writes ? "room in" : "an item of";
    return node;
}

/* The node for what a ValueTask stands for. */
static struct wait_node *source_node(struct task_search *search, uint64_t source)
{
    static const struct {
        const char *part_of_type;
        enum wait_kind kind;
        const char *detail;
    } SOURCES[] = {
        {"Socket", WAIT_IO, "a socket"},
        {"System.IO.Pipelines.", WAIT_IO, "a pipeline"},
        {"System.IO.", WAIT_IO, "a file or pipe"},
        {"System.Net.", WAIT_IO, "the network"},
        {"Microsoft.Win32.SafeHandles.SafeFileHandle", WAIT_IO, "a file or pipe"},
        {"PeriodicTimer", WAIT_DELAY, "the next tick of a PeriodicTimer"},
    };
    struct wait_builder *builder = search->builder;
    const char *type = object_definition_name(builder->target, source);
    /* An async iterator is the source of its own ValueTasks. Its builder has its task. */
    struct value iterator = object_field(builder->clr, source, "<>t__builder");
    if (iterator.address)
        return wait_node_at(builder, WAIT_TASK, first_reference(builder->target->heap, iterator), NULL);
    if (starts_with(type, "System.Threading.Channels."))
        return channel_node(search, source);
    if (object_field(builder->clr, source, "StateMachine").address) {
        struct task pooled = task_read(builder->clr, source);
        return task_node(builder, arena_copy(&builder->graph->arena, &pooled, 1, sizeof pooled));
    }
    for (size_t i = 0; i < COUNT_OF(SOURCES); i++) {
        if (strstr(type, SOURCES[i].part_of_type)) {
            struct wait_node *node = wait_node_at(builder, SOURCES[i].kind, source, NULL);
            node->detail = SOURCES[i].detail;
            node->timed = SOURCES[i].kind == WAIT_DELAY;
            return node;
        }
    }
    return wait_node_at(builder, WAIT_SOURCE, source, NULL);
}

static void add_awaited(struct task_search *search, struct wait_node *node)
{
    struct wait_builder *builder = search->builder;
    const struct task *task = node->task;
    if (task_runs(builder->clr, task)) {
        vector_push(&builder->running, node);
        return;
    }
    uint64_t awaited = task_awaited(builder->target->heap, task);
    struct task other = task_read(builder->clr, awaited);
    if (!awaited || other.completed)
        vector_push(&builder->ready, node);
    else
        wait_link(builder, node,
                  other.is_task ? wait_node_at(builder, WAIT_TASK, awaited, NULL) : source_node(search, awaited));
}

static void add_delay(struct wait_builder *builder, struct wait_node *node)
{
    uint64_t timer = field_bits(builder->clr, node->address, "_timer");
    uint32_t due = (uint32_t)field_bits(builder->clr, timer, "_dueTime");
    node->kind = WAIT_DELAY;
    node->timed = timer;
    bool has_fired = due == UINT32_MAX;
    node->brief = timer && (has_fired || due < LONG_WAIT_MILLISECONDS);
    node->detail = !timer      ? "an endless Task.Delay"
                   : has_fired ? "a Task.Delay that has ended, and needs a worker to say so"
                               : arena_format(&builder->graph->arena, "a Task.Delay of %" PRIu32 " ms", due);
}

/* A task that is no async method. */
static void add_promise(struct task_search *search, struct wait_node *node)
{
    struct wait_builder *builder = search->builder;
    struct clr *clr = builder->clr;
    const char *type = type_definition_name(builder->target, node->type);
    uint64_t semaphore = map_get_address(&search->owner_of, node->address);
    if (semaphore) {
        wait_link(builder, node, semaphore_node(builder, semaphore));
    } else if (starts_with(type, TASKS "Task+DelayPromise")) {
        add_delay(builder, node);
    } else if (strstr(type, "WhenAny") || strstr(type, "CompleteOnInvokePromise") || strstr(type, "WhenAll")) {
        node->kind = WAIT_TASKS;
        node->needs_any = !strstr(type, "WhenAll");
        node->unknown = !node->needs;
    } else if (starts_with(type, TASKS "Task+CancellationPromise")) {
        uint64_t callback =
            value_or_zero(clr, value_field(clr, object_field(clr, node->address, "_registration"), "_node"));
        node->timed = field_bits(clr, node->address, "_timer") || callback_has_timer(clr, callback);
        node->unknown = !node->needs;
    } else if (strstr(type, "ValueTaskSourceAsTask")) {
        wait_link(builder, node, source_node(search, field_bits(clr, node->address, "_source")));
    } else if (!node->needs && task_runs(clr, node->task)) {
        vector_push(&builder->running, node);
    } else if (!node->needs && task_is_scheduled(clr, node->task)) {
        vector_push(&builder->ready, node);
    } else if (!node->needs) {
        /* A promise of the library whose task has just completed, unlike that of a TaskCompletionSource. */
        node->unknown =
            strstr(type, "Promise") || strstr(type, "TaskNode") || field_bits(clr, node->address, "m_action");
    }
}

/* Some async methods of the libraries stand for a wait of their own. NULL for any other. */
static struct wait_node *wait_of_step(struct wait_builder *builder, const struct task *task,
                                      const struct async_step *step)
{
    struct target *target = builder->target;
    const char *name = step->frame->name;
    struct http_call call;
    if (step->frame->origin == ORIGIN_APPLICATION)
        return NULL;
    if (starts_with(name, "System.Diagnostics.Process.WaitForExitAsync"))
        return process_node(builder, step_variable(target, step, NULL, "_haveProcessId"));
    /* Runtime async keeps a variable only while it is needed, so the request may be in any method of the chain. */
    if (!starts_with(name, task->is_runtime_async ? "System.Net.Http." : "System.Net.Http.HttpClient.") ||
        !http_call_read(target, step, &call))
        return NULL;
    struct wait_node *node = wait_node_add(builder, WAIT_HTTP, call.request);
    node->name = call.host;
    node->detail = arena_format(&builder->graph->arena, "the response to %s %s%s", call.method, call.host, call.path);
    node->timed = call.has_timeout;
    return node;
}

/* Puts that wait between the task and what the task needs. */
static void recognise_method(struct wait_builder *builder, struct wait_node *node, const async_steps *steps)
{
    struct wait_node *wait = NULL;
    for (size_t i = steps->count; node->needs && !wait && i-- > 0;)
        wait = wait_of_step(builder, node->task, &steps->items[i]);
    if (!wait)
        return;
    each_need (edge, node)
        edge->from = wait;
    wait->needs = node->needs;
    wait->need_count = node->need_count;
    node->needs = NULL;
    node->need_count = 0;
    wait_link(builder, node, wait);
}

static void add_async_method(struct task_search *search, struct wait_node *node)
{
    struct wait_builder *builder = search->builder;
    async_steps steps = {0};
    task_steps(builder->target, node->task, &steps);
    /* The wait for a cancellation callback polls, so it is always running or about to. */
    if (steps.count && strstr(steps.items[0].frame->name, "Registrations.WaitForCallbackToCompleteAsync"))
        wait_link(builder, node,
                  callback_node(builder, step_variable(builder->target, steps.items, NULL, "ExecutingCallbackId")));
    if (!node->needs)
        add_awaited(search, node);
    recognise_method(builder, node, &steps);
    vector_free(&steps);
}

static void link_continuations(struct wait_builder *builder)
{
    const struct task_graph *tasks = &builder->graph->tasks;
    vector_each (task, &tasks->tasks) {
        if (!task->is_task || task->completed || (!task->continuation_count && !task_is_async_method(task)))
            continue;
        struct wait_node *node = task_node(builder, task);
        for (size_t i = 0; i < task->continuation_count; i++) {
            const struct task *next = &tasks->tasks.items[tasks->continuations.items[task->first_continuation + i]];
            if (!next->completed)
                wait_link(builder, task_node(builder, next), node);
        }
    }
}

static void link_children(struct wait_builder *builder)
{
    vector_each (task, &builder->graph->tasks.tasks) {
        struct wait_node *parent = wait_node_find(builder, WAIT_TASK, task_waiting_parent(builder->clr, task));
        if (parent)
            wait_link(builder, parent, task_node(builder, task));
    }
}

bool add_tasks(struct wait_builder *builder)
{
    struct wait_graph *graph = builder->graph;
    const struct gc_heap *shape = heap_shape(builder->target->heap);
    if (builder->tasks_tried)
        return graph->has_tasks;
    builder->tasks_tried = true;
    if (!builder->wants_tasks || !shape->saved || shape->moving_objects) {
        graph->problem = !builder->wants_tasks ? NULL
                         : shape->saved        ? "a GC is moving objects"
                                               : "the dump has no heap";
        return false;
    }
    struct heap_scan *scan = heap_scan_create(builder->target->heap, (struct heap_progress){0});
    graph->tasks = task_graph_read(scan, &(struct task_query){.wants_too = owns_waiters, .context = builder->target});
    vector_each (piece, &scan->pieces)
        if (piece->break_count)
            graph->problem = "part of the heap cannot be read";
    heap_scan_free(scan);
    struct task_search search = {.builder = builder};
    vector_each (owner, &graph->tasks.others) {
        if (object_field(builder->clr, *owner, "m_asyncHead").address)
            add_semaphore_waiters(&search, *owner);
        else
            add_channel_waiters(&search, *owner);
    }
    size_t first = graph->nodes.count;
    link_continuations(builder);
    link_children(builder);
    /* Following an awaiter can add nodes, which this loop then reaches too. */
    for (size_t i = first; i < graph->nodes.count; i++) {
        struct wait_node *node = graph->nodes.items[i];
        if (node->kind != WAIT_TASK)
            continue;
        if (!node->task) {
            node->unknown = true;
        } else if (task_is_async_method(node->task)) {
            add_async_method(&search, node);
        } else if (node->task->is_task) {
            add_promise(&search, node);
        }
    }
    map_free(&search.owner_of);
    return graph->has_tasks = true;
}

/* The thread sleeps on an event, which is a continuation of each task that it waits for. */
struct wait_node *read_task(struct blocked_call *call)
{
    uint64_t event = call_object(call, TASKS "Task+SetOn", call_sleeps_on_event);
    struct wait_node *node = event && add_tasks(call->builder) ? wait_node_find(call->builder, WAIT_TASK, event) : NULL;
    if (!node || node->need_count == 1)
        return node ? node->needs->to : NULL;
    node->kind = WAIT_TASKS;
    return node;
}
