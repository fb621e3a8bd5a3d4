#include "target/async/stacks.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/budgets.h"

struct entry {
    const struct wait_node *caller; /* the nearest async method that awaits the node */
    uint64_t shape;                 /* a hash of its frames and those of its callers; 0 until it is known */
    bool caller_known, is_caller, on_path;
};

struct reader {
    const struct wait_graph *graph;
    struct entry *entries;
    struct async_stacks stacks;
    struct map group_by_shape; /* counted from 1 */
    async_steps steps;
    VECTOR(const struct wait_node *) path;
};

/* An async iterator that has yielded an item awaits nothing. It goes on when it is asked for the next. */
static bool starts_a_stack(const struct wait_node *node)
{
    return node_is_async(node) && node->task->state >= -1;
}

static bool passes_on(const struct wait_node *node)
{
    return (node->kind == WAIT_TASK && !node_is_async(node)) || node->kind == WAIT_TASKS;
}

static const struct wait_node *next_waiter(const struct wait_node *node)
{
    const struct wait_node *next = NULL;
    each_waiter (edge, node)
        if (node_is_async(edge->from) || (passes_on(edge->from) && !(next && node_is_async(next))))
            next = edge->from;
    return next;
}

/* Every node on the way is given the answer too, so that a long chain is followed once. */
static const struct wait_node *caller_of(struct reader *reader, const struct wait_node *start)
{
    const struct wait_node *node = start;
    reader->path.count = 0;
    while (node && !reader->entries[node->index].caller_known && (node == start || !node_is_async(node))) {
        reader->entries[node->index].caller_known = true;
        vector_push(&reader->path, node);
        node = next_waiter(node);
    }
    const struct wait_node *caller =
        !node || (node_is_async(node) && reader->path.count) ? node : reader->entries[node->index].caller;
    vector_each (passed, &reader->path)
        reader->entries[(*passed)->index].caller = caller;
    return caller;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    return XXH3_64bits_withSeed(&value, sizeof value, hash) | 1;
}

static uint64_t shape_of(struct reader *reader, const struct wait_node *start)
{
    const struct wait_node *node = start;
    reader->path.count = 0;
    for (; node && !reader->entries[node->index].shape && !reader->entries[node->index].on_path;
         node = reader->entries[node->index].caller) {
        reader->entries[node->index].on_path = true;
        vector_push(&reader->path, node);
    }
    uint64_t shape = node ? reader->entries[node->index].shape : 0;
    for (size_t i = reader->path.count; i-- > 0;) {
        reader->steps.count = 0;
        task_steps(reader->graph->target, reader->path.items[i]->task, &reader->steps);
        shape = mix(shape, reader->steps.count);
        vector_each (step, &reader->steps)
            shape = mix(shape, (uintptr_t)step->frame);
        reader->entries[reader->path.items[i]->index].shape = shape;
    }
    return shape;
}

static void list_frames(struct reader *reader, struct async_group *group)
{
    struct map seen = {0};
    for (const struct wait_node *node = group->first; node && !group->problem;
         node = reader->entries[node->index].caller) {
        reader->steps.count = 0;
        if (!map_add(&seen, node->index + 1U))
            group->problem = "its tasks await each other in a cycle";
        else if (group->frames.count >= MAX_ASYNC_FRAMES)
            group->problem = "it has more frames than are listed";
        else if (!task_steps(reader->graph->target, node->task, &reader->steps))
            group->problem = "its chain of continuations is damaged or too long";
        vector_each (step, &reader->steps) {
            vector_push(&group->frames, step->frame);
            group->has_application_code |=
                step->frame->origin == ORIGIN_APPLICATION && !is_test_harness(step->frame->module);
        }
    }
    map_free(&seen);
}

/* What is awaited counts by its kind and name, so that each of a thousand requests can have a task of its own. */
static uint64_t awaited_shape(const struct wait_node *awaited)
{
    if (!awaited)
        return 0;
    const char *name = awaited->name ? awaited->name : "";
    return XXH3_64bits_withSeed(name, strlen(name), mix(awaited->kind, awaited->type));
}

static void add_stack(struct reader *reader, const struct wait_node *first)
{
    const struct wait_node *awaited = node_awaited(first);
    uint64_t shape = mix(shape_of(reader, first), awaited_shape(awaited));
    size_t place = map_get_address(&reader->group_by_shape, shape);
    if (!place) {
        struct async_group group = {.first = first, .awaited = awaited};
        list_frames(reader, &group);
        vector_push(&reader->stacks.groups, group);
        map_put_address(&reader->group_by_shape, shape, place = reader->stacks.groups.count);
    }
    if (reader->stacks.groups.items)
        reader->stacks.groups.items[place - 1].count++;
    for (const struct wait_node *node = first; node && !reader->stacks.group_of[node->index];
         node = reader->entries[node->index].caller)
        reader->stacks.group_of[node->index] = place;
}

static int compare_groups(const void *left, const void *right)
{
    const struct async_group *one = left, *other = right;
    if (one->has_application_code != other->has_application_code)
        return other->has_application_code - one->has_application_code;
    return one->count != other->count ? compare_u64(other->count, one->count)
                                      : compare_u64(one->first->index, other->first->index);
}

static void sort_groups(struct async_stacks *stacks, size_t node_count)
{
    vector_sort(&stacks->groups, compare_groups);
    size_t *new_place = allocate(stacks->groups.count + 1, sizeof *new_place);
    for (size_t i = 0; i < stacks->groups.count; i++)
        new_place[stacks->group_of[stacks->groups.items[i].first->index]] = i + 1;
    for (size_t i = 0; i < node_count; i++)
        stacks->group_of[i] = new_place[stacks->group_of[i]];
    free(new_place);
}

struct async_stacks async_stacks_read(const struct wait_graph *graph)
{
    struct reader reader = {.graph = graph, .entries = allocate(graph->nodes.count, sizeof *reader.entries)};
    reader.stacks.group_of = allocate(graph->nodes.count, sizeof *reader.stacks.group_of);
    vector_each (node, &graph->nodes) {
        const struct wait_node *caller = node_is_async(*node) ? caller_of(&reader, *node) : NULL;
        if (caller)
            reader.entries[caller->index].is_caller = true;
    }
    vector_each (node, &graph->nodes)
        if (starts_a_stack(*node) && !reader.entries[(*node)->index].is_caller)
            add_stack(&reader, *node);
    /* In a cycle every method is a caller. */
    vector_each (node, &graph->nodes)
        if (starts_a_stack(*node) && !reader.stacks.group_of[(*node)->index])
            add_stack(&reader, *node);
    sort_groups(&reader.stacks, graph->nodes.count);
    free(reader.entries);
    map_free(&reader.group_by_shape);
    vector_free(&reader.steps);
    vector_free(&reader.path);
    return reader.stacks;
}

void async_stacks_free(struct async_stacks *stacks)
{
    vector_each (group, &stacks->groups)
        vector_free(&group->frames);
    vector_free(&stacks->groups);
    free(stacks->group_of);
}
