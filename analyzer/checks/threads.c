/* The store's list is compared with its own counts, with the id dispenser, and with what the OS threads are running. */
#include "checks/check.h"
#include "clr/types/names.h"
#include "target/thread_facts.h"

static const char *outermost_user_method(struct check *check, const struct stack *stack)
{
    for (size_t i = stack->frames.count; i-- > 0;)
        if (stack->frames.items[i].kind == FRAME_MANAGED && is_user_method(check, stack->frames.items[i].method))
            return clr_method_name(check->clr, stack->frames.items[i].method);
    return NULL;
}

static uint64_t link_of(struct clr *clr, const struct clr_thread *thread)
{
    return thread->address + layout_link_target(&clr->layout);
}

static uint64_t link_slot(struct clr *clr, const struct clr_thread *thread)
{
    return thread->address + clr_value_or_zero(clr, Thread_m_Link);
}

/* For a lost Thread with a null link. Where the list keeps no tail, the store must still count it. */
static bool was_last(struct clr *clr, const struct thread_store *store, const struct clr_thread *lost)
{
    return clr_has(clr, SList_m_pTail) ? store->tail == link_of(clr, lost)
                                       : store->listed_count < store->recorded_count;
}

/* Where Threads are missing from the list. */
struct gap {
    uint64_t link; /* that passes over them; 0 when it is unknown */
    size_t length;
};

/* A lost Thread's own link still leads back into the list, or to its end, through those that were lost with it. */
static struct gap gap_from(struct check *check, const struct thread_store *store, const struct clr_thread *lost)
{
    struct clr *clr = check->clr;
    for (size_t length = 1; lost && length <= store->count - store->listed_count; length++) {
        uint64_t next;
        if (!clr_read(clr, lost->address, Thread_m_Link, &next))
            break;
        if (!next && was_last(clr, store, lost))
            return (struct gap){store->last_link, length};
        const struct thread *thread = target_thread_at(check->target, next - layout_link_target(&clr->layout));
        lost = thread ? thread->managed : NULL;
        if (lost && lost == store->items && lost->in_list)
            return (struct gap){store->address + clr_value_or_zero(clr, ThreadStore_m_ThreadList), length};
        if (lost && lost->in_list)
            return (struct gap){link_slot(clr, lost - 1), length};
    }
    return (struct gap){0};
}

static void report_orphan(struct check *check, const struct thread_store *store, struct thread *thread)
{
    const struct stack *stack = thread_stack(check->target, thread);
    const char *method = innermost_user_method(check, stack, 0);
    struct finding *finding = add_finding(
        check, FINDING_THREAD_ORPHAN, "%s %s, but is not in the thread store's list", describe_thread(check, thread),
        thread_managed_frame_count(check->target, thread) ? "runs managed code" : "has a live Thread");
    add_thread(finding, thread);
    add_evidence(finding, "address", thread->managed ? json_address(thread->managed->address) : json_null());
    add_evidence(finding, "managed_id", json_id(thread->managed ? thread->managed->managed_id : 0));
    add_evidence(finding, "method", json_text(method));
    if (thread->managed)
        add_detail(check, finding, "its Thread, at 0x%" PRIx64 ", still holds managed id %" PRIu32,
                   thread->managed->address, thread->managed->managed_id);
    uint64_t link = gap_from(check, store, thread->managed).link;
    add_evidence(finding, "field_address", link ? json_address(link) : json_null());
    if (link)
        add_detail(check, finding, "the link at 0x%" PRIx64 " passes over it", link);
    add_detail(check, finding, "a GC neither stops it nor sees the objects on its stack");
    finding->subject = outermost_user_method(check, stack);
}

/* Of the Threads that the list does not reach, the one that none of the others links to. */
static const struct clr_thread *first_lost_thread(struct clr *clr, const struct thread_store *store)
{
    struct map linked = {0};
    const struct clr_thread *first = NULL;
    for (size_t i = store->listed_count; i < store->count; i++)
        map_add(&linked, clr_pointer_or_zero(clr, link_slot(clr, &store->items[i])));
    for (size_t i = store->listed_count; i < store->count && !first; i++)
        if (!map_has(&linked, link_of(clr, &store->items[i])))
            first = &store->items[i];
    map_free(&linked);
    return first;
}

static void report_bad_link(struct check *check, const struct thread_store *store, uint64_t link, const char *problem)
{
    uint64_t found;
    if (!process_read_u64(check->clr->process, link, &found))
        return;
    struct finding *finding = add_finding(check, FINDING_THREAD_LIST_BROKEN, "the thread store's list %s", problem);
    const struct clr_thread *lost = first_lost_thread(check->clr, store);
    add_evidence(finding, "address", json_address(link));
    add_evidence(finding, "field", json_string("link"));
    add_bad_pointer(check, finding, link, found, lost ? link_of(check->clr, lost) : 0);
    add_evidence(finding, "listed", json_integer((json_int_t)store->listed_count));
    add_evidence(finding, "recorded", json_integer(store->recorded_count));
    finding->subject = "link";
}

static void report_broken_list(struct check *check, const struct thread_store *store)
{
    const char *problem = store->ending == LIST_LOOPS    ? "loops"
                          : store->ending == LIST_BROKEN ? "has a corrupted link"
                                                         : "ends before its last Thread";
    report_bad_link(check, store, store->last_link,
                    arena_format(&check->analysis->arena, "%s, after %zu of %" PRIu32 " Threads", problem,
                                 store->listed_count, store->recorded_count));
}

static void report_wrong_count(struct check *check, const struct thread_store *store)
{
    struct gap gap = gap_from(check, store, first_lost_thread(check->clr, store));
    uint64_t link = gap.link;
    /* Several orphans behind one link have one cause, which should come before them. */
    if (gap.length > 1) {
        report_bad_link(check, store, link,
                        arena_format(&check->analysis->arena, "has a link that passes over %zu Threads", gap.length));
        return;
    }
    struct finding *finding = add_finding(check, FINDING_THREAD_COUNT_WRONG,
                                          "the thread store counts %" PRIu32 " Threads, and its list holds %zu",
                                          store->recorded_count, store->listed_count);
    add_evidence(finding, "address",
                 json_address(link ? link : store->address + clr_value_or_zero(check->clr, ThreadStore_m_ThreadCount)));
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
        if (thread_is_orphan(check->target, thread) && should_report(check, FINDING_THREAD_ORPHAN, (uintptr_t)thread)) {
            report_orphan(check, store, thread);
            orphans++;
        }
    }
    /* Whoever holds the lock may be half way through adding or removing one Thread. */
    bool changing = (store->lock_owner_os_id || store->holder_os_id) && !orphans &&
                    store->listed_count + 1 - store->recorded_count <= 2;
    if (store->ending != LIST_ENDS || (!changing && ends_early(store, orphans)))
        report_broken_list(check, store);
    else if (!clr_has(check->clr, ThreadStore_m_ThreadCount) && !store->has_one_route)
        check_partial(check, "the layout lacks the thread store's count");
    else if (!changing && store->listed_count != store->recorded_count)
        report_wrong_count(check, store);
    if (!store->has_dispenser && !store->has_one_route)
        check_partial(check, "the dump lacks the dispenser of managed ids");
}
