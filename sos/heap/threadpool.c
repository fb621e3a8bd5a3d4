/* threadpool: the pool's counts, its log and its queued work. */
#include "clr/types/type_lookup.h"
#include "sos/heap/heap.h"
#include "target/thread_pool.h"

static void print_items(struct sos *sos, const work_list *items)
{
    static const struct sos_column COLUMNS[] = {
        {"Queue", "queue", -17}, {"Object", "address", 16}, {"Type", "type", 0}};
    static const char *const QUEUES[] = {[QUEUE_HIGH_PRIORITY] = "[Global high-pri]",
                                         [QUEUE_GLOBAL] = "[Global]",
                                         [QUEUE_LOW_PRIORITY] = "[Global low-pri]",
                                         [QUEUE_LOCAL] = "[Local]"};
    sos_end_line(sos);
    sos_table(sos, "work_items", COLUMNS);
    for (size_t i = 0; i < items->count && !sos_stopped(sos); i++)
        sos_row(sos, COLUMNS, as_string(QUEUES[items->items[i].queue]), as_hex(items->items[i].address, 12),
                as_string(short_type_name(sos, items->items[i].method_table)));
    sos_end(sos);
    sos_end_line(sos);
}

static void print_work(struct sos *sos, bool listed, bool summed)
{
    work_list items = thread_pool_work(sos->target);
    if (listed)
        print_items(sos, &items);
    sos_field(sos, "Work items queued: ", "queued", as_number(items.count));
    if (summed) {
        struct type_tally tally = {0};
        vector_each (item, &items)
            type_tally_add(&tally, (struct type_total){item->method_table, 1, item->size});
        print_type_totals(sos, &tally.types, true);
        type_tally_free(&tally);
    }
    vector_free(&items);
}

static void print_hill_climbing(struct sos *sos)
{
    static const struct sos_column COLUMNS[] = {{"Time", "seconds", 10},
                                                {"Transition", "transition", -19},
                                                {"#New Threads", "threads", 12},
                                                {"#Samples", "samples", 9},
                                                {"Throughput", "throughput", 12}};
    decision_list decisions = thread_pool_decisions(sos->target);
    sos_literal(sos, "\nHill Climbing Log:\n");
    sos_table(sos, "hill_climbing", COLUMNS);
    vector_each (decision, &decisions) {
        struct text throughput = {0};
        value_append(sos->clr, decision->throughput, &throughput);
        sos_row(sos, COLUMNS, as_string(arena_format(&sos->arena, "%.2f", decision->milliseconds / 1000.0)),
                as_string(decision->reason), as_signed(decision->workers), as_signed(decision->samples),
                as_string(text_finish(&throughput, &sos->arena)));
    }
    sos_end(sos);
    vector_free(&decisions);
}

bool sos_threadpool(struct sos *sos)
{
    bool with_log = false, listed = false, summed = false;
    const struct sos_option options[] = {
        {"ti hc", .given = &with_log}, {"wi", .given = &listed}, {"stat summary", .given = &summed}};
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 0) || !require_heap(sos))
        return false;
    struct thread_pool pool;
    if (!thread_pool_read(sos->target, &pool))
        return sos_fail(sos, clr_core_type(sos->clr, "System.Object")
                                 ? "the process has not started the managed thread pool"
                                 : "this needs System.Private.CoreLib.dll");
    sos_literal(sos, "Using the Portable thread pool.\n\n");
    sos_show(sos, "CPU utilization:  ", "cpu", as_signed(pool.cpu_percent));
    sos_field(sos, "%\nWorkers Total:    ", "workers", as_number(pool.workers));
    sos_field(sos, "Workers Running:  ", "running", as_number(pool.running));
    sos_field(sos, "Workers Idle:     ", "idle", as_signed(pool.workers - pool.running));
    sos_field(sos, "Worker Min Limit: ", "least", as_signed(pool.least));
    sos_field(sos, "Worker Max Limit: ", "most", as_signed(pool.most));
    if (with_log)
        print_hill_climbing(sos);
    print_work(sos, listed, summed);
    return true;
}
