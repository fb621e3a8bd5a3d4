#include "target/thread_facts.h"

#include "target/stacks.h"

enum {
    THREAD_COMPLETION_PORT = 0x8000000,
};

size_t thread_managed_frame_count(struct target *target, struct thread *thread)
{
    const struct stack *stack = thread_stack(target, thread);
    size_t count = 0;
    /* A scan can follow a stale pointer into another thread's stack, and all later frames are then that thread's. */
    for (size_t i = 0; i < stack->frames.count && stack->frames.items[i].trust != TRUST_SCAN; i++)
        count += stack->frames.items[i].kind == FRAME_MANAGED;
    return count;
}

static bool some_live_thread_is_unjoined(const struct target *target)
{
    for (size_t i = target->os_thread_count; i < target->threads.count; i++)
        if (clr_thread_is_live(target->threads.items[i].managed))
            return true;
    return false;
}

/*
 * A native thread that calls back into managed code has one managed frame, its entry, before the runtime makes it a
 * Thread, and that Thread has an id before it is linked. Neither state is an orphan.
 */
bool thread_is_orphan(struct target *target, struct thread *thread)
{
    const struct clr_thread *managed = thread->managed;
    if (!target->clr || (managed && managed->in_list) || clr_thread_store(target->clr)->ending == LIST_ABSENT)
        return false;
    if (managed && clr_thread_is_live(managed) && managed->state & THREAD_FULLY_INITIALIZED && thread->os)
        return true;
    /* A Thread that the list holds, but that could not be joined to its OS thread, may be this one's. */
    return thread_managed_frame_count(target, thread) > 1 &&
           (managed || thread->os_id || !some_live_thread_is_unjoined(target));
}

unsigned thread_duties(struct target *target, const struct clr_thread *thread)
{
    const struct thread_store *store = clr_thread_store(target->clr);
    unsigned in_pool = thread->state & THREAD_POOL_WORKER       ? DUTY_POOL_WORKER
                       : thread->state & THREAD_COMPLETION_PORT ? DUTY_COMPLETION_PORT
                                                                : 0;
    return in_pool | (thread->address == store->finalizer ? DUTY_FINALIZER : 0U) |
           (thread->address == store->suspender ? DUTY_SUSPENDER : 0U);
}
