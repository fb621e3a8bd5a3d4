/* threadpool: the pool is managed code, so everything is found by the names of its fields. */
#include "base/budgets.h"
#include "clr/objects/field.h"
#include "clr/types/type_lookup.h"
#include "sos/heap/heap.h"

enum {
    COUNT_BITS = 16,
    COUNT_MASK = 0x7fff,
};

static const struct sos_column ITEM_COLUMNS[] = {
    {"Queue", "queue", -17}, {"Object", "address", 16}, {"Type", "type", 0}};

struct work {
    struct sos *sos;
    bool listed;
    struct type_tally tally;
    uint64_t count;
    struct map seen;
};

static struct value core_static(struct clr *clr, const char *type, const char *field)
{
    return static_field(clr, clr_core_type(clr, type), field);
}

/* Of a length that the dump could hold. */
static struct array array_in(struct clr *clr, struct value reference)
{
    struct array array;
    return array_read(clr, value_bits(clr, reference), &array) &&
                   dump_status(clr->process->dump, array_element(&array, array.count - 1).address) == MEMORY_PRESENT
               ? array
               : (struct array){0};
}

static void add_item(struct work *work, const char *queue, struct value item)
{
    struct sos *sos = work->sos;
    struct typed_object object;
    if (!typed_object_read(sos->target->heap, value_bits(sos->clr, item), &object))
        return;
    work->count++;
    type_tally_add(&work->tally, (struct type_total){object.type->method_table, 1, object.size});
    if (work->listed)
        sos_row(sos, ITEM_COLUMNS, as_string(queue), as_hex(object.address, 12),
                as_string(short_type_name(sos, object.type->method_table)));
}

static void add_concurrent_queue(struct work *work, const char *name, struct value queue)
{
    struct clr *clr = work->sos->clr;
    for (struct value segment = value_field(clr, queue, "_head"); map_add(&work->seen, value_bits(clr, segment));
         segment = value_field(clr, segment, "_nextSegment")) {
        struct array slots = array_in(clr, value_field(clr, segment, "_slots"));
        for (uint64_t i = 0; i < slots.count && !sos_stopped(work->sos); i++)
            add_item(work, name, value_field(clr, array_element(&slots, i), "Item"));
    }
}

static void add_local_queues(struct work *work)
{
    static const char LIST[] = "System.Threading.ThreadPoolWorkQueue+WorkStealingQueueList";
    struct clr *clr = work->sos->clr;
    struct value list = core_static(clr, LIST, "s_queues");
    struct array queues = array_in(clr, list.address ? list : core_static(clr, LIST, "_queues"));
    for (uint64_t i = 0; i < queues.count; i++) {
        struct array items = array_in(clr, value_field(clr, array_element(&queues, i), "m_array"));
        if (!map_add(&work->seen, items.address))
            continue;
        for (uint64_t j = 0; j < items.count && !sos_stopped(work->sos); j++)
            add_item(work, "[Local]", array_element(&items, j));
    }
}

static void add_queues(struct work *work)
{
    struct clr *clr = work->sos->clr;
    struct value queues = core_static(clr, "System.Threading.ThreadPool", "s_workQueue");
    add_concurrent_queue(work, "[Global high-pri]", value_field(clr, queues, "highPriorityWorkItems"));
    add_concurrent_queue(work, "[Global]", value_field(clr, queues, "workItems"));
    struct array assignable = array_in(clr, value_field(clr, queues, "_assignableWorkItemQueues"));
    for (uint64_t i = 0; i < assignable.count; i++)
        add_concurrent_queue(work, "[Global]", array_element(&assignable, i));
    add_concurrent_queue(work, "[Global low-pri]", value_field(clr, queues, "lowPriorityWorkItems"));
    add_local_queues(work);
}

static void print_work(struct sos *sos, bool listed, bool summed)
{
    struct work work = {.sos = sos, .listed = listed};
    if (listed) {
        sos_end_line(sos);
        sos_table(sos, "work_items", ITEM_COLUMNS);
    }
    add_queues(&work);
    if (listed) {
        sos_end(sos);
        sos_end_line(sos);
    }
    sos_field(sos, "Work items queued: ", "queued", as_number(work.count));
    if (summed)
        print_type_totals(sos, &work.tally.types, true);
    type_tally_free(&work.tally);
    map_free(&work.seen);
}

static void print_hill_climbing(struct sos *sos)
{
    static const struct sos_column COLUMNS[] = {{"Time", "seconds", 10},
                                                {"Transition", "transition", -19},
                                                {"#New Threads", "threads", 12},
                                                {"#Samples", "samples", 9},
                                                {"Throughput", "throughput", 12}};
    static const char *const TRANSITIONS[] = {"Warmup",       "Initializing",   "RandomMove",
                                              "ClimbingMove", "ChangePoint",    "Stabilizing",
                                              "Starvation",   "ThreadTimedOut", "CooperativeBlocking"};
    struct clr *clr = sos->clr;
    struct value climber =
        core_static(clr, "System.Threading.PortableThreadPool+HillClimbing", "ThreadPoolHillClimber");
    struct array log = array_in(clr, value_field(clr, climber, "_log"));
    uint64_t first = value_bits(clr, value_field(clr, climber, "_logStart"));
    uint64_t count = value_bits(clr, value_field(clr, climber, "_logSize"));
    count = count <= log.count && count <= MAX_LIST_LENGTH ? count : 0;
    sos_literal(sos, "\nHill Climbing Log:\n");
    sos_table(sos, "hill_climbing", COLUMNS);
    for (uint64_t i = 0; i < count; i++) {
        struct value entry = array_element(&log, (first + i) % log.count);
        struct value last = array_element(&log, (first + count - 1) % log.count);
        int32_t age = (int32_t)(value_bits(clr, value_field(clr, entry, "tickCount")) -
                                value_bits(clr, value_field(clr, last, "tickCount")));
        uint64_t transition = value_bits(clr, value_field(clr, entry, "stateOrTransition"));
        struct text mean = {0};
        value_append(clr, value_field(clr, entry, "lastHistoryMean"), &mean);
        sos_row(sos, COLUMNS, as_string(arena_format(&sos->arena, "%.2f", age / 1000.0)),
                as_string(transition < COUNT_OF(TRANSITIONS) ? TRANSITIONS[transition] : "Undefined"),
                as_signed(value_bits(clr, value_field(clr, entry, "newControlSetting"))),
                as_signed(value_bits(clr, value_field(clr, entry, "lastHistoryCount"))),
                as_string(text_finish(&mean, &sos->arena)));
    }
    sos_end(sos);
}

bool sos_threadpool(struct sos *sos)
{
    struct clr *clr = sos->clr;
    bool with_log = false, listed = false, summed = false;
    const struct sos_option options[] = {
        {"ti hc", .given = &with_log}, {"wi", .given = &listed}, {"stat summary", .given = &summed}};
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 0) || !require_heap(sos))
        return false;
    struct value pool = core_static(clr, "System.Threading.PortableThreadPool", "ThreadPoolInstance");
    struct value counts = value_field(clr, value_field(clr, pool, "_separated"), "counts");
    uint64_t data;
    if (!value_read(clr, value_field(clr, counts, "_data"), &data))
        return sos_fail(sos, clr_core_type(clr, "System.Object") ? "the process has not started the managed thread pool"
                                                                 : "this needs System.Private.CoreLib.dll");
    uint64_t running = data & COUNT_MASK, existing = data >> COUNT_BITS & COUNT_MASK;
    sos_literal(sos, "Using the Portable thread pool.\n\n");
    sos_show(sos, "CPU utilization:  ", "cpu", as_signed(value_bits(clr, value_field(clr, pool, "_cpuUtilization"))));
    sos_field(sos, "%\nWorkers Total:    ", "workers", as_number(existing));
    sos_field(sos, "Workers Running:  ", "running", as_number(running));
    sos_field(sos, "Workers Idle:     ", "idle", as_signed(existing - running));
    sos_field(sos, "Worker Min Limit: ", "least", as_signed(value_bits(clr, value_field(clr, pool, "_minThreads"))));
    sos_field(sos, "Worker Max Limit: ", "most", as_signed(value_bits(clr, value_field(clr, pool, "_maxThreads"))));
    if (with_log)
        print_hill_climbing(sos);
    print_work(sos, listed, summed);
    return true;
}
