/* NativeAOT's Threads. Each lies in the thread-local storage of its OS thread, and is listed only while that lives. */
#include "aot/program.h"
#include "base/budgets.h"

enum {
    /* In a Thread, in every release. */
    THREAD_HIJACKED_SLOT = 104,
    THREAD_HIJACKED_RETURN = 112,
    THREAD_STATICS_ROOT = 152,
    THREAD_STACK_LOW = 168,
    THREAD_STACK_HIGH = 176,
    THREAD_OS_ID = 184,
    FLAG_ATTACHED = 1,
    FLAG_GC_THREAD = 0x20,

    /* In a System.Threading.Thread, its ThreadWaitInfo and its ManagedThreadId. */
    OBJECT_MANAGED_ID = 24,
    OBJECT_WAIT_INFO = 72,
    OBJECT_STATE = 80,
    WAIT_INFO_THREAD = 8,
    MANAGED_ID_NUMBER = 8,
    STATE_BACKGROUND = 0x4,
    STATE_WAITING = 0x20,
    STATE_POOL_WORKER = 0x1000,

    /* In an ExInfo, which describes an exception that is being thrown or handled. */
    EXCEPTION_CONTEXT = 8,
    EXCEPTION_KIND = 24,
    KIND_HARDWARE_FAULT = 2,

    LONGEST_ID_BITS = 40,
    OUTERMOST_CALL_SEARCH = 16 << 10,
    FIRST_THREADS = 8,
};

uint64_t aot_thread_statics_slot(struct clr *clr, const struct clr_thread *thread)
{
    return clr_pointer_or_zero(clr, thread->address + THREAD_STATICS_ROOT);
}

uint64_t aot_thread_object(struct clr *clr, const struct clr_thread *thread)
{
    return map_get_address(&program_of(clr)->thread_objects, thread->address);
}

static uint64_t member_or_zero(struct clr *clr, uint64_t object, uint64_t offset)
{
    return object && object % 8 == 0 ? clr_pointer_or_zero(clr, object + offset) : 0;
}

/*
 * One object holds all the statics of a thread, in an order that differs between programs. A Thread object there is
 * known by its wait info, which points back. It is the thread's own if the statics also hold its ManagedThreadId.
 */
static void read_identity(struct clr *clr, struct clr_thread *thread)
{
    struct method_table table;
    struct map held = {0};
    uint64_t statics = clr_pointer_or_zero(clr, aot_thread_statics_slot(clr, thread)), id = 0;
    uint64_t id_type = aot_core_type(clr, "System.Threading.ManagedThreadId"), own = 0;
    if (!method_table_read(clr, object_method_table(clr, statics), &table) || table.base_size > MAX_THREAD_STATICS_SIZE)
        return;
    for (uint64_t offset = 8; offset + 8 < table.base_size && clr_may_search(clr, offset / 8); offset += 8)
        map_add(&held, member_or_zero(clr, statics, offset));
    for (uint64_t offset = 8; offset + 8 < table.base_size && !own && held.count; offset += 8) {
        uint64_t object = member_or_zero(clr, statics, offset);
        if (object && id_type && object_method_table(clr, object) == id_type)
            id = object;
        if (object && member_or_zero(clr, member_or_zero(clr, object, OBJECT_WAIT_INFO), WAIT_INFO_THREAD) == object &&
            map_has(&held, member_or_zero(clr, object, OBJECT_MANAGED_ID)))
            own = object;
    }
    map_free(&held);
    map_put_address(&program_of(clr)->thread_objects, thread->address, own);
    thread->managed_id =
        (uint32_t)member_or_zero(clr, own ? member_or_zero(clr, own, OBJECT_MANAGED_ID) : id, MANAGED_ID_NUMBER);
    uint64_t state = member_or_zero(clr, own, OBJECT_STATE);
    if (own && !(state & STATE_BACKGROUND))
        thread->state &= ~(uint32_t)THREAD_BACKGROUND;
    thread->state |=
        (state & STATE_WAITING ? THREAD_INTERRUPTIBLE : 0) | (state & STATE_POOL_WORKER ? THREAD_POOL_WORKER : 0);
}

static bool read_thread(struct clr *clr, uint64_t address, struct clr_thread *thread)
{
    const struct aot_release *release = program_of(clr)->release;
    uint64_t context = address + release->allocation_context;
    uint64_t flags = member_or_zero(clr, address, release->thread_flags);
    *thread = (struct clr_thread){
        .address = address,
        .os_id = member_or_zero(clr, address, THREAD_OS_ID),
        .state = THREAD_FULLY_INITIALIZED | THREAD_BACKGROUND |
                 (member_or_zero(clr, address, THREAD_HIJACKED_SLOT) ? THREAD_HIJACKED : 0),
        .top_frame = member_or_zero(clr, address, release->transition_frame),
        .stack_base = member_or_zero(clr, address, THREAD_STACK_HIGH),
        .stack_limit = member_or_zero(clr, address, THREAD_STACK_LOW),
        .allocation_pointer = clr_read_or_zero(clr, context, gc_alloc_context_alloc_ptr),
        .allocation_limit = clr_read_or_zero(clr, context, gc_alloc_context_alloc_limit),
        .in_list = true,
    };
    thread->cooperative = !thread->top_frame && !(flags & FLAG_GC_THREAD);
    if (!(flags & FLAG_ATTACHED) || !thread->os_id || thread->os_id >> LONGEST_ID_BITS ||
        thread->stack_limit >= thread->stack_base)
        return false;
    read_identity(clr, thread);
    if (thread->os_id == clr->process->dump->pid && !aot_thread_object(clr, thread))
        thread->state &= ~(uint32_t)THREAD_BACKGROUND;
    return true;
}

static enum list_ending walk_list(struct clr *clr, struct thread_store *store, struct map *seen)
{
    VECTOR(struct clr_thread) threads = {0};
    enum list_ending ending = LIST_ABSENT;
    for (store->last_link = store->address;
         process_read_u64(clr->process, store->last_link, &store->last_link_value);) {
        struct clr_thread thread;
        uint64_t address = store->last_link_value;
        if (!address || !map_add(seen, address) || threads.count >= MAX_MANAGED_THREADS) {
            ending = address ? LIST_LOOPS : LIST_ENDS;
            break;
        }
        if (!read_thread(clr, address, &thread)) {
            bool saved = dump_status(clr->process->dump, address + THREAD_OS_ID) == MEMORY_PRESENT;
            ending = saved || clr_pointer_is_wild(clr, address) ? LIST_BROKEN : LIST_ABSENT;
            break;
        }
        vector_push(&threads, thread);
        store->last_link = address + program_of(clr)->release->next_thread;
    }
    store->items = arena_copy(&clr->arena, threads.items, threads.count, sizeof *threads.items);
    store->count = store->listed_count = threads.count;
    store->recorded_count = (uint32_t)threads.count;
    vector_free(&threads);
    return ending;
}

/* The runtime does not publish its finalizer. A Thread lies just above its stack, so the outermost call is near. */
static bool runs_finalizers(struct clr *clr, const struct clr_thread *thread)
{
    for (uint64_t slot = thread->address - 8;
         thread->address - slot < OUTERMOST_CALL_SEARCH && thread_stack_holds(thread, slot); slot -= 8) {
        const struct code *code = aot_code_at(clr, clr_pointer_or_zero(clr, slot) - 1);
        if (code)
            return code->record && strcmp(code->record, FINALIZER_LOOP) == 0;
    }
    return false;
}

void aot_read_threads(struct clr *clr, struct thread_store *store)
{
    struct map seen = {0};
    store->address = clr_pointer_or_zero(clr, program_of(clr)->runtime.instance);
    store->has_one_route = true;
    store->ending = walk_list(clr, store, &seen);
    map_free(&seen);
    /* It is among the first to start, and so among the last of the list. */
    for (size_t i = store->count; i-- > 0 && store->count - i <= FIRST_THREADS && !store->finalizer;)
        store->finalizer = runs_finalizers(clr, &store->items[i]) ? store->items[i].address : 0;
}

uint64_t aot_hijacked_return(struct clr *clr, const struct clr_thread *thread, uint64_t slot)
{
    return member_or_zero(clr, thread->address, THREAD_HIJACKED_SLOT) == slot
               ? member_or_zero(clr, thread->address, THREAD_HIJACKED_RETURN)
               : 0;
}

/* The runtime resumes a thread that faulted in a stub without a caller. Only the ExInfo has the fault's registers. */
static struct runtime_frame fault_frame(struct clr *clr, uint64_t exception)
{
    static const uint8_t ORDER[] = {X64_RSP, X64_RBP, X64_RAX, X64_RBX, X64_RDX, X64_R12, X64_R13, X64_R14, X64_R15};
    uint64_t context = member_or_zero(clr, exception, EXCEPTION_CONTEXT), value;
    struct runtime_frame frame = {.address = exception,
                                  .name = "HardwareException",
                                  .shape = FRAME_FAULT,
                                  .interrupted = true,
                                  .ends_stub = true};
    frame.caller.pc = member_or_zero(clr, context, 0);
    for (size_t i = 0; i < COUNT_OF(ORDER); i++)
        if (process_read_u64(clr->process, context + 8 * (i + 1), &value))
            register_set(&frame.caller, ORDER[i], value);
    return frame;
}

runtime_frames aot_frame_chain(struct clr *clr, const struct clr_thread *thread)
{
    runtime_frames frames = {0};
    uint64_t previous = 0;
    for (uint64_t exception = clr_read_or_zero(clr, thread->address, Thread_m_pCurrentTracker);
         exception > previous && thread_stack_holds(thread, exception) && frames.count < MAX_FRAME_CHAIN;
         previous = exception, exception = clr_read_or_zero(clr, exception, ExceptionTracker_m_pPrevNestedInfo))
        if (member_or_zero(clr, exception, EXCEPTION_KIND) & KIND_HARDWARE_FAULT)
            vector_push(&frames, fault_frame(clr, exception));
    return frames;
}
