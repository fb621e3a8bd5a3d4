/*
 * A monitor counts its waiters but does not list them. A waiter has the sync block's address in the native frames of
 * its wait, but other stacks hold stale copies. So a thread counts only when its stack shows it entering a monitor, or
 * when the monitor has more waiters than such threads.
 */
#include "target/waits/waits.h"

#include <inttypes.h>

#include "base/budgets.h"
#include "clr/types/names.h"
#include "target/callee.h"
#include "target/stacks.h"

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
    monitor_list monitors;
    struct map contended; /* by sync block, or by Lock */
    VECTOR(struct candidate) candidates;
};

struct thread *monitor_owner(struct target *target, const struct monitor *monitor)
{
    if (!monitor->locked)
        return NULL;
    return monitor->owner_id ? target_thread_with_managed_id(target, monitor->owner_id)
                             : target_thread_at(target, monitor->owner);
}

bool owner_has_ended(struct target *target, const struct thread *owner)
{
    if (owner)
        return !owner->os && owner->managed && owner->managed->state & THREAD_DEAD;
    const struct thread_store *store = clr_thread_store(target->clr);
    return store->ending == LIST_ENDS && store->count == store->recorded_count && store->count == store->listed_count;
}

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

static void accept_candidates(struct wait_search *search, wait_list *waits)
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
        struct wait wait = {WAIT_MONITOR, candidate->thread, monitor_owner(search->target, monitor), monitor->object,
                            .timed = thread_blocking(search->target, candidate->thread) == BLOCKING_TIMED};
        /* A lock that was just taken records no owner yet, so only a recorded owner can have ended. */
        wait.abandoned =
            monitor->locked && (monitor->owner || monitor->owner_id) && owner_has_ended(search->target, wait.owner);
        vector_push(waits, wait);
    }
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        map_free(&counts[i]);
}

/* From .NET 11 on a hidden Lock implements each monitor. Report the object that the program locked. */
static struct wait as_monitor_wait(const struct wait_search *search, struct wait wait)
{
    const struct monitor *monitor = map_get(&search->contended, wait.object);
    if (monitor && monitor->lock == wait.object) {
        wait.kind = WAIT_MONITOR;
        wait.object = monitor->object;
    }
    return wait;
}

bool target_waits(struct target *target, wait_list *waits, uint64_t *locks_examined)
{
    struct wait_search search = {.target = target};
    bool whole = target->clr && clr_monitors(target->clr, &search.monitors);
    *locks_examined = search.monitors.count;
    vector_each (monitor, &search.monitors)
        if (monitor->waiter_count)
            map_put(&search.contended, monitor->lock ? monitor->lock : monitor->sync_block, monitor);
    if (search.contended.count)
        find_candidates(&search);
    accept_candidates(&search, waits);
    struct map in_monitor = {0};
    vector_each (wait, waits)
        map_add(&in_monitor, (uintptr_t)wait->waiter);
    vector_each (thread, &target->threads) {
        struct wait wait;
        if (map_has(&in_monitor, (uintptr_t)thread))
            continue;
        if (find_native_wait(target, thread, &wait))
            vector_push(waits, wait);
        else if (find_managed_wait(target, thread, &wait))
            vector_push(waits, as_monitor_wait(&search, wait));
    }
    map_free(&in_monitor);
    vector_free(&search.candidates);
    vector_free(&search.monitors);
    map_free(&search.contended);
    return whole;
}

const char *wait_kind_name(enum wait_kind kind)
{
    static const char *const NAMES[] = {[WAIT_MONITOR] = "monitor",
                                        [WAIT_LOCK] = "lock",
                                        [WAIT_JOIN] = "join",
                                        [WAIT_MUTEX] = "mutex",
                                        [WAIT_STATIC_CONSTRUCTOR] = "cctor"};
    return NAMES[kind];
}

const char *wait_type_name(struct target *target, const struct wait *wait)
{
    if (wait_is_native(wait))
        return wait->type ? clr_type_name(target->clr, wait->type) : NULL;
    return object_type_name(target->clr, wait->object);
}

const char *describe_awaited(struct target *target, const struct wait *wait, struct arena *arena)
{
    const char *type = wait_type_name(target, wait);
    if (type && wait->kind == WAIT_STATIC_CONSTRUCTOR)
        return arena_format(arena, "the static constructor of %s", type);
    return arena_format(arena, "%s 0x%" PRIx64,
                        type                   ? type
                        : wait_is_native(wait) ? "the mutex at"
                                               : "the object",
                        wait->object);
}
