/* syncblk, which also tells who waits. */
#include "clr/types/names.h"
#include "sos/heap/heap.h"
#include "target/waits/describe.h"
#include "target/waits/held_locks.h"

static const struct sos_column COLUMNS[] = {
    {"Index", "index", 5},         {"SyncBlock", "address", 16},      {"MonitorHeld", "held", 12},
    {"Recursion", "recursion", 9}, {"Owning Thread", "thread", -16},  {"Info", "os_id", 4},
    {"", "thread_index", 3},       {"SyncBlock Owner", "object", 18}, {"", "type", 0}};

static void print_monitor(struct sos *sos, const struct monitor *monitor)
{
    const struct thread *owner = monitor_owner(sos->target, monitor);
    bool orphaned = monitor->locked && (!owner || !clr_thread_is_live(owner->managed));
    sos_row(sos, COLUMNS, as_number(monitor->index), as_upper_pointer(monitor->sync_block),
            as_number(monitor->locked + 2 * (uint64_t)monitor->waiter_count), as_number(monitor->recursion),
            marked(as_upper_pointer(owner ? owner->managed->address : 0), orphaned ? "its owner is gone" : NULL),
            owner ? as_hex_id(owner->os_id, 0) : as_unknown("none"),
            owner && owner->os ? as_number((uint64_t)(owner - sos->target->threads.items)) : as_unknown(""),
            as_pointer(monitor->object), as_string(object_type_name(sos->clr, monitor->object)));
}

static void print_waits(struct sos *sos)
{
    static const struct sos_column WAITS[] = {{"Waiter", "waiter", 8}, {"Kind", "kind", -7},     {"Timed", "timed", -5},
                                              {"Owner", "owner", 8},   {"Object", "object", 16}, {"Type", "type", 0}};
    const struct wait_graph *graph = target_waits(sos->target);
    node_list waits = {0};
    for (size_t i = 0; i < sos->target->os_thread_count; i++) {
        const struct wait_node *need = node_need(graph->nodes.items[i]);
        if (need && need->address && need->kind != WAIT_SEMAPHORE &&
            (wait_kind_is_lock(need->kind) || need->kind == WAIT_JOIN))
            vector_push(&waits, graph->nodes.items[i]);
    }
    if (waits.count) {
        sos_literal(sos, "\nWaiting threads, as their stacks tell:\n");
        sos_table(sos, "waits", WAITS);
    } else {
        sos_begin_list(sos, "waits");
    }
    vector_each (waiter, &waits) {
        const struct wait_node *lock = node_need(*waiter);
        const struct thread *owner = node_owner(lock);
        sos_row(sos, WAITS, as_hex_id((*waiter)->thread->os_id, 0), as_string(wait_kind_name(lock->kind)),
                shown_as(as_boolean((*waiter)->timed), (*waiter)->timed ? "yes" : "no"),
                owner ? as_hex_id(owner->os_id, 0) : as_unknown("none"), as_pointer(lock->address),
                as_string(node_type_name(graph, lock)));
    }
    sos_end(sos);
    vector_free(&waits);
}

static void print_held_locks(struct sos *sos)
{
    static const struct sos_column LOCKS[] = {{"Owner", "owner", 8},     {"Kind", "kind", -7},
                                              {"Entries", "entries", 7}, {"Waiters", "waiters", 7},
                                              {"Object", "object", 16},  {"Type", "type", 0}};
    held_lock_list locks = target_held_locks(sos->target);
    sos_literal(sos, "\nHeld locks of every kind:\n");
    sos_table(sos, "locks", LOCKS);
    vector_each (lock, &locks)
        sos_row(sos, LOCKS, lock->owner ? as_hex_id(lock->owner->os_id, 0) : as_unknown("gone"),
                as_string(wait_kind_name(lock->kind)), as_number(lock->entries), as_number(lock->waiter_count),
                as_pointer(lock->object), as_string(object_type_name(sos->clr, lock->object)));
    sos_end(sos);
    vector_free(&locks);
}

bool sos_syncblk(struct sos *sos)
{
    bool all = false, with_locks = false;
    uint64_t index = 0;
    const struct sos_option options[] = {{"all", .given = &all}, {"locks", .given = &with_locks}};
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 1) ||
        (sos->operands.count && !sos_number(sos, sos->operands.items[0], &index)))
        return false;
    monitor_list monitors = {0};
    bool whole = clr_monitors(sos->clr, &monitors);
    if (!whole && !monitors.count)
        return sos_fail(sos, "the dump does not hold the sync blocks");
    if (!whole)
        sos_warn(sos, "Warning: the dump lacks some sync blocks.");
    sos_table(sos, "sync_blocks", COLUMNS);
    vector_each (monitor, &monitors)
        if (index ? monitor->index == index : all || monitor->locked || monitor->waiter_count)
            print_monitor(sos, monitor);
    sos_end(sos);
    uint64_t total = clr_sync_block_count(sos->clr);
    sos_line(sos, "-----------------------------");
    sos_field(sos, "Total           ", "count", as_number(total));
    sos_field(sos, "Free            ", "free", as_number(total - monitors.count));
    vector_free(&monitors);
    print_waits(sos);
    if (with_locks)
        print_held_locks(sos);
    return true;
}
