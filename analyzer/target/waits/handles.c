/*
 * Waits on a WaitHandle. Up to .NET 10 the runtime's native layer keeps the state of events and mutexes; from .NET 11
 * on, managed objects do. Either lists what each thread waits on, and who owns a mutex.
 */
#include "base/budgets.h"
#include "target/waits/builder.h"
#include "target/waits/held_locks.h"

struct waitable {
    uint64_t address;
    bool is_mutex;
    struct thread *owner;
};

struct waitables {
    VECTOR(struct waitable) list;
    bool needs_all;
};

/* The native layer's record of a wait follows the thread's condition variable. Its shape changed in .NET 10. */
static const struct native_shape {
    unsigned count, nodes;              /* in the record of the wait */
    unsigned node_thread, node_object;  /* in a node; a pointer back to the record follows the object */
    unsigned object_type, object_owner; /* in the object */
} SHAPES[] = {{8, 24, 24, 48, 36, 56}, {4, 16, 16, 40, 20, 40}};

enum {
    RECORD_REACH = 128,
    NATIVE_MUTEX = 2,
    NATIVE_WAIT_FOR_ALL = 2,
};

static uint32_t word_at(struct clr *clr, uint64_t address)
{
    return (uint32_t)clr_pointer_or_zero(clr, address);
}

static bool read_native_record(struct blocked_call *call, uint64_t record, const struct native_shape *shape,
                               struct waitables *found)
{
    struct clr *clr = call->clr;
    uint32_t count = word_at(clr, record + shape->count);
    for (uint64_t i = 0; i < count && count <= MAX_WAIT_HANDLES; i++) {
        uint64_t node = clr_pointer_or_zero(clr, record + shape->nodes + 8 * i);
        if (!node || clr_pointer_or_zero(clr, node + shape->node_object + 8) != record ||
            word_at(clr, node + shape->node_thread) != call->thread->managed->os_id)
            break;
        struct waitable waitable = {.address = clr_pointer_or_zero(clr, node + shape->node_object)};
        waitable.is_mutex = word_at(clr, waitable.address + shape->object_type) == NATIVE_MUTEX;
        if (waitable.is_mutex)
            waitable.owner =
                target_thread_with_id(call->builder->target, word_at(clr, waitable.address + shape->object_owner));
        vector_push(&found->list, waitable);
    }
    found->needs_all = word_at(clr, record) == NATIVE_WAIT_FOR_ALL;
    return found->list.count;
}

static void read_native_waitables(struct blocked_call *call, struct waitables *found)
{
    struct futex_wait futex;
    if (!thread_futex_wait(call->builder->target, call->thread, &futex))
        return;
    for (uint64_t offset = 0; offset < RECORD_REACH; offset += 8)
        for (size_t i = 0; i < COUNT_OF(SHAPES); i++)
            if (read_native_record(call, (futex.address & ~UINT64_C(7)) + offset, &SHAPES[i], found))
                return;
}

static void read_managed_waitables(struct blocked_call *call, struct waitables *found)
{
    struct clr *clr = call->clr;
    address_list objects = thread_waitables(clr, call->thread);
    vector_each (object, &objects) {
        uint64_t ownership = field_bits(clr, *object, "_ownershipInfo");
        struct thread *owner = thread_of_object(call->builder->target, field_bits(clr, ownership, "_thread"));
        vector_push(&found->list, (struct waitable){*object, ownership, owner});
    }
    vector_free(&objects);
    found->needs_all =
        field_bits(clr, field_bits(clr, clr_thread_object(clr, call->thread->managed), "_waitInfo"), "_isWaitForAll");
}

static bool is_awaited_handle(struct blocked_call *call, uint64_t object)
{
    return object_field(call->clr, object, "_waitHandle").address && call_waits_on_handle(call, object);
}

static bool is_in_use(struct blocked_call *call, uint64_t safe_handle)
{
    enum {
        ONE_REFERENCE = 4,
    };
    return (uint32_t)field_bits(call->clr, safe_handle, "_state") >= 2 * ONE_REFERENCE &&
           call_holds(call, field_bits(call->clr, safe_handle, "handle"));
}

/* The WaitHandle, or else its SafeWaitHandle, since optimized code may keep no more than that. */
static uint64_t managed_handle(struct blocked_call *call)
{
    uint64_t object = call_object(call, "System.Threading.", is_awaited_handle);
    return object ? object : call_object(call, "Microsoft.Win32.SafeHandles.SafeWaitHandle", is_in_use);
}

static struct wait_node *waitable_node(struct wait_builder *builder, const struct waitable *waitable)
{
    struct wait_node *node = waitable->is_mutex
                                 ? wait_lock_node(builder, WAIT_HANDLE_MUTEX, waitable->address, waitable->owner, false)
                                 : wait_node_at(builder, WAIT_HANDLE, waitable->address, NULL);
    if (node->address == waitable->address)
        node->type = 0;
    return node;
}

struct wait_node *read_handle(struct blocked_call *call)
{
    struct wait_builder *builder = call->builder;
    struct waitables found = {0};
    read_managed_waitables(call, &found);
    if (!found.list.count)
        read_native_waitables(call, &found);
    struct wait_node *node = NULL;
    if (found.list.count > 1) {
        node = wait_node_add(builder, WAIT_HANDLES, 0);
        node->needs_any = !found.needs_all;
        vector_each (waitable, &found.list)
            /* A Mutex can be entered again by its owner. */
            if (waitable->owner != call->thread && (waitable->owner || !waitable->is_mutex || node->needs_any))
                wait_link(builder, node, waitable_node(builder, waitable));
    } else {
        uint64_t object = managed_handle(call);
        node = found.list.count ? waitable_node(builder, found.list.items)
               : object         ? wait_node_at(builder, WAIT_HANDLE, object, NULL)
                                : NULL;
        if (object) {
            node->address = object;
            node->type = object_method_table(call->clr, object);
        }
    }
    vector_free(&found.list);
    return node;
}
