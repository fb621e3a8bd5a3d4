/* The dispenser of managed ids leads to Threads even when their list is broken. Their stacks and links prove them. */
#include "base/budgets.h"
#include "layout/calibrate/probe.h"

enum {
    THREAD_REACH = 1024, /* the members that we look for lie in a Thread's first bytes */
    ID_REACH = 128,
    STORE_REACH = 512,
    OBJECT_REACH = 96,
    /* struct SList */
    LIST_HEAD = 8,
    LIST_TAIL = 16,
    LIST_SIZE = 24,
    LARGEST_CONTEXT = 1 << 24,
    OS_ID_SPREAD = 1 << 24,
};

static const uint64_t LARGEST_STACK = UINT64_C(1) << 32, LARGEST_OS_ID = UINT64_C(1) << 40;

/* NULL unless exactly one thread's stack pointer lies in the range. */
static const struct dump_thread *thread_between(const struct calibration *state, uint64_t limit, uint64_t base)
{
    const struct dump_thread *found = NULL;
    vector_each (thread, &state->process->dump->threads) {
        uint64_t sp = thread->registers.value[state->process->arch->sp];
        if (sp < limit || sp >= base)
            continue;
        if (found)
            return NULL;
        found = thread;
    }
    return found;
}

/* A Thread that has not started has no stack, and one that handles a signal may run on another. */
static enum testimony holds_stack_bounds(const struct calibration *state, uint64_t thread, uint64_t offset)
{
    uint64_t base = word_at(state, thread + offset), limit = word_at(state, thread + offset + 8);
    if (base - limit > LARGEST_STACK || base % 16)
        return AGAINST;
    return limit && thread_between(state, limit, base) ? FOR : SILENT;
}

static enum testimony links_to(const struct calibration *state, uint64_t thread, uint64_t link, uint64_t target)
{
    uint64_t next = word_at(state, thread + link) - target;
    if (next != thread && sample_holds(&state->threads, next))
        return FOR;
    /* The last Thread has no successor, and the sample may lack one. */
    return next + target == 0 || member_of(state, next, Thread_m_ThreadId) > SAMPLE_SIZE ? SILENT : AGAINST;
}

static enum testimony links_to_link(const struct calibration *state, uint64_t thread, uint64_t offset)
{
    return links_to(state, thread, offset, offset);
}

static enum testimony links_to_thread(const struct calibration *state, uint64_t thread, uint64_t offset)
{
    return links_to(state, thread, offset, 0);
}

static bool find_link(struct calibration *state)
{
    if (put_to_vote(state, Thread_m_Link, &state->threads, THREAD_REACH, links_to_link))
        return true;
    if (!put_to_vote(state, Thread_m_Link, &state->threads, THREAD_REACH, links_to_thread))
        return false;
    layout_set(state->found, constant_links_point_to_threads, 1);
    return true;
}

static void collect_threads(struct calibration *state, uint64_t table, uint64_t id_offset)
{
    state->threads.count = 0;
    for (uint64_t id = 1; id <= SAMPLE_SIZE; id++) {
        uint64_t thread = word_at(state, table + 8 * id);
        if (number_at(state, thread + id_offset, 4) == id)
            vector_push(&state->threads, thread);
    }
}

/* The finalizer has the id 2 and never ends. */
static bool is_table_of_threads(struct calibration *state, uint64_t table)
{
    uint64_t finalizer = word_at(state, table + 16);
    for (uint64_t offset = 0; is_pointer(state, finalizer) && offset < ID_REACH; offset += 4) {
        if (number_at(state, finalizer + offset, 4) != 2)
            continue;
        collect_threads(state, table, offset);
        layout_set(state->found, Thread_m_ThreadId, offset);
        if (state->threads.count >= 2 &&
            put_to_vote(state, Thread_m_CacheStackBase, &state->threads, THREAD_REACH, holds_stack_bounds) &&
            find_link(state)) {
            layout_set(state->found, Thread_m_CacheStackLimit, offset_of(state, Thread_m_CacheStackBase) + 8);
            return true;
        }
        layout_drop(state->found, Thread_m_ThreadId);
        layout_drop(state->found, Thread_m_CacheStackBase);
    }
    return false;
}

static enum testimony holds_highest_id(const struct calibration *state, uint64_t dispenser, uint64_t offset)
{
    uint64_t highest = number_at(state, dispenser + offset, 4);
    return for_if(highest >= member_of(state, *vector_last(&state->threads), Thread_m_ThreadId) &&
                  highest <= MAX_MANAGED_THREADS);
}

static bool find_dispenser(struct calibration *state)
{
    address_list places = places_of(state, global_g_pThinLockThreadIdDispenser);
    vector_each (place, &places) {
        uint64_t dispenser = word_at(state, *place);
        for (uint64_t offset = 0; is_pointer(state, dispenser) && offset < STORE_REACH; offset += 8) {
            if (!is_table_of_threads(state, word_at(state, dispenser + offset)))
                continue;
            layout_set(state->found, global_g_pThinLockThreadIdDispenser, *place);
            layout_set(state->found, IdDispenser_m_idToThread, offset);
            put_to_vote(state, IdDispenser_m_highest_id, &(address_list){.items = &dispenser, .count = 1}, offset,
                        holds_highest_id);
            return true;
        }
    }
    return false;
}

static bool is_link_to_a_thread(const struct calibration *state, uint64_t link)
{
    return sample_holds(&state->threads, link - layout_link_target(state->found));
}

/*
 * The count is taken to follow the list whatever its value. Looking for the right value would hide a wrong count
 * wherever a neighbour holds the right one.
 */
static bool is_thread_list(struct calibration *state, uint64_t store, uint64_t offset)
{
    uint64_t list = store + offset;
    bool bare = state->found->has[constant_links_point_to_threads];
    uint64_t count = offset + (bare ? 8 : LIST_SIZE);
    if (!(bare ? is_link_to_a_thread(state, word_at(state, list))
               : word_at(state, list + LIST_HEAD) == list &&
                     (is_link_to_a_thread(state, word_at(state, list)) ||
                      is_link_to_a_thread(state, word_at(state, list + LIST_TAIL)))) ||
        number_at(state, store + count, 4) - 1 >= MAX_MANAGED_THREADS)
        return false;
    layout_set(state->found, ThreadStore_m_ThreadList, offset);
    layout_set(state->found, ThreadStore_m_ThreadCount, count);
    if (!bare) {
        layout_set(state->found, SList_m_pHead, LIST_HEAD);
        layout_set(state->found, SList_m_pTail, LIST_TAIL);
    }
    return true;
}

/* A neighbour in memory reaches the same list from further away, so the nearest candidate is the store. */
static void find_store(struct calibration *state)
{
    address_list places = places_of(state, global_s_pThreadStore);
    for (uint64_t offset = 0; offset < STORE_REACH; offset += 8) {
        vector_each (place, &places) {
            uint64_t store = word_at(state, *place);
            if (store && !sample_holds(&state->threads, store) && is_thread_list(state, store, offset)) {
                layout_set(state->found, global_s_pThreadStore, *place);
                return;
            }
        }
    }
}

static void find_finalizer(struct calibration *state)
{
    address_list places = places_of(state, global_g_pFinalizerThread);
    vector_each (place, &places) {
        uint64_t thread = word_at(state, *place);
        if (sample_holds(&state->threads, thread) && member_of(state, thread, Thread_m_ThreadId) == 2) {
            layout_set(state->found, global_g_pFinalizerThread, *place);
            return;
        }
    }
}

static const struct dump_thread *os_thread_of(const struct calibration *state, uint64_t thread)
{
    return thread_between(state, member_of(state, thread, Thread_m_CacheStackLimit),
                          member_of(state, thread, Thread_m_CacheStackBase));
}

static enum testimony holds_recorded_id(const struct calibration *state, uint64_t thread, uint64_t offset)
{
    const struct dump_thread *os = os_thread_of(state, thread);
    return os && os->os_id ? for_if(word_at(state, thread + offset) == os->os_id) : SILENT;
}

/* For a dump without ids: each Thread has its own, near those of the others, and a handle follows it. */
static enum testimony holds_some_id(const struct calibration *state, uint64_t thread, uint64_t offset)
{
    uint64_t id = word_at(state, thread + offset), other = state->threads.items[state->threads.items[0] == thread];
    uint64_t other_id = word_at(state, other + offset);
    if (!os_thread_of(state, thread))
        return SILENT;
    return for_if(id && id < LARGEST_OS_ID && id != other_id && id - other_id + OS_ID_SPREAD < 2 * OS_ID_SPREAD &&
                  offset > offset_of(state, Thread_m_CacheStackLimit) && !is_pointer(state, id) &&
                  is_pointer(state, word_at(state, thread + offset + 8)));
}

/* Its state and its mode come first. With no Frame on the stack, the pointer is all ones. */
static enum testimony holds_top_frame(const struct calibration *state, uint64_t thread, uint64_t offset)
{
    uint64_t frame = word_at(state, thread + offset);
    bool on_stack = frame >= member_of(state, thread, Thread_m_CacheStackLimit) &&
                    frame < member_of(state, thread, Thread_m_CacheStackBase);
    return for_if(offset >= 8 && (frame == UINT64_MAX || on_stack) && number_at(state, thread + offset - 8, 4) &&
                  number_at(state, thread + offset - 4, 4) <= 1);
}

/* A handle of its System.Threading.Thread, which points back. */
static enum testimony holds_own_object(const struct calibration *state, uint64_t thread, uint64_t offset)
{
    uint64_t handle = word_at(state, thread + offset), object = word_at(state, handle);
    if (!is_pointer(state, handle))
        return AGAINST;
    for (uint64_t field = 8; object && field < OBJECT_REACH; field += 8)
        if (word_at(state, object + field) == thread)
            return FOR;
    return SILENT;
}

/* A pointer into zeroed memory, a limit a little above it, and the count of bytes handed out so far. */
static enum testimony is_allocation_context(const struct calibration *state, uint64_t context)
{
    uint64_t pointer = word_at(state, context), limit = word_at(state, context + 8);
    uint64_t bytes = word_at(state, context + 16);
    if (!pointer && !limit)
        return SILENT;
    return for_if(is_pointer(state, pointer) && !word_at(state, pointer) && limit - pointer < LARGEST_CONTEXT &&
                  bytes && bytes >= limit - pointer && bytes < pointer);
}

static enum testimony holds_context(const struct calibration *state, uint64_t thread, uint64_t offset)
{
    return is_allocation_context(state, thread + offset);
}

static enum testimony leads_to_context(const struct calibration *state, uint64_t thread, uint64_t offset)
{
    uint64_t locals = word_at(state, thread + offset);
    if (!is_pointer(state, locals))
        return locals ? AGAINST : SILENT;
    return is_allocation_context(state, locals + offset_of(state, RuntimeThreadLocals_alloc_context));
}

static bool find_allocation_context(struct calibration *state)
{
    uint64_t end = offset_of(state, Thread_m_CacheStackBase);
    if (put_to_vote(state, Thread_m_alloc_context, &state->threads, end, holds_context))
        return true;
    for (uint64_t inner = 0; inner <= 8; inner += 8) {
        layout_set(state->found, RuntimeThreadLocals_alloc_context, inner);
        if (put_to_vote(state, Thread_m_pRuntimeThreadLocals, &state->threads, end, leads_to_context))
            return true;
    }
    layout_drop(state->found, RuntimeThreadLocals_alloc_context);
    return false;
}

void calibrate_threads(struct calibration *state)
{
    struct layout *found = state->found;
    const address_list *threads = &state->threads;
    if (!find_dispenser(state))
        return;
    find_store(state);
    find_finalizer(state);
    if (!put_to_vote(state, Thread_m_OSThreadId, threads, THREAD_REACH, holds_recorded_id))
        put_to_vote(state, Thread_m_OSThreadId, threads, THREAD_REACH, holds_some_id);
    if (put_to_vote(state, Thread_m_pFrame, threads, offset_of(state, Thread_m_ThreadId), holds_top_frame)) {
        layout_set(found, Thread_m_State, offset_of(state, Thread_m_pFrame) - 8);
        layout_set(found, Thread_m_fPreemptiveGCDisabled, offset_of(state, Thread_m_pFrame) - 4);
    }
    put_to_vote(state, Thread_m_ExposedObject, threads, THREAD_REACH, holds_own_object);
    if (find_allocation_context(state)) {
        layout_set(found, gc_alloc_context_alloc_ptr, 0);
        layout_set(found, gc_alloc_context_alloc_limit, 8);
    }
}
