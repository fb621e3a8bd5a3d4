#include "report/report.h"

static bool same_stack(const struct stack *one, const struct stack *other)
{
    if (one->frames.count != other->frames.count)
        return false;
    for (size_t i = 0; i < one->frames.count; i++)
        if (one->frames.items[i].ip != other->frames.items[i].ip ||
            one->frames.items[i].repeat != other->frames.items[i].repeat)
            return false;
    return true;
}

static uint64_t hash_stack(const struct stack *stack)
{
    uint64_t hash = 1;
    vector_each (frame, &stack->frames)
        hash = (hash ^ hash >> 29 ^ frame->ip ^ (uint64_t)frame->repeat << 48) * UINT64_C(0x100000001b3);
    return hash | 1;
}

static int compare_groups(const void *left, const void *right)
{
    const struct thread_group *one = left, *other = right;
    if (one->threads.count != other->threads.count)
        return compare_u64(other->threads.count, one->threads.count);
    return compare_u64((uintptr_t)one->threads.items[0], (uintptr_t)other->threads.items[0]);
}

thread_groups group_threads(struct target *target, const struct map *left_out)
{
    thread_groups groups = {0};
    struct map by_hash = {0}; /* to places in `groups`, counted from 1 */
    vector_each (thread, &target->threads) {
        if (!thread->os || (left_out && map_has(left_out, (uintptr_t)thread)))
            continue;
        const struct stack *stack = thread_stack(target, thread);
        uint64_t hash = hash_stack(stack), place = map_get_address(&by_hash, hash);
        if (!place || !groups.items || !same_stack(stack, groups.items[place - 1].threads.items[0]->stack)) {
            vector_push(&groups, (struct thread_group){0});
            place = groups.count;
            map_put_address(&by_hash, hash, place);
        }
        vector_push(&groups.items[place - 1].threads, thread);
    }
    map_free(&by_hash);
    vector_sort(&groups, compare_groups);
    return groups;
}

void thread_groups_free(thread_groups *groups)
{
    vector_each (group, groups)
        vector_free(&group->threads);
    vector_free(groups);
}
