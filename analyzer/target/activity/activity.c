#include "target/activity/activity.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "clr/types/names.h"
#include "target/callee.h"
#include "target/stacks.h"
#include "target/waits/describe.h"

enum {
    MOST_METHODS_NAMED = 6,
};

const char *thread_state_name(enum thread_state state)
{
    return state == STATE_RUNNING ? "running" : state == STATE_WAITING ? "waiting" : "idle";
}

static bool has_work_item(struct target *target, struct thread *thread)
{
    vector_each (frame, &thread_stack(target, thread)->frames) {
        const struct callee *callee = method_callee(target, frame->method);
        if (frame_origin(target, frame) > ORIGIN_CORE_LIBRARY || starts_with(callee->name, "Dispatch") ||
            starts_with(callee->name, "Execute"))
            return true;
    }
    return false;
}

/* A thread that has nothing to do waits for work, and never for what someone else holds or does. */
static bool waits_for_another(const struct wait_node *awaited)
{
    return awaited->kind == WAIT_TASK || (awaited->kind == WAIT_NATIVE && awaited->unknown) ||
           (awaited->needs && awaited->kind != WAIT_SEMAPHORE);
}

enum thread_state thread_state(struct target *target, struct thread *thread)
{
    const struct wait_node *node = thread_node(target_waits(target), thread);
    if (!node->needs)
        return node->running ? STATE_RUNNING : STATE_IDLE;
    bool has_work;
    switch (thread_role(target, thread)) {
    case ROLE_APPLICATION:
    case ROLE_MAIN:
        has_work = true;
        break;
    case ROLE_POOL_WORKER:
        has_work = has_work_item(target, thread);
        break;
    case ROLE_FINALIZER:
        has_work = thread_frame_of(target, thread, ORIGIN_CORE_LIBRARY);
        break;
    default:
        has_work = !target->runtime_image || node->waiters || thread_frame_of(target, thread, ORIGIN_APPLICATION);
    }
    return has_work || waits_for_another(node_need(node)) ? STATE_WAITING : STATE_IDLE;
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text ? text : "", text ? strlen(text) : 0, seed) | 1;
}

static uint64_t group_key(const struct wait_graph *graph, const struct wait_node *node)
{
    const struct wait_node *awaited = node_awaited(node);
    uint64_t key = hash_text(thread_function(graph->target, node->thread), node->timed);
    if (!awaited)
        return key;
    /* Threads behind one lock belong together, and so do those that each await a task of one method. */
    bool is_own = wait_kind_is_lock(awaited->kind) && awaited->needs;
    return hash_text(node_label(graph, awaited), key + (is_own ? awaited->index : 0) * WAIT_KIND_COUNT + awaited->kind);
}

static bool is_own_frame(struct target *target, const struct frame *frame)
{
    return frame_origin(target, frame) == ORIGIN_APPLICATION &&
           !is_test_harness(clr_method_module(target->clr, frame->method));
}

static unsigned rank(struct target *target, const struct wait_node *node)
{
    const struct frame *frame = thread_telling_frame(target, node->thread);
    if (!frame || !is_own_frame(target, frame))
        return node->waiters ? 3 : thread_role(target, node->thread) == ROLE_MAIN ? 4 : 5;
    return node->running ? 0 : node_need(node)->kind == WAIT_SLEEP && !node->timed ? 2 : 1;
}

static int compare_groups(const void *left, const void *right, void *target)
{
    const struct busy_group *one = left, *other = right;
    int order = compare_u64(rank(target, one->first), rank(target, other->first));
    order = order ? order : compare_u64(other->count, one->count);
    return order ? order : compare_u64(one->first->index, other->first->index);
}

static void group_busy_threads(struct activity *activity, struct target *target)
{
    struct map places = {0};
    for (size_t i = 0; i < target->os_thread_count; i++) {
        const struct wait_node *node = activity->graph->nodes.items[i];
        if (thread_state(target, node->thread) == STATE_IDLE ||
            (thread_role(target, node->thread) == ROLE_RUNTIME && !node->waiters))
            continue;
        uint64_t key = group_key(activity->graph, node), place = map_get_address(&places, key);
        if (place && activity->threads.items) {
            activity->threads.items[place - 1].count++;
        } else {
            vector_push(&activity->threads, (struct busy_group){node, 1});
            map_put_address(&places, key, activity->threads.count);
        }
    }
    map_free(&places);
    if (activity->threads.count > 1)
        qsort_r(activity->threads.items, activity->threads.count, sizeof *activity->threads.items, compare_groups,
                target);
}

struct method_list {
    const char *names[MOST_METHODS_NAMED];
    size_t count;
};

static void add_method(struct method_list *list, const char *name)
{
    for (size_t i = 0; name && i < list->count; i++)
        if (strcmp(list->names[i], name) == 0)
            return;
    if (name && list->count < MOST_METHODS_NAMED)
        list->names[list->count++] = name;
}

static bool is_entry_point(const char *name)
{
    return ends_with(name, ".Main");
}

/* Main waits like this when the program is a service that has nothing to do. */
static bool only_awaits_the_end(const struct wait_graph *graph, const struct wait_node *node)
{
    for (unsigned depth = 0; (node = node_awaited(node)) && depth < MOST_METHODS_NAMED * 2; depth++) {
        const struct async_frame *frame = node_async_frame(graph, node);
        if (frame && strstr(frame->name, "WaitForShutdown"))
            return true;
        if (!node->needs)
            return !node->unknown && (node->kind == WAIT_SLEEP || node->kind == WAIT_DELAY);
        if (!frame || (frame->origin == ORIGIN_APPLICATION && !is_entry_point(frame->name)))
            break;
    }
    return false;
}

/* The innermost method tells what hangs, and the outermost tells two tests apart that hang in one helper. */
static void add_thread_methods(struct activity *activity, const struct wait_node *node, struct method_list *list)
{
    struct target *target = activity->graph->target;
    const char *innermost = NULL, *outermost = NULL;
    vector_each (frame, &thread_stack(target, node->thread)->frames) {
        if (!is_own_frame(target, frame))
            continue;
        const char *name = source_method_name(target, frame->method);
        innermost = innermost ? innermost : name;
        outermost = is_entry_point(name) ? outermost : name;
    }
    if (innermost && is_entry_point(innermost) && thread_role(target, node->thread) == ROLE_MAIN &&
        only_awaits_the_end(activity->graph, node)) {
        activity->parked_in = innermost;
        return;
    }
    add_method(list, innermost);
    add_method(list, outermost);
}

static void add_async_methods(const struct async_group *group, struct method_list *list)
{
    const char *innermost = NULL, *outermost = NULL;
    vector_each (frame, &group->frames) {
        if ((*frame)->origin != ORIGIN_APPLICATION || is_test_harness((*frame)->module) ||
            is_entry_point((*frame)->name))
            continue;
        innermost = innermost ? innermost : (*frame)->name;
        outermost = (*frame)->name;
    }
    add_method(list, innermost);
    add_method(list, outermost);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void name_methods(struct activity *activity, struct target *target)
{
    struct method_list list = {0};
    vector_each (group, &activity->threads)
        add_thread_methods(activity, group->first, &list);
    vector_each (group, &activity->async.groups)
        add_async_methods(group, &list);
    /* A program that is all framework, or has no managed code, is told by the functions that it has. */
    if (!list.count && !activity->parked_in)
        vector_each (group, &activity->threads)
            add_method(&list, thread_function(target, group->first->thread));
    sort_items(list.names, list.count, sizeof *list.names, compare_names);
    struct text text = {0};
    for (size_t i = 0; i < list.count; i++)
        text_format(&text, "%s%s", i ? " | " : "", list.names[i]);
    activity->methods = list.count ? text_finish(&text, &target->arena) : NULL;
}

static bool is_still(const struct activity *activity)
{
    size_t count = 0;
    vector_each (group, &activity->threads) {
        const struct wait_node *end = node_end(group->first);
        if (group->first->moving || group->first->timed || end->timed || end->kind == WAIT_IO ||
            end->kind == WAIT_PROCESS || end->kind == WAIT_NATIVE)
            return false;
        count += group->count;
    }
    return count > 1 && !activity->requests.count;
}

const struct activity *target_activity(struct target *target)
{
    if (target->activity)
        return target->activity;
    struct activity *activity = target->activity = allocate(1, sizeof *activity);
    activity->graph = target_waits(target);
    activity->async = async_stacks_read(activity->graph);
    activity->requests = http_requests(activity->graph);
    group_busy_threads(activity, target);
    name_methods(activity, target);
    activity->is_still = is_still(activity);
    return activity;
}

void target_activity_free(struct activity *activity)
{
    if (!activity)
        return;
    vector_free(&activity->threads);
    vector_free(&activity->requests);
    async_stacks_free(&activity->async);
    free(activity);
}
