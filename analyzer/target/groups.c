#include "target/groups.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* What a reader sees of a frame. A method's tiers of code have different addresses, and look alike. */
struct look {
    uint64_t where, line, repeat, record, doubt;
};

static struct look look_of(struct target *target, const struct frame *frame)
{
    struct place place = frame->kind == FRAME_NATIVE ? (struct place){0} : frame_place(target, frame, true);
    return (struct look){place.name ? frame->method : frame->ip, place.line, frame->repeat, (uintptr_t)frame->record,
                         frame->trust > TRUST_INSTRUCTIONS ? frame->trust : 0};
}

static bool same_stack(struct target *target, const struct stack *one, const struct stack *other)
{
    if (one->frames.count != other->frames.count || one->first != other->first || one->ending != other->ending ||
        one->left_out != other->left_out)
        return false;
    for (size_t i = 0; i < one->frames.count; i++) {
        struct look looks[] = {look_of(target, &one->frames.items[i]), look_of(target, &other->frames.items[i])};
        if (memcmp(&looks[0], &looks[1], sizeof *looks) != 0)
            return false;
    }
    return true;
}

static uint64_t hash_stack(struct target *target, const struct stack *stack)
{
    uint64_t hash = 1;
    vector_each (frame, &stack->frames) {
        struct look look = look_of(target, frame);
        hash = XXH3_64bits_withSeed(&look, sizeof look, hash);
    }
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
        uint64_t hash = hash_stack(target, stack), place = map_get_address(&by_hash, hash);
        if (!place || !groups.items || !same_stack(target, stack, groups.items[place - 1].threads.items[0]->stack)) {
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
