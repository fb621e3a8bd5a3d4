/* Waits that end when some thread gives a signal. Only for a cancellation callback is it known which thread. */
#include "target/waits/builder.h"

static bool has_awaited_event(struct blocked_call *call, uint64_t object)
{
    static const char *const EVENTS[] = {"_event", "_oddEvent", "_evenEvent"};
    for (size_t i = 0; i < COUNT_OF(EVENTS); i++)
        if (call_sleeps_on_event(call, field_bits(call->clr, object, EVENTS[i])))
            return true;
    return false;
}

struct wait_node *read_event(struct blocked_call *call)
{
    uint64_t object = call_object(call, "System.Threading.", has_awaited_event);
    object = object ? object : call_object(call, "", call_sleeps_on_event);
    return object ? wait_node_at(call->builder, WAIT_EVENT, object, NULL) : NULL;
}

struct wait_node *read_condition(struct blocked_call *call)
{
    uint64_t object = call_condition_object(call);
    struct wait_node *node = object ? wait_node_at(call->builder, WAIT_CONDITION, object, NULL) : NULL;
    if (node)
        node->part = "a pulse of";
    return node;
}

static bool is_awaited_semaphore(struct blocked_call *call, uint64_t semaphore)
{
    uint64_t lock = field_bits(call->clr, semaphore, "m_lockObjAndDisposed");
    return call_sleeps_in(call, lock ? lock : field_bits(call->clr, semaphore, "m_lockObj"));
}

struct wait_node *read_semaphore(struct blocked_call *call)
{
    /* Behind asynchronous waiters, a thread queues as one of them and waits for that task. */
    struct blocked_call inner = {call->builder, call->clr, call->thread, .stack = call->stack, .may_sleep = true};
    struct wait_node *task = read_call(&inner, call->frame);
    call_free(&inner);
    if (task && task->kind == WAIT_TASK)
        return task;
    uint64_t semaphore = call_object(call, "", is_awaited_semaphore);
    return semaphore ? semaphore_node(call->builder, semaphore) : NULL;
}

static bool is_awaited_collection(struct blocked_call *call, uint64_t collection)
{
    return is_awaited_semaphore(call, field_bits(call->clr, collection, "_occupiedNodes")) ||
           is_awaited_semaphore(call, field_bits(call->clr, collection, "_freeNodes"));
}

struct wait_node *read_collection(struct blocked_call *call)
{
    uint64_t collection = call_object(call, "", is_awaited_collection);
    if (!collection)
        return NULL;
    bool is_full = is_awaited_semaphore(call, field_bits(call->clr, collection, "_freeNodes"));
    struct wait_node *node = wait_node_at(call->builder, WAIT_COLLECTION, collection, NULL);
    node->part = is_full ? "room in" : "an item of";
    return node;
}

static bool runs_callback(struct blocked_call *call, uint64_t registrations)
{
    return field_bits(call->clr, registrations, "ExecutingCallbackId") &&
           (uint32_t)field_bits(call->clr, registrations, "ThreadIDExecutingCallbacks") !=
               call->thread->managed->managed_id;
}

struct wait_node *callback_node(struct wait_builder *builder, uint64_t registrations)
{
    if (!field_bits(builder->clr, registrations, "ExecutingCallbackId"))
        return NULL;
    uint32_t runner = (uint32_t)field_bits(builder->clr, registrations, "ThreadIDExecutingCallbacks");
    struct wait_node *node =
        wait_lock_node(builder, WAIT_CANCELLATION, field_bits(builder->clr, registrations, "Source"),
                       target_thread_with_managed_id(builder->target, runner), false);
    node->part = "a callback of";
    return node;
}

struct wait_node *read_cancellation(struct blocked_call *call)
{
    return callback_node(call->builder,
                         call_object(call, "System.Threading.CancellationTokenSource+Registrations", runs_callback));
}

struct wait_node *read_sleep(struct blocked_call *call)
{
    return wait_node_at(call->builder, WAIT_SLEEP, 0, NULL);
}
