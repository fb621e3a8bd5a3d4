/* The pool is managed code, so everything is found by the names of its fields. */
#include "target/thread_pool.h"

#include "base/budgets.h"
#include "clr/objects/delegate.h"
#include "clr/types/type_lookup.h"
#include "heap/heap_type.h"
#include "target/async/frames.h"

enum {
    COUNT_BITS = 16,
    COUNT_MASK = 0x7fff,
};

struct work_search {
    struct target *target;
    work_list items;
    struct map seen;
};

static struct value core_static(struct clr *clr, const char *type, const char *field)
{
    return static_field(clr, clr_core_type(clr, type), field);
}

/* Empty unless the dump holds the array's last element, which rules out a damaged length. */
static struct array array_in(struct clr *clr, struct value reference)
{
    struct array array;
    return array_read(clr, value_or_zero(clr, reference), &array) &&
                   dump_status(clr->process->dump, array_element(&array, array.count - 1).address) == MEMORY_PRESENT
               ? array
               : (struct array){0};
}

bool thread_pool_read(struct target *target, struct thread_pool *pool)
{
    struct clr *clr = target->clr;
    struct value instance = core_static(clr, "System.Threading.PortableThreadPool", "ThreadPoolInstance");
    struct value counts = value_field(clr, value_field(clr, instance, "_separated"), "counts");
    uint64_t data;
    if (!value_read(clr, value_field(clr, counts, "_data"), &data))
        return false;
    *pool = (struct thread_pool){
        .workers = data >> COUNT_BITS & COUNT_MASK,
        .running = data & COUNT_MASK,
        .cpu_percent = (int64_t)value_or_zero(clr, value_field(clr, instance, "_cpuUtilization")),
        .least = (int64_t)value_or_zero(clr, value_field(clr, instance, "_minThreads")),
        .most = (int64_t)value_or_zero(clr, value_field(clr, instance, "_maxThreads")),
    };
    return true;
}

static void add_item(struct work_search *search, enum work_queue queue, struct value item)
{
    struct typed_object object;
    if (typed_object_read(search->target->heap, value_or_zero(search->target->clr, item), &object))
        vector_push(&search->items, (struct work_item){queue, object.address, object.type->method_table, object.size});
}

static void add_concurrent_queue(struct work_search *search, enum work_queue kind, struct value queue)
{
    struct clr *clr = search->target->clr;
    for (struct value segment = value_field(clr, queue, "_head"); map_add(&search->seen, value_or_zero(clr, segment));
         segment = value_field(clr, segment, "_nextSegment")) {
        struct array slots = array_in(clr, value_field(clr, segment, "_slots"));
        if (!map_add(&search->seen, slots.address))
            continue;
        for (uint64_t i = 0; i < slots.count; i++)
            add_item(search, kind, value_field(clr, array_element(&slots, i), "Item"));
    }
}

static void add_local_queues(struct work_search *search)
{
    static const char LIST[] = "System.Threading.ThreadPoolWorkQueue+WorkStealingQueueList";
    struct clr *clr = search->target->clr;
    struct value list = core_static(clr, LIST, "s_queues");
    struct array queues = array_in(clr, list.address ? list : core_static(clr, LIST, "_queues"));
    for (uint64_t i = 0; i < queues.count; i++) {
        struct array items = array_in(clr, value_field(clr, array_element(&queues, i), "m_array"));
        if (!map_add(&search->seen, items.address))
            continue;
        for (uint64_t j = 0; j < items.count; j++)
            add_item(search, QUEUE_LOCAL, array_element(&items, j));
    }
}

work_list thread_pool_work(struct target *target)
{
    struct clr *clr = target->clr;
    struct work_search search = {.target = target};
    struct value queues = core_static(clr, "System.Threading.ThreadPool", "s_workQueue");
    add_concurrent_queue(&search, QUEUE_HIGH_PRIORITY, value_field(clr, queues, "highPriorityWorkItems"));
    add_concurrent_queue(&search, QUEUE_GLOBAL, value_field(clr, queues, "workItems"));
    struct array assignable = array_in(clr, value_field(clr, queues, "_assignableWorkItemQueues"));
    for (uint64_t i = 0; i < assignable.count; i++)
        add_concurrent_queue(&search, QUEUE_GLOBAL, array_element(&assignable, i));
    add_concurrent_queue(&search, QUEUE_LOW_PRIORITY, value_field(clr, queues, "lowPriorityWorkItems"));
    add_local_queues(&search);
    map_free(&search.seen);
    return search.items;
}

struct work_purpose work_item_purpose(struct target *target, const struct work_item *item)
{
    struct clr *clr = target->clr;
    struct task task = task_read(clr, item->address);
    struct work_purpose purpose = {.is_task = task.is_task};
    struct delegate_call call;
    async_steps steps = {0};
    task_steps(target, &task, &steps);
    uint64_t action = value_or_zero(clr, object_field(clr, item->address, task.is_task ? "m_action" : "_callback"));
    if (steps.count)
        purpose.method = steps.items[0].frame->name;
    else if (delegate_call(clr, action, 0, &call) && call.method)
        purpose.method = source_method_name(target, call.method);
    vector_free(&steps);
    return purpose;
}

decision_list thread_pool_decisions(struct target *target)
{
    static const char *const REASONS[] = {"Warmup",       "Initializing",   "RandomMove",
                                          "ClimbingMove", "ChangePoint",    "Stabilizing",
                                          "Starvation",   "ThreadTimedOut", "CooperativeBlocking"};
    struct clr *clr = target->clr;
    struct value climber =
        core_static(clr, "System.Threading.PortableThreadPool+HillClimbing", "ThreadPoolHillClimber");
    struct array log = array_in(clr, value_field(clr, climber, "_log"));
    uint64_t first = value_or_zero(clr, value_field(clr, climber, "_logStart"));
    uint64_t count = value_or_zero(clr, value_field(clr, climber, "_logSize"));
    count = count <= log.count && count <= MAX_LIST_LENGTH ? count : 0;
    decision_list decisions = {0};
    for (uint64_t i = 0; i < count; i++) {
        struct value entry = array_element(&log, (first + i) % log.count);
        struct value last = array_element(&log, (first + count - 1) % log.count);
        uint64_t reason = value_or_zero(clr, value_field(clr, entry, "stateOrTransition"));
        vector_push(&decisions,
                    (struct pool_decision){
                        .milliseconds = (int32_t)(value_or_zero(clr, value_field(clr, entry, "tickCount")) -
                                                  value_or_zero(clr, value_field(clr, last, "tickCount"))),
                        .reason = reason < COUNT_OF(REASONS) ? REASONS[reason] : "Undefined",
                        .workers = (int64_t)value_or_zero(clr, value_field(clr, entry, "newControlSetting")),
                        .samples = (int64_t)value_or_zero(clr, value_field(clr, entry, "lastHistoryCount")),
                        .throughput = value_field(clr, entry, "lastHistoryMean"),
                    });
    }
    return decisions;
}
