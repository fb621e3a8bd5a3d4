#include "target/waits/held_locks.h"

#include "clr/objects/field.h"
#include "clr/types/type_lookup.h"
#include "heap/heap_scan.h"

enum {
    LOCK_IS_HELD = 1,
};

struct thread *monitor_owner(struct target *target, const struct monitor *monitor)
{
    if (!monitor->locked)
        return NULL;
    return monitor->owner_id ? target_thread_with_managed_id(target, monitor->owner_id)
                             : target_thread_at(target, monitor->owner);
}

struct thread *thread_of_object(struct target *target, uint64_t object)
{
    struct value native = object_field(target->clr, object, "_DONT_USE_InternalThread");
    if (native.address)
        return target_thread_at(target, value_or_zero(target->clr, native));
    struct value id =
        value_field(target->clr, object_field(target->clr, object, "_managedThreadId"), "_managedThreadId");
    struct thread *thread = target_thread_with_managed_id(target, (uint32_t)value_or_zero(target->clr, id));
    return thread && clr_thread_object(target->clr, thread->managed) == object ? thread : NULL;
}

bool owner_has_ended(struct target *target, const struct thread *owner)
{
    if (owner)
        return !owner->os && owner->managed && owner->managed->state & THREAD_DEAD;
    const struct thread_store *store = clr_thread_store(target->clr);
    return store->ending == LIST_ENDS && store->count == store->recorded_count && store->count == store->listed_count;
}

bool read_held_lock(struct target *target, uint64_t object, struct held_lock *lock)
{
    struct clr *clr = target->clr;
    uint64_t type = object_method_table(clr, object);
    if (!type || type != clr_core_type(clr, "System.Threading.Lock"))
        return false;
    uint64_t state = value_or_zero(clr, object_field(clr, object, "_state"));
    /* An unsigned id is the system's, and a signed one the runtime's. */
    struct value owner = object_field(clr, object, "_owningThreadId");
    *lock = (struct held_lock){
        .kind = WAIT_LOCK,
        .object = object,
        .owner = owner.element == ELEMENT_I4
                     ? target_thread_with_managed_id(target, (uint32_t)value_or_zero(clr, owner))
                     : target_thread_with_id(target, value_or_zero(clr, owner)),
        .entries = (uint32_t)value_or_zero(clr, object_field(clr, object, "_recursionCount")) + 1,
        .waiter_count = lock_waiter_count(clr, object),
    };
    lock->abandoned = value_or_zero(clr, owner) && owner_has_ended(target, lock->owner);
    return state & LOCK_IS_HELD;
}

struct lock_search {
    uint64_t lock_type;
    address_list *of_piece;
};

static void search_piece(void *context, struct heap_cursor *cursor)
{
    const struct lock_search *search = context;
    address_list *found = &search->of_piece[cursor->piece];
    found->count = 0;
    while (heap_cursor_next(cursor))
        vector_each (object, cursor)
            if (object->type->method_table == search->lock_type ||
                (object_header_is_used(object) && !object->type->is_free &&
                 object_header(cursor->scan->heap, object).lock_owner))
                vector_push(found, object->address);
}

static void add_locks_of(struct target *target, uint64_t address, held_lock_list *locks)
{
    struct typed_object object;
    struct held_lock lock;
    if (!typed_object_read(target->heap, address, &object))
        return;
    struct object_header header = object_header(target->heap, &object);
    if (header.lock_owner)
        vector_push(locks,
                    (struct held_lock){WAIT_MONITOR, address, target_thread_with_managed_id(target, header.lock_owner),
                                       .entries = header.lock_recursion + 1});
    if (read_held_lock(target, address, &lock))
        vector_push(locks, lock);
}

static void add_locks_in_objects(struct target *target, held_lock_list *locks)
{
    struct heap_scan *scan = heap_scan_create(target->heap, (struct heap_progress){0});
    struct lock_search search = {clr_core_type(target->clr, "System.Threading.Lock"),
                                 allocate(scan->pieces.count, sizeof(address_list))};
    heap_scan_run(scan, search_piece, &search);
    for (size_t i = 0; i < scan->pieces.count; i++) {
        vector_each (address, &search.of_piece[i])
            add_locks_of(target, *address, locks);
        vector_free(&search.of_piece[i]);
    }
    free(search.of_piece);
    heap_scan_free(scan);
}

static int compare_locks(const void *left, const void *right)
{
    return compare_u64(((const struct held_lock *)left)->object, ((const struct held_lock *)right)->object);
}

held_lock_list target_held_locks(struct target *target)
{
    held_lock_list locks = {0};
    monitor_list monitors = {0};
    if (!target->clr)
        return locks;
    clr_monitors(target->clr, &monitors);
    vector_each (monitor, &monitors)
        if (monitor->locked)
            vector_push(&locks, (struct held_lock){WAIT_MONITOR, monitor->object, monitor_owner(target, monitor),
                                                   monitor->recursion, .waiter_count = monitor->waiter_count});
    vector_free(&monitors);
    if (heap_shape(target->heap)->saved && !heap_shape(target->heap)->moving_objects)
        add_locks_in_objects(target, &locks);
    vector_sort(&locks, compare_locks);
    return locks;
}
