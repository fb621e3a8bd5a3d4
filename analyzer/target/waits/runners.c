/* Which thread runs each task that has started, and which queue holds each task that is ready to run. */
#include "base/budgets.h"
#include "clr/types/type_lookup.h"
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

/* A context is served by the threads on which it is current, and by any that runs its code. */
static struct wait_node *context_node(struct wait_builder *builder, uint64_t context)
{
    bool is_new;
    struct wait_node *node = wait_node_at(builder, WAIT_CONTEXT, context, &is_new);
    const char *type = object_definition_name(builder->target, context);
    node->needs_any = true;
    node->part = "its turn in";
    for (size_t i = 0; is_new && i < builder->target->os_thread_count; i++) {
        struct thread *thread = &builder->target->threads.items[i];
        if (context_of(builder->clr, thread) == context || runs_method_of(builder->target, thread, type))
            wait_link(builder, node, thread_node(builder->graph, thread));
    }
    return node;
}

/* Each context has a queue of its own design, so this searches all that it refers to, up to the tasks. */
static void search_context(struct wait_builder *builder, uint64_t context, const struct map *ready, struct map *seen)
{
    struct target *target = builder->target;
    address_list found = {0};
    vector_push(&found, context);
    for (size_t next = 0, level_end = 1, depth = 0; next < found.count && depth < MAX_QUEUE_DEPTH; next++) {
        struct typed_object object;
        struct wait_node *task = map_get(ready, found.items[next]);
        if (task && !task->needs)
            wait_link(builder, task, context_node(builder, context));
        if (!task && !object_field(target->clr, found.items[next], "m_stateFlags").address &&
            strcmp(object_definition_name(target, found.items[next]), "System.Threading.Thread") != 0 &&
            typed_object_read(target->heap, found.items[next], &object))
            for (struct reference_walk walk = {0};
                 seen->count < MAX_QUEUE_SEARCH && reference_walk_next(target->dump, &object, &walk);)
                if (map_add(seen, walk.value))
                    vector_push(&found, walk.value);
        if (next + 1 == level_end) {
            level_end = found.count;
            depth++;
        }
    }
    vector_free(&found);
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

static void link_scheduled(struct wait_builder *builder, const struct task *task, const struct map *ready)
{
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
        wait_link(builder, node, context ? context_node(builder, context) : scheduler_node(builder, scheduler));
}

void add_queues(struct wait_builder *builder, const node_list *ready)
{
    if (!ready->count)
        return;
    struct map by_address = {0}, seen = {0};
    vector_each (node, ready)
        map_put(&by_address, (*node)->address, *node);
    work_list work = thread_pool_work(builder->target);
    vector_each (item, &work) {
        struct wait_node *node = map_get(&by_address, task_behind(builder->clr, item->address));
        if (node && !node->needs)
            wait_link(builder, node, wait_node_at(builder, WAIT_POOL, 0, NULL));
    }
    vector_free(&work);
    vector_each (task, &builder->graph->tasks.tasks)
        if (task->is_task && !task_is_async_method(task))
            link_scheduled(builder, task, &by_address);
    vector_each (thread, &builder->target->threads) {
        uint64_t context = context_of(builder->clr, thread);
        if (map_add(&seen, context))
            search_context(builder, context, &by_address, &seen);
    }
    vector_each (node, ready)
        (*node)->unknown = !(*node)->needs;
    map_free(&by_address);
    map_free(&seen);
}
