/* Which thread runs each task that has started, and which queue holds each task that is ready to run. */
#include "base/budgets.h"
#include "clr/types/type_lookup.h"
#include "target/activity/roles.h"
#include "target/thread_pool.h"
#include "target/waits/builder.h"

static uint64_t current_task(struct clr *clr, const struct thread *thread)
{
    struct field *field = clr_field_named(clr, clr_core_type(clr, "System.Threading.Tasks.Task"), "t_currentTask");
    return field && thread->managed && thread->os ? value_or_zero(clr, thread_static_value(clr, field, thread->managed))
                                                  : 0;
}

/* Where two threads seem to run one task, either may be the one. */
static void link_runner(struct wait_builder *builder, struct wait_node *task, const struct thread *thread)
{
    struct wait_node *runner = thread_node(builder->graph, thread);
    task->needs_any = true;
    if (!task->needs || task->needs->to != runner)
        wait_link(builder, task, runner);
}

static bool resumes_async_method(const struct callee *callee)
{
    return (strstr(callee->type, "StateMachineBox") && strcmp(callee->name, "MoveNext") == 0) ||
           strcmp(callee->name, "DispatchContinuations") == 0;
}

/* The running task that the frames mention most. With a `machine`, only the task of that state machine counts. */
static struct wait_node *most_mentioned(struct wait_builder *builder, const struct map *running, uint64_t start,
                                        uint64_t end, const char *machine)
{
    address_list words = {0};
    struct map mentions = {0};
    struct wait_node *best = NULL;
    read_stack_words(builder->clr, start, end, &words);
    vector_each (word, &words) {
        struct wait_node *node = map_get(running, *word);
        if (!node || (machine ? !node_is_async(node) : node_is_async(node) || node->needs) ||
            (machine && node->task->state_machine.address &&
             strcmp(type_definition_name(builder->target, node->task->type), machine) != 0))
            continue;
        map_put_address(&mentions, node->address, map_get_address(&mentions, node->address) + 1);
        if (!best || map_get_address(&mentions, node->address) > map_get_address(&mentions, best->address))
            best = node;
    }
    vector_free(&words);
    map_free(&mentions);
    return best;
}

static void find_in_frames(struct wait_builder *builder, const struct map *running, struct thread *thread)
{
    const struct stack *stack = thread_stack(builder->target, thread);
    const struct frame *machine = NULL; /* the last frame of a state machine */
    vector_each (frame, &stack->frames) {
        const struct callee *callee = method_callee(builder->target, frame->kind == FRAME_MANAGED ? frame->method : 0);
        struct wait_node *task = NULL;
        if (resumes_async_method(callee)) {
            task =
                most_mentioned(builder, running, (machine ? machine : stack->frames.items)->sp, frame_end(stack, frame),
                               machine ? method_callee(builder->target, machine->method)->type : "");
        } else if (strcmp(callee->name, "MoveNext") == 0) {
            machine = frame;
        } else if (strcmp(callee->name, "ExecuteWithThreadLocal") == 0) {
            /* This frame keeps the task that was current before, which is the one that the thread runs further out. */
            task = most_mentioned(builder, running, frame->sp, frame_end(stack, frame), NULL);
        }
        if (task)
            link_runner(builder, task, thread);
    }
}

void add_runners(struct wait_builder *builder, const node_list *running)
{
    struct map by_address = {0};
    vector_each (node, running) {
        map_put(&by_address, (*node)->address, *node);
        if ((*node)->task->state_machine.address)
            map_put(&by_address, task_data(builder->clr, (*node)->task), *node);
    }
    for (size_t i = 0; running->count && i < builder->target->os_thread_count; i++) {
        struct thread *thread = &builder->target->threads.items[i];
        struct wait_node *task = map_get(&by_address, current_task(builder->clr, thread));
        if (task)
            link_runner(builder, task, thread);
    }
    for (size_t i = 0; running->count && i < builder->target->os_thread_count; i++)
        find_in_frames(builder, &by_address, &builder->target->threads.items[i]);
    vector_each (node, running)
        (*node)->unknown = !(*node)->needs;
    map_free(&by_address);
}

static uint64_t context_of(struct clr *clr, const struct thread *thread)
{
    return thread->os && thread->managed
               ? field_bits(clr, clr_thread_object(clr, thread->managed), "_synchronizationContext")
               : 0;
}

static bool runs_method_of(struct target *target, struct thread *thread, const char *type)
{
    vector_each (frame, &thread_stack(target, thread)->frames)
        if (*type && starts_with(method_callee(target, frame->method)->type, type))
            return true;
    return false;
}

struct queue_search {
    struct wait_builder *builder;
    struct map ready;  /* nodes, by address */
    struct map seen;   /* objects, to the one through which each was reached */
    struct map linked; /* pairs of a context and a thread or a type */
};

static void add_servers(struct queue_search *search, struct wait_node *context, uint64_t object)
{
    struct target *target = search->builder->target;
    uint64_t key = (uint64_t)(context->index + 1) << 47;
    if (!map_add(&search->linked, key ^ object_method_table(target->clr, object)))
        return;
    for (size_t i = 0; i < target->os_thread_count; i++) {
        struct thread *thread = &target->threads.items[i];
        if ((context_of(target->clr, thread) == object ||
             runs_method_of(target, thread, object_definition_name(target, object))) &&
            map_add(&search->linked, key ^ i))
            wait_link(search->builder, context, thread_node(search->builder->graph, thread));
    }
}

/* A context is served by the threads on which it is current, and by any that runs its code. */
static struct wait_node *context_node(struct queue_search *search, uint64_t context)
{
    struct wait_node *node = wait_node_at(search->builder, WAIT_CONTEXT, context, NULL);
    node->needs_any = true;
    node->part = "its turn in";
    add_servers(search, node, context);
    return node;
}

/* A context can pass its work on to another one or to a dispatcher, whose threads then serve it too. */
static void link_queued(struct queue_search *search, struct wait_node *task, uint64_t context)
{
    struct target *target = search->builder->target;
    struct wait_node *node = context_node(search, context);
    for (uint64_t object = task->address; (object = map_get_address(&search->seen, object)) != 0;) {
        const char *type = object_definition_name(target, object);
        if (*type && !starts_with(type, "System.") && !strchr(type, '<'))
            add_servers(search, node, object);
    }
    wait_link(search->builder, task, node);
}

/* Each context has a queue of its own design, so this searches all that it refers to, up to the tasks. */
static void search_context(struct queue_search *search, uint64_t context)
{
    struct target *target = search->builder->target;
    address_list found = {0};
    vector_push(&found, context);
    for (size_t next = 0, level_end = 1, depth = 0; next < found.count && depth < MAX_QUEUE_DEPTH; next++) {
        struct typed_object object;
        uint64_t address = found.items[next];
        struct wait_node *task = map_get(&search->ready, address);
        if (task && !task->needs)
            link_queued(search, task, context);
        bool leads_on = !object_field(target->clr, address, "m_stateFlags").address &&
                        !is_thread_object(target, address) && typed_object_read(target->heap, address, &object);
        for (struct reference_walk walk = {0};
             leads_on && search->seen.count < MAX_QUEUE_SEARCH && reference_walk_next(target->dump, &object, &walk);) {
            if (!map_has(&search->seen, walk.value)) {
                map_put_address(&search->seen, walk.value, address);
                vector_push(&found, walk.value);
            }
        }
        if (next + 1 == level_end) {
            level_end = found.count;
            depth++;
        }
    }
    vector_free(&found);
}

/*
 * A context may keep its queue in a static or in native code. If nothing at all runs, a method that is ready but in no
 * known queue is probably in the context of the thread that waits for it.
 */
static void guess_context(struct queue_search *search, struct wait_node *task)
{
    const struct wait_node *waiter = task;
    for (unsigned depth = 0; !waiter->thread && waiter->waiters && depth < MAX_ASYNC_FRAMES; depth++)
        waiter = waiter->waiters->from;
    uint64_t context = waiter->thread ? context_of(search->builder->clr, waiter->thread) : 0;
    task->guessed = context;
    if (context)
        wait_link(search->builder, task, context_node(search, context));
}

static bool any_thread_may_run(struct target *target)
{
    for (size_t i = 0; i < target->os_thread_count; i++) {
        struct thread *thread = &target->threads.items[i];
        if (thread_frame_of(target, thread, ORIGIN_CORE_LIBRARY) &&
            (thread_kernel_wait(target, thread).blocked != BLOCKED_YES ||
             thread_blocking(target, thread) == BLOCKING_ON_MUTEX))
            return true;
    }
    return false;
}

/* The threads of a scheduler are known only while they run one of its tasks, so idle ones are missed. */
static struct wait_node *scheduler_node(struct wait_builder *builder, uint64_t scheduler)
{
    struct clr *clr = builder->clr;
    bool is_new;
    struct wait_node *node = wait_node_at(builder, WAIT_SCHEDULER, scheduler, &is_new);
    if (!is_new)
        return node;
    const char *type = object_definition_name(builder->target, scheduler);
    for (size_t i = 0; i < builder->target->os_thread_count; i++) {
        struct thread *thread = &builder->target->threads.items[i];
        if (field_bits(clr, current_task(clr, thread), "m_taskScheduler") == scheduler ||
            runs_method_of(builder->target, thread, type))
            wait_link(builder, node, thread_node(builder->graph, thread));
    }
    uint64_t limit = field_bits(clr, scheduler, "m_maxConcurrencyLevel");
    node->needs_any = true;
    node->part = "its turn in";
    node->guessed = !limit;
    node->unknown = !node->needs || node->need_count < limit;
    return node;
}

static void link_scheduled(struct queue_search *search, const struct task *task)
{
    struct wait_builder *builder = search->builder;
    const struct map *ready = &search->ready;
    struct clr *clr = builder->clr;
    uint64_t scheduler = field_bits(clr, task->address, "m_taskScheduler");
    if (!scheduler || !task_is_scheduled(clr, task) ||
        strstr(object_definition_name(builder->target, scheduler), "ThreadPoolTaskScheduler"))
        return;
    /* To resume an async method, a scheduler is given a task whose state is that method. */
    struct wait_node *node = map_get(ready, task->address);
    node = node ? node : map_get(ready, task_behind(clr, field_bits(clr, task->address, "m_stateObject")));
    uint64_t context = field_bits(clr, scheduler, "m_synchronizationContext");
    if (node && !node->needs)
        wait_link(builder, node, context ? context_node(search, context) : scheduler_node(builder, scheduler));
}

void add_queues(struct wait_builder *builder, const node_list *ready)
{
    if (!ready->count)
        return;
    struct queue_search search = {.builder = builder};
    vector_each (node, ready)
        map_put(&search.ready, (*node)->address, *node);
    work_list work = thread_pool_work(builder->target);
    vector_each (item, &work) {
        struct wait_node *node = map_get(&search.ready, task_behind(builder->clr, item->address));
        if (node && !node->needs)
            wait_link(builder, node, wait_node_at(builder, WAIT_POOL, 0, NULL));
    }
    vector_each (task, &builder->graph->tasks.tasks)
        if (task->is_task && !task_is_async_method(task))
            link_scheduled(&search, task);
    vector_each (thread, &builder->target->threads) {
        uint64_t context = context_of(builder->clr, thread);
        if (map_add(&search.seen, context))
            search_context(&search, context);
    }
    bool is_still = !work.count && !any_thread_may_run(builder->target);
    vector_each (node, ready) {
        if (is_still && !(*node)->needs && node_is_async(*node))
            guess_context(&search, *node);
        (*node)->unknown = !(*node)->needs;
    }
    vector_free(&work);
    map_free(&search.ready);
    map_free(&search.seen);
    map_free(&search.linked);
}
