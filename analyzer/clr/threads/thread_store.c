#include "clr/threads/thread_store.h"

#include "base/budgets.h"
#include "clr/objects/object.h"
#include "clr/seam.h"

enum {
    /* What the runtime writes over the OS id of a thread that has ended or failed to start. */
    SWITCHED_OUT_ID = (int)0xbaadf00d,
    LONGEST_ID_BITS = 40,
    LARGEST_STACK_BITS = 47, /* an unlimited stack reaches down to the next mapping */
};

struct store_walk {
    struct clr *clr;
    struct thread_store *store;
    VECTOR(struct clr_thread) threads;
    struct map place; /* of each Thread in `threads`, counted from 1 */
    uint64_t id_table, highest_id;
};

static uint64_t allocation_context(struct clr *clr, uint64_t thread)
{
    if (clr_has(clr, Thread_m_alloc_context))
        return thread + clr_value_or_zero(clr, Thread_m_alloc_context);
    uint64_t locals = clr_read_or_zero(clr, thread, Thread_m_pRuntimeThreadLocals);
    return locals ? locals + clr_value_or_zero(clr, RuntimeThreadLocals_alloc_context) : 0;
}

static bool read_thread(struct clr *clr, uint64_t address, struct clr_thread *thread)
{
    uint64_t id, os_id;
    if (address % 8 || !clr_read(clr, address, Thread_m_ThreadId, &id) ||
        !clr_read(clr, address, Thread_m_OSThreadId, &os_id))
        return false;
    uint64_t context = allocation_context(clr, address);
    *thread = (struct clr_thread){
        .address = address,
        .managed_id = (uint32_t)id,
        .os_id = os_id == (uint32_t)SWITCHED_OUT_ID ? 0 : os_id,
        .state = (uint32_t)clr_read_or_zero(clr, address, Thread_m_State),
        .cooperative = clr_read_or_zero(clr, address, Thread_m_fPreemptiveGCDisabled) != 0,
        .top_frame = clr_read_or_zero(clr, address, Thread_m_pFrame),
        .stack_base = clr_read_or_zero(clr, address, Thread_m_CacheStackBase),
        .stack_limit = clr_read_or_zero(clr, address, Thread_m_CacheStackLimit),
        .allocation_pointer = clr_read_or_zero(clr, context, gc_alloc_context_alloc_ptr),
        .allocation_limit = clr_read_or_zero(clr, context, gc_alloc_context_alloc_limit),
    };
    return true;
}

static bool dispenser_lists(struct store_walk *walk, const struct clr_thread *thread)
{
    return thread->managed_id <= walk->highest_id &&
           clr_pointer_or_zero(walk->clr, walk->id_table + 8 * (uint64_t)thread->managed_id) == thread->address;
}

static bool looks_like_a_thread(struct store_walk *walk, const struct clr_thread *thread)
{
    return dispenser_lists(walk, thread) ||
           (thread->managed_id && thread->managed_id <= MAX_MANAGED_THREADS && !(thread->os_id >> LONGEST_ID_BITS) &&
            !((thread->stack_base - thread->stack_limit) >> LARGEST_STACK_BITS) &&
            (thread->stack_base || !clr_thread_is_live(thread) || !clr_has(walk->clr, Thread_m_CacheStackBase)) &&
            clr_read_or_zero(walk->clr, thread->address, Thread_m_fPreemptiveGCDisabled) <= 1);
}

static void add_thread(struct store_walk *walk, const struct clr_thread *thread)
{
    vector_push(&walk->threads, *thread);
    map_put_address(&walk->place, thread->address, walk->threads.count);
}

static enum list_ending walk_list(struct store_walk *walk)
{
    struct clr *clr = walk->clr;
    struct thread_store *store = walk->store;
    store->last_link = store->address + clr_value_or_zero(clr, ThreadStore_m_ThreadList);
    while (process_read_u64(clr->process, store->last_link, &store->last_link_value)) {
        uint64_t link = store->last_link_value, address = link - layout_link_target(&clr->layout);
        struct clr_thread thread;
        if (!link)
            return LIST_ENDS;
        if (map_has(&walk->place, address) || walk->threads.count >= MAX_MANAGED_THREADS)
            return LIST_LOOPS;
        if (!read_thread(clr, address, &thread))
            return clr_pointer_is_wild(clr, link) || dump_status(clr->process->dump, link) == MEMORY_PRESENT
                       ? LIST_BROKEN
                       : LIST_ABSENT;
        if (!looks_like_a_thread(walk, &thread))
            return LIST_BROKEN;
        thread.in_list = true;
        add_thread(walk, &thread);
        store->last_link = address + clr_value_or_zero(clr, Thread_m_Link);
    }
    return LIST_ABSENT;
}

/* A free slot of the id table holds the next free id. That is no address, so read_thread() rejects it. */
static void walk_dispenser(struct store_walk *walk)
{
    for (uint64_t id = 1; id <= walk->highest_id; id++) {
        uint64_t address = clr_pointer_or_zero(walk->clr, walk->id_table + 8 * id);
        uint64_t place = map_get_address(&walk->place, address);
        struct clr_thread thread;
        if (place && walk->threads.items) {
            walk->threads.items[place - 1].in_dispenser = true;
        } else if (read_thread(walk->clr, address, &thread) && thread.managed_id == id) {
            thread.in_dispenser = true;
            add_thread(walk, &thread);
        }
    }
}

static void read_header(struct clr *clr, struct thread_store *store)
{
    uint64_t address = clr_global_or_zero(clr, global_s_pThreadStore);
    *store = (struct thread_store){
        .address = address,
        .tail = clr_read_or_zero(clr, address + clr_value_or_zero(clr, ThreadStore_m_ThreadList), SList_m_pTail),
        .recorded_count = (uint32_t)clr_read_or_zero(clr, address, ThreadStore_m_ThreadCount),
        .lock_owner_os_id = clr_read_or_zero(clr, address, CrstBase_m_ownerThreadId),
        .lock_recursion = (uint32_t)clr_read_or_zero(clr, address, CrstBase_m_recursion),
        .holder = clr_read_or_zero(clr, address, ThreadStore_m_HoldingThread),
        .holder_os_id = clr_read_or_zero(clr, address, ThreadStore_m_holderthreadid),
        .finalizer = clr_global_or_zero(clr, global_g_pFinalizerThread),
        .suspender = clr_global_or_zero(clr, global_g_pSuspensionThread),
    };
    if (store->holder_os_id && clr_has(clr, constant_holder_is_stack_base))
        store->holder_os_id = store->lock_owner_os_id;
}

const struct thread_store *clr_thread_store(struct clr *clr)
{
    if (clr->thread_store)
        return clr->thread_store;
    struct thread_store *store = clr->thread_store = arena_new(&clr->arena, struct thread_store);
    if (clr->seam) {
        clr->seam->read_threads(clr, store);
        return store;
    }
    read_header(clr, store);
    uint64_t dispenser = clr_global_or_zero(clr, global_g_pThinLockThreadIdDispenser);
    struct store_walk walk = {
        .clr = clr,
        .store = store,
        .id_table = clr_read_or_zero(clr, dispenser, IdDispenser_m_idToThread),
        .highest_id = clr_read_or_zero(clr, dispenser, IdDispenser_m_highest_id),
    };
    store->has_dispenser = walk.id_table && walk.highest_id <= MAX_MANAGED_THREADS;
    if (!store->has_dispenser)
        walk.highest_id = 0;
    store->ending = walk_list(&walk);
    store->listed_count = walk.threads.count;
    walk_dispenser(&walk);
    store->items = arena_copy(&clr->arena, walk.threads.items, walk.threads.count, sizeof *store->items);
    store->count = walk.threads.count;
    vector_free(&walk.threads);
    map_free(&walk.place);
    return store;
}

bool clr_thread_is_live(const struct clr_thread *thread)
{
    return thread->os_id && !(thread->state & (THREAD_DEAD | THREAD_UNSTARTED));
}

uint64_t clr_thread_object(struct clr *clr, const struct clr_thread *thread)
{
    if (clr->seam)
        return clr->seam->thread_object(clr, thread);
    return clr_pointer_or_zero(clr, clr_read_or_zero(clr, thread->address, Thread_m_ExposedObject));
}

const char *clr_thread_name(struct clr *clr, const struct clr_thread *thread)
{
    return clr_string(clr, clr_read_or_zero(clr, clr_thread_object(clr, thread), ThreadBaseObject_m_Name));
}

static uint64_t tracked_exception(struct clr *clr, uint64_t tracker)
{
    uint64_t thrown = clr_read_or_zero(clr, tracker, ExceptionTracker_m_hThrowable);
    return clr_value_or_zero(clr, constant_tracker_holds_object) ? thrown : clr_pointer_or_zero(clr, thrown);
}

uint64_t clr_thread_current_exception(struct clr *clr, const struct clr_thread *thread)
{
    return tracked_exception(clr, clr_read_or_zero(clr, thread->address, Thread_m_pCurrentTracker));
}

uint64_t clr_thread_last_thrown(struct clr *clr, const struct clr_thread *thread)
{
    return clr_pointer_or_zero(clr, clr_read_or_zero(clr, thread->address, Thread_m_LastThrownObjectHandle));
}

/* No release publishes where a Thread keeps the replaced return address, so search for it. */
uint64_t clr_thread_hijacked_return(struct clr *clr, const struct clr_thread *thread, uint64_t slot)
{
    if (clr->seam)
        return clr->seam->hijacked_return(clr, thread, slot);
    if (!(thread->state & THREAD_HIJACKED))
        return 0;
    /* It is the word before the one that holds the address of the stack slot. */
    for (uint64_t offset = 8; offset < clr_value_or_zero(clr, sizeof_Thread) && offset < MAX_LIST_LENGTH; offset += 8)
        if (clr_pointer_or_zero(clr, thread->address + offset) == slot)
            return clr_pointer_or_zero(clr, thread->address + offset - 8);
    return 0;
}

address_list clr_thread_nested_exceptions(struct clr *clr, const struct clr_thread *thread)
{
    address_list objects = {0};
    uint64_t tracker = clr_read_or_zero(clr, thread->address, Thread_m_pCurrentTracker);
    while (objects.count < MAX_INNER_EXCEPTIONS &&
           (tracker = clr_read_or_zero(clr, tracker, ExceptionTracker_m_pPrevNestedInfo)) != 0)
        vector_push(&objects, tracked_exception(clr, tracker));
    return objects;
}
