/* The store's list is compared with its own counts, with the id dispenser, and with what the OS threads are running. */
#include "checks/check.h"
#include "clr/names.h"

static size_t count_managed_frames(const struct stack *stack)
{
    size_t count = 0;
    vector_each (frame, &stack->frames)
        count += frame->kind == FRAME_MANAGED && frame->trust <= TRUST_FRAME_POINTER;
    return count;
}

/*
 * A native thread that calls back into managed code has one managed frame, its entry, before the runtime makes it a
 * Thread, and that Thread has an id before it is linked.
 */
static bool is_orphan(struct check *check, struct thread *thread, const struct thread_store *store)
{
    const struct clr_thread *managed = thread->managed;
    if (managed && managed->in_list)
        return false;
    if (managed && clr_thread_is_live(managed) && managed->state & THREAD_FULLY_INITIALIZED && thread->os)
        return true;
    /* A Thread that the list holds, but that could not be joined to its OS thread, may be this one's. */
    for (size_t i = check->target->os_thread_count; !managed && i < check->target->threads.count; i++)
        if (clr_thread_is_live(check->target->threads.items[i].managed) && !thread->os_id)
            return false;
    return store->ending != LIST_ABSENT && count_managed_frames(thread_stack(check->target, thread)) > 1;
}

static const char *outermost_user_method(struct check *check, const struct stack *stack)
{
    for (size_t i = stack->frames.count; i-- > 0;)
        if (stack->frames.items[i].kind == FRAME_MANAGED && is_user_method(check, stack->frames.items[i].method))
            return clr_method_name(check->clr, stack->frames.items[i].method);
    return NULL;
}

static void report_orphan(struct check *check, struct thread *thread)
{
    const struct stack *stack = thread_stack(check->target, thread);
    const char *method = innermost_user_method(check, stack, 0);
    struct finding *finding = add_finding(check, FINDING_THREAD_ORPHAN, "%s %s, but is not in the thread store's list",
                                          describe_thread(check, thread),
                                          count_managed_frames(stack) ? "runs managed code" : "has a live Thread");
    add_thread(finding, thread);
    add_evidence(finding, "address", thread->managed ? json_address(thread->managed->address) : json_null());
    add_evidence(finding, "managed_id", json_id(thread->managed ? thread->managed->managed_id : 0));
    add_evidence(finding, "method", json_text(method));
    if (thread->managed)
        add_detail(check, finding, "its Thread, at 0x%" PRIx64 ", still holds managed id %" PRIu32,
                   thread->managed->address, thread->managed->managed_id);
    add_detail(check, finding, "a GC neither stops it nor sees the objects on its stack");
    finding->subject = outermost_user_method(check, stack);
}

static uint64_t link_of(struct clr *clr, const struct clr_thread *thread)
{
    return thread->address + layout_link_target(&clr->layout);
}

/* Of the Threads that the list does not reach, the one that none of the others links to. */
static const struct clr_thread *first_lost_thread(struct clr *clr, const struct thread_store *store)
{
    struct map linked = {0};
    const struct clr_thread *first = NULL;
    for (size_t i = store->listed_count; i < store->count; i++)
        map_add(&linked, clr_pointer(clr, link_of(clr, &store->items[i])));
    for (size_t i = store->listed_count; i < store->count && !first; i++)
        if (!map_has(&linked, link_of(clr, &store->items[i])))
            first = &store->items[i];
    map_free(&linked);
    return first;
}

static void report_broken_list(struct check *check, const struct thread_store *store)
{
    const char *problem = store->ending == LIST_LOOPS    ? "loops"
                          : store->ending == LIST_BROKEN ? "has a corrupted link"
                                                         : "ends before its last Thread";
    struct finding *finding =
        add_finding(check, FINDING_THREAD_LIST_BROKEN, "the thread store's list %s, after %zu of %" PRIu32 " Threads",
                    problem, store->listed_count, store->recorded_count);
    const struct clr_thread *lost = first_lost_thread(check->clr, store);
    add_evidence(finding, "address", json_address(store->last_link));
    add_evidence(finding, "field", json_string("link"));
    add_bad_pointer(check, finding, store->last_link, store->last_link_value, lost ? link_of(check->clr, lost) : 0);
    add_evidence(finding, "listed", json_integer((json_int_t)store->listed_count));
    add_evidence(finding, "recorded", json_integer(store->recorded_count));
    finding->subject = "link";
}

/* The link that passes over a Thread whose own link still leads on into the list; or 0. */
static uint64_t skipping_link(struct clr *clr, const struct thread_store *store)
{
    const struct clr_thread *lost = first_lost_thread(clr, store);
    uint64_t next = lost ? link_of(clr, lost) : 0;
    for (size_t steps = store->listed_count; steps < store->count; steps++) {
        next = clr_pointer(clr, next);
        for (size_t i = 0; next && i < store->listed_count; i++)
            if (link_of(clr, &store->items[i]) == next)
                return i ? link_of(clr, &store->items[i - 1])
                         : store->address + clr_value(clr, ThreadStore_m_ThreadList);
        if (steps - store->listed_count > 64)
            break;
    }
    return 0;
}

static void report_wrong_count(struct check *check, const struct thread_store *store)
{
    struct finding *finding = add_finding(check, FINDING_THREAD_COUNT_WRONG,
                                          "the thread store counts %" PRIu32 " Threads, and its list holds %zu",
                                          store->recorded_count, store->listed_count);
    uint64_t link = skipping_link(check->clr, store);
    add_evidence(finding, "address",
                 json_address(link ? link : store->address + clr_value(check->clr, ThreadStore_m_ThreadCount)));
    add_evidence(finding, "field", json_string(link ? "link" : "count"));
    add_evidence(finding, "listed", json_integer((json_int_t)store->listed_count));
    add_evidence(finding, "recorded", json_integer(store->recorded_count));
    if (link)
        add_detail(check, finding, "the link at 0x%" PRIx64 " passes over a Thread", link);
    finding->subject = "count";
}

/* The tail lags behind when the last Thread was cut out; then the tail is the only Thread that is lost. */
static bool ends_early(const struct thread_store *store, size_t orphans)
{
    return store->tail && store->tail != store->last_link && orphans != 1;
}

void check_thread_store(struct check *check)
{
    const struct thread_store *store = clr_thread_store(check->clr);
    check->result->examined = store->count;
    if (store->ending == LIST_ABSENT) {
        check_partial(check, "the dump lacks part of the thread store's list");
        return;
    }
    size_t orphans = 0;
    vector_each (thread, &check->target->threads) {
        if (is_orphan(check, thread, store) && should_report(check, FINDING_THREAD_ORPHAN, (uintptr_t)thread)) {
            report_orphan(check, thread);
            orphans++;
        }
    }
    /* Whoever holds the lock may be half way through adding or removing one Thread. */
    bool changing = (store->lock_owner_os_id || store->holder_os_id) && !orphans &&
                    store->listed_count + 1 - store->recorded_count <= 2;
    if (store->ending != LIST_ENDS || (!changing && ends_early(store, orphans)))
        report_broken_list(check, store);
    else if (!changing && store->listed_count != store->recorded_count)
        report_wrong_count(check, store);
    if (!store->has_dispenser)
        check_partial(check, "the dump lacks the dispenser of managed ids");
}
