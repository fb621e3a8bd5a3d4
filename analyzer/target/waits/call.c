/*
 * Finds the object that a thread waits on. The frames of the wait hold it among stale words, so a candidate counts only
 * when it leads to the very event or condition on which the runtime's records say that the thread sleeps.
 */
#include "base/budgets.h"
#include "heap/gc_heap.h"
#include "target/waits/builder.h"

enum {
    LARGEST_THREAD = 4096,
    WAIT_LINK_THREAD = 16, /* in the runtime's WaitEventLink, which starts with the sync block */
};

uint64_t frame_end(const struct stack *stack, const struct frame *frame)
{
    for (const struct frame *next = frame + 1; next <= vector_last(&stack->frames); next++)
        if (next->kind != FRAME_RUNTIME)
            return next->sp;
    return frame->sp;
}

void read_stack_words(struct clr *clr, uint64_t start, uint64_t end, address_list *words)
{
    struct bytes view = dump_view(clr->process->dump, start);
    for (size_t at = 0; start + at < end && at + 8 <= view.size && at < MAX_STACK_SEARCH; at += 8)
        vector_push(words, bytes_u64(view, at));
}

const address_list *call_values(struct blocked_call *call)
{
    if (call->values_read)
        return &call->values;
    call->values_read = true;
    const struct frame *frame = call->frame, *top = &call->stack->frames.items[call->stack->first];
    /* A P/Invoke can be inlined, so that the frame of its caller has its arguments. */
    if (frame->kind == FRAME_RUNTIME && frame < vector_last(&call->stack->frames))
        frame++;
    address_list words = {0};
    read_stack_words(call->clr, top->sp, frame_end(call->stack, frame), &words);
    struct registers registers = thread_wait_registers(call->builder->target, call->thread);
    for (unsigned number = 0; number < MAX_REGISTERS; number++)
        if (register_known(&registers, number))
            vector_push(&words, registers.value[number]);
    const struct gc_heap *heap = heap_shape(call->builder->target->heap);
    vector_each (word, &words)
        if (map_add(&call->holds, *word) && gc_heap_segment_at(heap, *word))
            vector_push(&call->values, *word);
    vector_free(&words);
    return &call->values;
}

bool call_holds(struct blocked_call *call, uint64_t value)
{
    call_values(call);
    return map_has(&call->holds, value);
}

uint64_t call_object(struct blocked_call *call, const char *type, bool (*test)(struct blocked_call *, uint64_t))
{
    uint64_t found = 0;
    vector_each (value, call_values(call)) {
        const char *name = object_definition_name(call->builder->target, *value);
        if (!*name || !starts_with(name, type) || !test(call, *value))
            continue;
        if (found)
            return 0;
        found = *value;
    }
    return found;
}

address_list thread_waitables(struct clr *clr, const struct thread *thread)
{
    address_list waitables = {0};
    struct value info = object_field(clr, clr_thread_object(clr, thread->managed), "_waitInfo");
    struct array objects;
    uint64_t count = value_or_zero(clr, value_field(clr, info, "_waitedCount"));
    if (array_read(clr, value_or_zero(clr, value_field(clr, info, "_waitedObjects")), &objects))
        for (uint64_t i = 0; i < count && i < objects.count && i < MAX_WAIT_HANDLES; i++)
            vector_push(&waitables, value_or_zero(clr, array_element(&objects, i)));
    return waitables;
}

uint64_t first_waitable(struct blocked_call *call)
{
    address_list waitables = thread_waitables(call->clr, call->thread);
    uint64_t first = waitables.count ? waitables.items[0] : 0;
    vector_free(&waitables);
    return first;
}

/* The number in a SafeWaitHandle is a GC handle of the WaitableObject. */
uint64_t waitable_of(struct clr *clr, uint64_t wait_handle)
{
    return clr_pointer_or_zero(clr, field_bits(clr, field_bits(clr, wait_handle, "_waitHandle"), "handle"));
}

bool call_waits_on_handle(struct blocked_call *call, uint64_t wait_handle)
{
    uint64_t waitable = first_waitable(call);
    if (waitable)
        return waitable == waitable_of(call->clr, wait_handle);
    return call_holds(call, field_bits(call->clr, wait_handle, "_waitHandle"));
}

/* Before .NET 11, the Thread points to a record on its stack that names the sync block of its Monitor.Wait. */
static uint64_t awaited_monitor_object(struct blocked_call *call)
{
    const struct clr_thread *managed = call->thread->managed;
    uint64_t top = call->stack->frames.items[call->stack->first].sp;
    struct bytes members = dump_view(call->clr->process->dump, managed->address);
    for (size_t at = 0; at < LARGEST_THREAD && at < members.size; at += 8) {
        uint64_t link = bytes_u64(members, at);
        if (link < top || !thread_stack_holds(managed, link) ||
            clr_pointer_or_zero(call->clr, link + WAIT_LINK_THREAD) != managed->address)
            continue;
        const struct monitor *monitor = map_get(&call->builder->monitor_at, clr_pointer_or_zero(call->clr, link));
        if (monitor)
            return monitor->object;
    }
    return 0;
}

/* The object of the Monitor.Wait; from .NET 11 on, the WaitableObject of the thread's entry in a Condition. */
static uint64_t condition_of(struct blocked_call *call)
{
    if (!call->condition_read) {
        call->condition_read = true;
        call->condition = first_waitable(call);
        call->condition = call->condition ? call->condition : awaited_monitor_object(call);
    }
    return call->condition;
}

static bool condition_has_waiter(struct wait_builder *builder, uint64_t condition, uint64_t waitable)
{
    struct clr *clr = builder->clr;
    if (map_add(&builder->condition_waited, condition))
        for (uint64_t waiter = field_bits(clr, condition, "_waitersHead"); map_add(&builder->condition_waited, waiter);
             waiter = field_bits(clr, waiter, "next"))
            map_put_address(&builder->condition_waited, waitable_of(clr, field_bits(clr, waiter, "ev")), condition);
    return condition && map_get_address(&builder->condition_waited, waitable) == condition;
}

/* A Lock points to its Condition. NativeAOT has only the pointer back, so the Condition is found in the call's frames.
 */
static uint64_t condition_of_lock(struct blocked_call *call, uint64_t lock)
{
    struct value own = object_field(call->clr, lock, "_waitEventOrCondition");
    if (own.address)
        return value_or_zero(call->clr, own);
    vector_each (value, call_values(call))
        if (strcmp(object_definition_name(call->builder->target, *value), "System.Threading.Condition") == 0 &&
            field_bits(call->clr, *value, "_lock") == lock)
            return *value;
    return 0;
}

bool call_sleeps_in(struct blocked_call *call, uint64_t object)
{
    uint64_t condition = condition_of(call);
    if (!condition || !object || condition == object)
        return condition && condition == object;
    const struct monitor *monitor = map_get(&call->builder->monitor_at, object);
    uint64_t lock = monitor && monitor->lock ? monitor->lock : object;
    return condition_has_waiter(call->builder, condition_of_lock(call, lock), condition);
}

bool call_sleeps_on_event(struct blocked_call *call, uint64_t event)
{
    return call_sleeps_in(call, field_bits(call->clr, event, "m_lock"));
}

uint64_t call_condition_object(struct blocked_call *call)
{
    if (map_has(&call->builder->monitor_at, condition_of(call)))
        return call->condition;
    vector_each (value, call_values(call)) {
        const struct monitor *monitor = map_get(&call->builder->monitor_at, *value);
        if (monitor && call_sleeps_in(call, monitor->object))
            return monitor->object;
    }
    return 0;
}

bool call_is_endless(const struct blocked_call *call)
{
    for (const struct frame *frame = call->frame; frame <= vector_last(&call->stack->frames); frame++) {
        const struct callee *callee = method_callee(call->builder->target, frame->method);
        if (frame->method && !starts_with(callee->type, "System.Threading."))
            break;
        if (starts_with(callee->name, "Enter") || (frame->method && !callee->has_parameters))
            return true;
    }
    return false;
}

bool callback_has_timer(struct clr *clr, uint64_t callback_node)
{
    uint64_t source = field_bits(clr, field_bits(clr, callback_node, "Registrations"), "Source");
    /* A linked source is cancelled by another one, which may have the timer. */
    for (unsigned depth = 0; source && depth < MAX_LINKED_SOURCES; depth++) {
        if (field_bits(clr, source, "_timer"))
            return true;
        uint64_t first = value_or_zero(clr, value_field(clr, object_field(clr, source, "_reg1"), "_node"));
        uint64_t second = value_or_zero(clr, value_field(clr, object_field(clr, source, "_reg2"), "_node"));
        if (field_bits(clr, field_bits(clr, field_bits(clr, second, "Registrations"), "Source"), "_timer"))
            return true;
        source = field_bits(clr, field_bits(clr, first, "Registrations"), "Source");
    }
    return false;
}

bool call_has_timed_token(struct blocked_call *call)
{
    vector_each (value, &call->values)
        if (strcmp(object_definition_name(call->builder->target, *value),
                   "System.Threading.CancellationTokenSource+CallbackNode") == 0 &&
            call_holds(call, field_bits(call->clr, *value, "CallbackState")) && callback_has_timer(call->clr, *value))
            return true;
    return false;
}

void call_free(struct blocked_call *call)
{
    vector_free(&call->values);
    map_free(&call->holds);
}
