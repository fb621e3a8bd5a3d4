/*
 * Nothing records which Lock a thread is entering, or which thread it is joining. The frames of the call hold that
 * object, among stale ones. So an object counts only when the frames also hold its event or Thread, and when it is the
 * only such object. A doubtful wait is left out.
 */
#include "base/budgets.h"
#include "clr/objects/field.h"
#include "clr/types/names.h"
#include "heap/gc_heap.h"
#include "target/stacks.h"
#include "target/waits/waits.h"

struct call {
    struct target *target;
    struct thread *thread;
    enum wait_kind kind;
    bool has_helper_frame;
    bool has_no_timeout;                /* by the overload that was called */
    uint64_t start, managed_start, end; /* of its frames */
    address_list values;                /* what those and the registers hold */
    struct map holds;
};

static bool is_join(const char *name)
{
    return starts_with(name, "System.Threading.Thread.Join") || starts_with(name, "System.Threading.Thread.<Join");
}

static uint64_t frame_end(const struct stack *stack, const struct frame *frame)
{
    for (const struct frame *next = frame + 1; next <= vector_last(&stack->frames); next++)
        if (next->kind != FRAME_RUNTIME)
            return next->sp;
    return frame->sp;
}

static bool only_blocks(const char *name)
{
    static const char *const PREFIXES[] = {"ILStubClass.",
                                           "Interop+Sys.",
                                           "System.Threading.LowLevelMonitor.",
                                           "System.Threading.WaitSubsystem",
                                           "System.Threading.WaitHandle.",
                                           "System.Threading.SynchronizationContext."};
    for (size_t i = 0; i < COUNT_OF(PREFIXES); i++)
        if (starts_with(name, PREFIXES[i]))
            return true;
    return false;
}

static bool recognize(struct call *call, const struct stack *stack)
{
    bool found = false, inlined = false;
    vector_each (frame, &stack->frames) {
        if (frame->kind == FRAME_NATIVE && !found)
            continue;
        const char *name = frame->method ? clr_method_name(call->target->clr, frame->method) : NULL;
        call->managed_start = call->managed_start ? call->managed_start : frame->sp;
        call->end = frame->sp;
        if (!found && (name ? only_blocks(name) : frame->kind == FRAME_RUNTIME))
            continue;
        bool lock = name && starts_with(name, "System.Threading.Lock.");
        /* Join can be inlined, so that only its P/Invoke shows. */
        if (inlined && frame->kind == FRAME_MANAGED && !(name && is_join(name))) {
            call->managed_start = frame->sp;
            call->end = frame_end(stack, frame);
            break;
        }
        if (!name || !(lock || is_join(name)) || (!found && lock && !strstr(name, "EnterSlow")))
            break;
        found = true;
        call->has_helper_frame |= frame->record && starts_with(frame->record, "HelperMethodFrame");
        inlined = frame->kind == FRAME_RUNTIME && strstr(name, "<Join");
        call->kind = lock ? WAIT_LOCK : WAIT_JOIN;
        call->has_no_timeout = starts_with(name, "System.Threading.Lock.Enter") || ends_with(name, ".Join()");
    }
    return found;
}

static void add_value(struct call *call, uint64_t value)
{
    if (map_add(&call->holds, value))
        vector_push(&call->values, value);
}

static void read_values(struct call *call)
{
    for (uint64_t slot = call->start; slot < call->end && slot - call->start < MAX_STACK_SEARCH; slot += 8)
        add_value(call, clr_pointer_or_zero(call->target->clr, slot));
    for (unsigned number = 0; number < MAX_REGISTERS; number++)
        if (register_known(&call->thread->os->registers, number))
            add_value(call, call->thread->os->registers.value[number]);
}

static bool find_lock(const struct call *call, struct wait *wait)
{
    struct clr *clr = call->target->clr;
    unsigned count = 0;
    vector_each (value, &call->values) {
        struct held_lock lock;
        if (!gc_heap_segment_at(heap_shape(call->target->heap), *value) ||
            !read_held_lock(call->target, *value, &lock) || !lock.waiter_count || lock.owner == call->thread)
            continue;
        struct value event = object_field(clr, *value, "_waitEvent");
        if (!value_or_zero(clr, event))
            event = object_field(clr, *value, "_waitEventOrCondition");
        struct value handle = value_field(clr, event, "_waitHandle");
        if (map_has(&call->holds, value_or_zero(clr, handle))) {
            count++;
            wait->object = *value;
            wait->owner = lock.owner;
            wait->abandoned = lock.abandoned;
        }
    }
    return count == 1;
}

/* The live thread that the object stands for, if the runtime's frames hold its Thread. */
static struct thread *joinable_thread(const struct call *call, uint64_t object)
{
    struct clr *clr = call->target->clr;
    if (!gc_heap_segment_at(heap_shape(call->target->heap), object))
        return NULL;
    uint64_t address = value_or_zero(clr, object_field(clr, object, "_DONT_USE_InternalThread"));
    struct thread *thread = map_has(&call->holds, address) ? target_thread_at(call->target, address) : NULL;
    return thread && thread != call->thread && thread->managed && clr_thread_is_live(thread->managed) &&
                   clr_thread_object(clr, thread->managed) == object
               ? thread
               : NULL;
}

/* The object lies in the managed frame that calls the runtime; before .NET 10, in a slot that a Frame points to. */
static bool find_joined(const struct call *call, struct wait *wait)
{
    struct clr *clr = call->target->clr;
    for (uint64_t slot = call->managed_start; slot < call->end && slot - call->managed_start < MAX_STACK_SEARCH;
         slot += 8) {
        uint64_t object = clr_pointer_or_zero(clr, slot);
        if (call->has_helper_frame)
            object = object >= call->start && object < call->end ? clr_pointer_or_zero(clr, object) : 0;
        struct thread *thread = joinable_thread(call, object);
        if (thread && wait->owner && wait->owner != thread)
            return false;
        if (thread) {
            wait->owner = thread;
            wait->object = object;
        }
    }
    return wait->owner;
}

bool find_managed_wait(struct target *target, struct thread *thread, struct wait *wait)
{
    if (!thread->os || !thread->managed || thread->managed->cooperative)
        return false;
    enum blocking blocking = thread_blocking(target, thread);
    const struct stack *stack = thread_stack(target, thread);
    struct call call = {.target = target, .thread = thread};
    if (blocking == BLOCKING_NOT || blocking == BLOCKING_ON_MUTEX || !recognize(&call, stack))
        return false;
    call.start = stack->frames.items[stack->first].sp;
    read_values(&call);
    *wait = (struct wait){
        .kind = call.kind,
        .waiter = thread,
        .timed = blocking == BLOCKING_TIMED || (blocking == BLOCKING_UNKNOWN && !call.has_no_timeout),
    };
    bool found = call.kind == WAIT_LOCK ? find_lock(&call, wait) : find_joined(&call, wait);
    vector_free(&call.values);
    map_free(&call.holds);
    return found;
}
