#include "target/thread_match.h"

#include "target/stacks.h"

struct live_stack {
    uint64_t limit;
    const struct clr_thread *owner;
};

struct matcher {
    struct target *target;
    VECTOR(struct live_stack) by_stack; /* sorted */
    struct map by_id, taken;
};

static int compare_stacks(const void *left, const void *right)
{
    return compare_u64(((const struct live_stack *)left)->limit, ((const struct live_stack *)right)->limit);
}

static const struct clr_thread *owner_of_stack(const struct matcher *matcher, uint64_t address)
{
    size_t after = vector_upper_bound(&matcher->by_stack, limit, address);
    const struct clr_thread *below = after ? matcher->by_stack.items[after - 1].owner : NULL;
    return thread_stack_holds(below, address) ? below : NULL;
}

static void join(struct matcher *matcher, struct thread *thread, const struct clr_thread *managed, const char *how)
{
    if (thread->managed || !managed || !map_add(&matcher->taken, managed->address))
        return;
    thread->managed = managed;
    thread->matched_by = how;
    if (!thread->os_id)
        thread->os_id = managed->os_id;
}

static const struct clr_thread *by_stack_pointer(const struct matcher *matcher, const struct thread *thread)
{
    return owner_of_stack(matcher, thread->os->registers.value[matcher->target->dump->arch->sp]);
}

/* createdump's Mach-O cores keep only the low half of an id. */
static const struct clr_thread *by_id(const struct matcher *matcher, const struct thread *thread)
{
    return map_get(&matcher->by_id, (uint32_t)thread->os->os_id);
}

/* For a thread on a signal stack: pthreads keep their thread pointer in their stack, and unwinding leads back to it. */
static const struct clr_thread *by_outer_frames(const struct matcher *matcher, struct thread *thread)
{
    const struct clr_thread *owner = owner_of_stack(matcher, thread->os->thread_pointer);
    if (owner)
        return owner;
    struct stack stack = thread_walk_stack(matcher->target, thread, 0);
    vector_each (frame, &stack.frames)
        if (!owner)
            owner = owner_of_stack(matcher, frame->sp);
    stack_free(&stack);
    return owner;
}

static void match_live_threads(struct matcher *matcher)
{
    struct target *target = matcher->target;
    bool ids_agree = false;
    vector_each (thread, &target->threads) {
        if (by_id(matcher, thread) && by_id(matcher, thread) == by_stack_pointer(matcher, thread)) {
            join(matcher, thread, by_id(matcher, thread), thread->os->id_source);
            ids_agree = true;
        }
    }
    /* Where ids are good, a stack that was merely reused after its Thread's exit must not make a match. */
    vector_each (thread, &target->threads)
        if (!ids_agree || !thread->os->os_id)
            join(matcher, thread, by_stack_pointer(matcher, thread), "stack");
    vector_each (thread, &target->threads)
        join(matcher, thread, by_id(matcher, thread), thread->os->id_source);
    vector_each (thread, &target->threads)
        if (!thread->managed && (!ids_agree || !thread->os->os_id) && matcher->taken.count < matcher->by_stack.count)
            join(matcher, thread, by_outer_frames(matcher, thread), "stack");
}

void match_threads(struct target *target)
{
    vector_each (os, &target->dump->threads)
        vector_push(&target->threads, (struct thread){.os = os, .os_id = os->os_id});
    target->os_thread_count = target->threads.count;
    if (!target->clr)
        return;
    struct matcher matcher = {.target = target};
    const struct thread_store *store = clr_thread_store(target->clr);
    vector_each (managed, store) {
        /* A Thread has its id before it stops being unstarted. */
        if (managed->os_id && !(managed->state & THREAD_DEAD))
            map_put(&matcher.by_id, (uint32_t)managed->os_id, managed);
        if (clr_thread_is_live(managed))
            vector_push(&matcher.by_stack, (struct live_stack){managed->stack_limit, managed});
    }
    vector_sort(&matcher.by_stack, compare_stacks);
    match_live_threads(&matcher);
    vector_each (managed, store)
        if (!map_has(&matcher.taken, managed->address))
            vector_push(&target->threads, (struct thread){.managed = managed, .os_id = managed->os_id});
    vector_free(&matcher.by_stack);
    map_free(&matcher.by_id);
    map_free(&matcher.taken);
}
