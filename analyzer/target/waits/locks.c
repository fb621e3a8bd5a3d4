/* Waits for System.Threading.Lock, for read-write locks and for threads. Each of these records its owner. */
#include "base/budgets.h"
#include "clr/types/type_lookup.h"
#include "target/waits/builder.h"
#include "target/waits/held_locks.h"

static const char ENTERS_CONSTRUCTOR[] = "DeadlockAwareAcquire";

static bool is_awaited_lock(struct blocked_call *call, uint64_t object)
{
    struct held_lock lock;
    if (!read_held_lock(call->builder->target, object, &lock) || !lock.waiter_count || lock.owner == call->thread)
        return false;
    uint64_t event = field_bits(call->clr, object, "_waitEvent");
    event = event ? event : field_bits(call->clr, object, "_waitEventOrCondition");
    /* Once a Lock has a Condition, that holds its event. */
    uint64_t in_condition = field_bits(call->clr, event, "_waitEvent");
    return call_waits_on_handle(call, in_condition ? in_condition : event);
}

static bool has_frame_named(struct target *target, struct thread *thread, const char *name)
{
    vector_each (frame, &thread_stack(target, thread)->frames)
        if (strcmp(method_callee(target, frame->method)->name, name) == 0)
            return true;
    return false;
}

/* The runtime itself ends a cycle of static constructors alone, so an owner that waits for one does not count. */
static bool guards_constructor(struct blocked_call *call, uint64_t object)
{
    struct target *target = call->builder->target;
    struct held_lock lock;
    return read_held_lock(target, object, &lock) && lock.owner && lock.owner != call->thread &&
           has_frame_named(target, lock.owner, ".cctor") && !has_frame_named(target, lock.owner, ENTERS_CONSTRUCTOR);
}

/* NativeAOT runs a static constructor under a Lock, which other threads try again and again with a short timeout. */
static struct wait_node *read_constructor_lock(struct blocked_call *call)
{
    struct held_lock lock;
    uint64_t object = call_object(call, "System.Threading.Lock", guards_constructor);
    if (!read_held_lock(call->builder->target, object, &lock))
        return NULL;
    struct wait_node *node = wait_lock_node(call->builder, WAIT_STATIC_CONSTRUCTOR, object, lock.owner, false);
    node->type = 0;
    call->polls = true;
    return node;
}

struct wait_node *read_lock(struct blocked_call *call)
{
    if (has_frame_named(call->builder->target, call->thread, ENTERS_CONSTRUCTOR))
        return read_constructor_lock(call);
    struct held_lock lock;
    uint64_t object = call_object(call, "System.Threading.Lock", is_awaited_lock);
    if (!read_held_lock(call->builder->target, object, &lock))
        return NULL;
    /* From .NET 11 on a hidden Lock implements each monitor. Report the object that the program locked. */
    const struct monitor *monitor = map_get(&call->builder->monitor_at, object);
    bool is_hidden = monitor && monitor->lock == object;
    return wait_lock_node(call->builder, is_hidden ? WAIT_MONITOR : WAIT_LOCK, is_hidden ? monitor->object : object,
                          lock.owner, lock.abandoned);
}

bool is_thread_object(struct target *target, uint64_t object)
{
    return strcmp(object_definition_name(target, object), "System.Threading.Thread") == 0;
}

/* The live thread that the object stands for. */
static struct thread *live_thread(struct blocked_call *call, uint64_t object)
{
    struct target *target = call->builder->target;
    if (!is_thread_object(target, object))
        return NULL;
    struct thread *thread = thread_of_object(target, object);
    return thread && clr_thread_is_live(thread->managed) && clr_thread_object(call->clr, thread->managed) == object
               ? thread
               : NULL;
}

/* From .NET 11 on, each thread that someone joins has an event for that. */
static uint64_t joined_by_event(struct blocked_call *call)
{
    struct wait_builder *builder = call->builder;
    if (!builder->joined_at.count) {
        vector_each (thread, &builder->target->threads) {
            uint64_t object = thread->managed ? clr_thread_object(call->clr, thread->managed) : 0;
            map_put_address(&builder->joined_at, waitable_of(call->clr, field_bits(call->clr, object, "_joinEvent")),
                            object);
        }
    }
    return map_get_address(&builder->joined_at, first_waitable(call));
}

/* The object lies in the managed frame that calls the runtime; before .NET 10, in a slot that a Frame points to. */
static uint64_t joined_in_runtime(struct blocked_call *call)
{
    const struct frame *top = &call->stack->frames.items[call->stack->first], *first = top, *last = call->frame;
    bool has_helper_frame = false;
    for (; first < last && first->kind == FRAME_NATIVE; first++)
        ;
    for (const struct frame *frame = first; frame <= last; frame++)
        has_helper_frame |= frame->record && starts_with(frame->record, "HelperMethodFrame");
    if (last->kind == FRAME_RUNTIME && !has_helper_frame && last < vector_last(&call->stack->frames))
        first = ++last;
    uint64_t end = frame_end(call->stack, last), found = 0, own = 0;
    bool mentions_another = false;
    for (uint64_t slot = first->sp; slot < end && slot - first->sp < MAX_STACK_SEARCH; slot += 8) {
        uint64_t object = clr_pointer_or_zero(call->clr, slot);
        if (has_helper_frame)
            object = object >= top->sp && object < end ? clr_pointer_or_zero(call->clr, object) : 0;
        struct thread *thread = live_thread(call, object);
        if (thread == call->thread) {
            own = object;
            continue;
        }
        mentions_another |= is_thread_object(call->builder->target, object);
        if (!thread || !call_holds(call, thread->managed->address))
            continue;
        if (found && found != object)
            return 0;
        found = object;
    }
    /* A thread's own object may be a stale word, so it counts only where there is no other. */
    return mentions_another ? found : own;
}

struct wait_node *read_join(struct blocked_call *call)
{
    bool has_events =
        object_field(call->clr, clr_thread_object(call->clr, call->thread->managed), "_joinEvent").address;
    uint64_t object = has_events ? joined_by_event(call) : joined_in_runtime(call);
    return object ? wait_lock_node(call->builder, WAIT_JOIN, object, live_thread(call, object), false) : NULL;
}

enum access {
    READ,
    UPGRADEABLE,
    WRITE,
    UPGRADE,
    ACCESS_COUNT,
};

/* The lock has one event for each access. Gives ACCESS_COUNT when the thread waits on none of them. */
static enum access awaited_access(struct blocked_call *call, uint64_t lock)
{
    static const char *const EVENTS[][ACCESS_COUNT] = {
        {"_readEvent", "_upgradeEvent", "_writeEvent", "_waitUpgradeEvent"}, {"_readerEvent", "", "_writerEvent", ""}};
    for (size_t type = 0; type < COUNT_OF(EVENTS); type++) {
        for (enum access access = READ; access < ACCESS_COUNT; access++) {
            uint64_t event = field_bits(call->clr, lock, EVENTS[type][access]);
            uint64_t monitor = field_bits(call->clr, event, "m_lock");
            if (event && (monitor ? call_sleeps_in(call, monitor) : call_waits_on_handle(call, event)))
                return access;
        }
    }
    return ACCESS_COUNT;
}

static bool is_awaited_rwlock(struct blocked_call *call, uint64_t lock)
{
    return awaited_access(call, lock) != ACCESS_COUNT;
}

/* Each thread keeps a list of the locks that it reads. */
static bool reads(struct clr *clr, const struct thread *thread, uint64_t lock)
{
    bool is_slim = object_field(clr, lock, "_owners").address;
    uint64_t owner = is_slim ? object_method_table(clr, lock)
                             : clr_sibling_type(clr, object_method_table(clr, lock),
                                                "System.Threading.ReaderWriterLock+ThreadLocalLockEntry");
    struct field *head = clr_field_named(clr, owner, is_slim ? "t_rwc" : "t_lockEntryHead");
    uint64_t entry = head ? value_or_zero(clr, thread_static_value(clr, head, thread->managed)) : 0;
    for (unsigned i = 0; entry && i < MAX_LIST_LENGTH; i++, entry = field_bits(clr, entry, is_slim ? "next" : "_next"))
        if (field_bits(clr, entry, is_slim ? "lockID" : "_lockID") == field_bits(clr, lock, "_lockID"))
            return field_bits(clr, entry, is_slim ? "readercount" : "_readerLevel");
    return false;
}

/* False when the field names no owner. */
static bool link_owner(struct wait_builder *builder, struct wait_node *node, const char *field)
{
    int32_t id = (int32_t)field_bits(builder->clr, node->address, field);
    struct thread *owner = id > 0 ? target_thread_with_managed_id(builder->target, (uint32_t)id) : NULL;
    node->abandoned |= id > 0 && owner_has_ended(builder->target, owner);
    wait_link(builder, node, owner ? thread_node(builder->graph, owner) : NULL);
    return id > 0;
}

static struct wait_node *rwlock_node(struct wait_builder *builder, uint64_t lock, enum access access)
{
    bool is_new;
    struct wait_node *node = wait_node_at(builder, WAIT_RWLOCK, lock + access, &is_new);
    if (!is_new)
        return node;
    struct clr *clr = builder->clr;
    node->address = lock;
    node->type = object_method_table(clr, lock);
    if (link_owner(builder, node, "_writeLockOwnerId") || link_owner(builder, node, "_writerID") ||
        (access == UPGRADEABLE && link_owner(builder, node, "_upgradeLockOwnerId")))
        return node;
    /* New readers stand back for a writer that waits, and so they wait for the readers that it waits for. */
    bool upgrade_waits = field_bits(clr, lock, "_numWriteUpgradeWaiters");
    bool writer_waits = access >= WRITE || upgrade_waits || field_bits(clr, lock, "_numWriteWaiters");
    uint32_t upgrader = (uint32_t)field_bits(clr, lock, "_upgradeLockOwnerId");
    if (access == WRITE)
        link_owner(builder, node, "_upgradeLockOwnerId");
    vector_each (thread, &builder->target->threads)
        if (writer_waits && thread->os && thread->managed && thread->managed->managed_id != upgrader &&
            reads(clr, thread, lock))
            wait_link(builder, node, thread_node(builder->graph, thread));
    /* The writer in their way may have a timeout. */
    node->guessed = access < WRITE;
    node->unknown = !node->needs && !node->abandoned;
    return node;
}

struct wait_node *read_rwlock(struct blocked_call *call)
{
    uint64_t lock = call_object(call, "System.Threading.ReaderWriterLock", is_awaited_rwlock);
    return lock ? rwlock_node(call->builder, lock, awaited_access(call, lock)) : NULL;
}

void settle_rwlocks(struct wait_builder *builder)
{
    vector_each (entry, &builder->graph->nodes) {
        struct wait_node *node = *entry;
        if (node->kind != WAIT_RWLOCK || !node->guessed)
            continue;
        node->timed = true;
        for (enum access access = WRITE; access < ACCESS_COUNT; access++) {
            const struct wait_node *writing = wait_node_find(builder, WAIT_RWLOCK, node->address + access);
            for (struct wait_edge *edge = writing ? writing->waiters : NULL; edge; edge = edge->next_waiter)
                node->timed &= edge->from->timed;
        }
        node->guessed = false;
    }
}
