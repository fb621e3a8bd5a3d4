/*
 * A monitor counts its waiters but does not list them. A waiter has the sync block's address in the native frames of
 * its wait, but other stacks hold stale copies. So a thread counts only when its stack shows it entering a monitor, or
 * when the monitor has more waiters than such threads.
 */
#include "base/budgets.h"
#include "target/waits/builder.h"
#include "target/waits/held_locks.h"

enum evidence {
    NOT_ENTERING,
    MAYBE_ENTERING, /* in a helper without a name, as for a synchronized method, or back from Monitor.Wait */
    ENTERING,
};

/* A SynchronizationContext can ask the runtime to wait through it. Gives the first frame below that callback. */
static const struct frame *past_context_callback(struct target *target, const struct stack *stack)
{
    bool in_managed_code = false, in_context = false;
    vector_each (frame, &stack->frames) {
        if (frame->kind == FRAME_NATIVE && in_managed_code)
            return in_context ? frame : stack->frames.items;
        const struct callee *callee = method_callee(target, frame->method);
        in_managed_code |= frame->kind == FRAME_MANAGED;
        if (strcmp(callee->type, "System.Threading.SynchronizationContext") == 0)
            in_context = strstr(callee->name, "Wait") != NULL;
        else if (frame->method && strcmp(callee->type, "System.Threading.WaitHandle") != 0 && !callee->is_stub)
            break;
    }
    return stack->frames.items;
}

static enum evidence judge_call(struct target *target, const struct stack *stack)
{
    for (const struct frame *frame = past_context_callback(target, stack); frame <= vector_last(&stack->frames);
         frame++) {
        const struct callee *callee = method_callee(target, frame->method);
        if (frame->kind == FRAME_NATIVE || callee->is_stub ||
            (!frame->method && frame->record && strcmp(frame->record, "InlinedCallFrame") == 0))
            continue;
        if (!callee_is_known(callee))
            return MAYBE_ENTERING;
        if (strcmp(callee->type, "System.Threading.Monitor") != 0)
            return NOT_ENTERING;
        return strstr(callee->name, "Enter") ? ENTERING : MAYBE_ENTERING;
    }
    return NOT_ENTERING;
}

struct candidate {
    struct thread *thread;
    const struct monitor *monitor;
    enum evidence evidence;
};

struct wait_search {
    struct target *target;
    struct map contended; /* by sync block */
    VECTOR(struct candidate) candidates;
};

/* The contended monitor that the frames of the thread's current call mention most. */
static const struct monitor *most_mentioned(struct wait_search *search, struct thread *thread,
                                            const struct stack *stack)
{
    const struct frame *frame = past_context_callback(search->target, stack);
    uint64_t start = frame->sp, end = start;
    for (; frame <= vector_last(&stack->frames); frame++) {
        end = frame->sp;
        if (frame->kind == FRAME_MANAGED)
            break;
    }
    const struct monitor *best = NULL;
    struct map mentions = {0};
    for (uint64_t address = start; address < end && address - start < MAX_STACK_SEARCH; address += 8) {
        const struct monitor *monitor = map_get(&search->contended, clr_pointer_or_zero(search->target->clr, address));
        if (!monitor || monitor_owner(search->target, monitor) == thread)
            continue;
        uint64_t count = map_get_address(&mentions, monitor->sync_block) + 1;
        map_put_address(&mentions, monitor->sync_block, count);
        if (!best || count > map_get_address(&mentions, best->sync_block))
            best = monitor;
    }
    map_free(&mentions);
    return best;
}

static void find_candidates(struct wait_search *search)
{
    vector_each (thread, &search->target->threads) {
        const struct stack *stack = thread_stack(search->target, thread);
        enum blocking blocking = thread_blocking(search->target, thread);
        if (!thread->os || !stack->frames.count || !thread->managed || thread->managed->cooperative ||
            blocking == BLOCKING_NOT || blocking == BLOCKING_ON_MUTEX)
            continue;
        enum evidence evidence = judge_call(search->target, stack);
        const struct monitor *monitor = evidence == NOT_ENTERING ? NULL : most_mentioned(search, thread, stack);
        if (monitor)
            vector_push(&search->candidates, (struct candidate){thread, monitor, evidence});
    }
}

static void accept_candidates(struct wait_search *search, struct wait_builder *builder)
{
    struct map counts[ENTERING + 1] = {0}; /* of the candidates with at least that evidence */
    vector_each (candidate, &search->candidates)
        for (enum evidence level = MAYBE_ENTERING; level <= candidate->evidence; level++)
            map_put_address(&counts[level], candidate->monitor->sync_block,
                            map_get_address(&counts[level], candidate->monitor->sync_block) + 1);
    vector_each (candidate, &search->candidates) {
        const struct monitor *monitor = candidate->monitor;
        if (map_get_address(&counts[candidate->evidence], monitor->sync_block) > monitor->waiter_count)
            continue;
        struct thread *owner = monitor_owner(search->target, monitor);
        /* A lock that was just taken records no owner yet, so only a recorded owner can have ended. */
        bool abandoned =
            monitor->locked && (monitor->owner || monitor->owner_id) && owner_has_ended(search->target, owner);
        wait_link(builder, thread_node(builder->graph, candidate->thread),
                  wait_lock_node(builder, WAIT_MONITOR, monitor->object, owner, abandoned));
    }
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        map_free(&counts[i]);
}

void add_monitor_waits(struct wait_builder *builder)
{
    struct wait_search search = {.target = builder->target};
    builder->graph->has_all_monitors = clr_monitors(builder->clr, &builder->monitors);
    builder->graph->monitor_count = builder->monitors.count;
    vector_each (monitor, &builder->monitors) {
        map_put(&builder->monitor_at, monitor->sync_block, monitor);
        map_put(&builder->monitor_at, monitor->object, monitor);
        map_put(&builder->monitor_at, monitor->lock, monitor);
        if (monitor->waiter_count && !monitor->lock)
            map_put(&search.contended, monitor->sync_block, monitor);
    }
    if (search.contended.count)
        find_candidates(&search);
    accept_candidates(&search, builder);
    vector_free(&search.candidates);
    map_free(&search.contended);
}
