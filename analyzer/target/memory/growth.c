#include "target/memory/growth.h"

#include "target/stacks.h"

static holder_list find_gains(const struct memory_usage *usage, const struct memory_usage *other)
{
    branch_tree gain = subtract_branches(usage->ownership, &usage->branches, other->ownership, &other->branches);
    holder_list holders = find_holders(usage->ownership, &gain);
    vector_free(&gain);
    return holders;
}

static int compare_holders(const void *left, const void *right)
{
    const struct holder_change *one = left, *other = right;
    return one->change != other->change ? (one->change < other->change) - (one->change > other->change)
                                        : strcmp(one->holder->name, other->holder->name);
}

/* A holder that is reached another way in each dump shows as a gain and a loss, which cancel here. */
static void add_holder(struct growth *growth, const struct holder *holder, int64_t change)
{
    vector_each (known, &growth->holders) {
        if (strcmp(known->holder->name, holder->name) == 0) {
            known->holder = holder->retained > known->holder->retained ? holder : known->holder;
            known->change += change;
            if (!known->change)
                *known = growth->holders.items[--growth->holders.count];
            return;
        }
    }
    vector_push(&growth->holders, (struct holder_change){holder, change});
}

static void compare_holders_of(struct growth *growth)
{
    growth->gains = find_gains(growth->newer, growth->older);
    growth->losses = find_gains(growth->older, growth->newer);
    vector_each (holder, &growth->gains)
        add_holder(growth, holder, (int64_t)holder->retained);
    vector_each (holder, &growth->losses)
        add_holder(growth, holder, -(int64_t)holder->retained);
    vector_sort(&growth->holders, compare_holders);
}

static int compare_type_names(const void *left, const void *right)
{
    return strcmp(((const struct type_change *)left)->name, ((const struct type_change *)right)->name);
}

static int compare_type_changes(const void *left, const void *right)
{
    const struct type_change *one = left, *other = right;
    return one->change != other->change ? (one->change < other->change) - (one->change > other->change)
                                        : compare_type_names(left, right);
}

static void compare_types_of(struct growth *growth)
{
    VECTOR(struct type_change) all = {0};
    vector_each (type, &growth->newer->types)
        vector_push(&all, (struct type_change){type->name, (int64_t)type->live_count, (int64_t)type->live_bytes});
    vector_each (type, &growth->older->types)
        vector_push(&all, (struct type_change){type->name, -(int64_t)type->live_count, -(int64_t)type->live_bytes});
    vector_sort(&all, compare_type_names);
    for (size_t i = 0; i < all.count;) {
        struct type_change sum = {.name = all.items[i].name};
        for (; i < all.count && strcmp(all.items[i].name, sum.name) == 0; i++) {
            sum.count_change += all.items[i].count_change;
            sum.change += all.items[i].change;
        }
        if (sum.count_change || sum.change)
            vector_push(&growth->types, sum);
    }
    vector_free(&all);
    vector_sort(&growth->types, compare_type_changes);
}

static bool same_frames(const struct stack *one, const struct stack *other)
{
    if (one->frames.count != other->frames.count || one->depth != other->depth)
        return false;
    for (size_t i = 0; i < one->frames.count; i++)
        if (one->frames.items[i].ip != other->frames.items[i].ip ||
            one->frames.items[i].sp != other->frames.items[i].sp)
            return false;
    return true;
}

static const char *application_method(struct target *target, const struct stack *stack)
{
    vector_each (frame, &stack->frames)
        if (frame_origin(target, frame) == ORIGIN_APPLICATION)
            return frame_place(target, frame, false).name;
    return NULL;
}

/* In a container every run has the same ids, but its images lie at other addresses. */
static bool is_same_process(const struct target *one, const struct target *other)
{
    return one->dump->pid == other->dump->pid &&
           (!one->runtime_image || !other->runtime_image || one->runtime_image->start == other->runtime_image->start);
}

static void compare_threads_of(struct growth *growth)
{
    struct target *older = growth->older->target, *newer = growth->newer->target;
    struct map older_by_id = {0};
    growth->same_process = is_same_process(older, newer);
    vector_each (thread, &older->threads)
        if (thread->os && growth->same_process)
            map_put(&older_by_id, thread->os_id, thread);
    vector_each (thread, &newer->threads) {
        struct thread *before = thread->os ? map_get(&older_by_id, thread->os_id) : NULL;
        if (!before)
            continue;
        const struct stack *stack = thread_stack(newer, thread);
        vector_push(&growth->threads, (struct thread_change){thread, !same_frames(stack, thread_stack(older, before)),
                                                             application_method(newer, stack)});
    }
    map_free(&older_by_id);
}

struct growth compare_usage(const struct memory_usage *older, const struct memory_usage *newer)
{
    struct growth growth = {.older = older, .newer = newer};
    if (older->ownership && newer->ownership) {
        compare_holders_of(&growth);
        compare_types_of(&growth);
    }
    compare_threads_of(&growth);
    return growth;
}

void growth_free(struct growth *growth)
{
    holders_free(&growth->gains);
    holders_free(&growth->losses);
    vector_free(&growth->holders);
    vector_free(&growth->types);
    vector_free(&growth->threads);
}
