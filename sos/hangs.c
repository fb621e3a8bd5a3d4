/* The commands for a process that hangs: who waits for what, and which requests and work items are pending. */
#include "sos/heap/heap.h"
#include "sos/table.h"
#include "target/activity/activity.h"
#include "target/async/frames.h"
#include "target/thread_pool.h"
#include "target/waits/describe.h"

static void put_wait(struct sos *sos, const struct wait_graph *graph, const struct wait_node *node)
{
    const struct wait_node *awaited = node_awaited(node);
    const struct thread *owner = node_owner(node);
    sos_put(sos, "kind", as_string(awaited ? wait_kind_name(awaited->kind) : NULL));
    sos_put(sos, "name", as_string(awaited ? node_label(graph, awaited) : NULL));
    sos_put(sos, "address", awaited && awaited->address ? as_pointer(awaited->address) : as_unknown(NULL));
    sos_put(sos, "owner", owner ? as_number(owner->os_id) : as_unknown(NULL));
    sos_put(sos, "timed", as_boolean(node->timed));
    sos_field(sos, "", "deadlocked",
              shown_as(as_boolean(node->deadlocked), node->deadlocked ? "  <-- deadlocked" : ""));
    sos_end(sos);
}

static void print_waiting_threads(struct sos *sos, const struct wait_graph *graph, bool all)
{
    static const struct sos_column COLUMNS[] = {{"DBG", "index", 4},
                                                {"OSID", "os_id", 8},
                                                {"Role", "role", -11},
                                                {"State", "state", -7},
                                                {"Doing", "doing", 0}};
    sos_table(sos, "threads", COLUMNS);
    for (size_t i = 0; i < sos->target->os_thread_count && !sos_stopped(sos); i++) {
        const struct wait_node *node = graph->nodes.items[i];
        enum thread_state state = thread_state(sos->target, node->thread);
        if (state == STATE_IDLE && !all)
            continue;
        sos_begin_row(sos, COLUMNS, as_number(i), as_hex_id(node->thread->os_id, 0),
                      as_string(thread_role_name(thread_role(sos->target, node->thread))),
                      as_string(thread_state_name(state)), as_string(describe_doing(graph, node, 1, &sos->arena)));
        put_wait(sos, graph, node);
    }
    sos_end(sos);
}

static void print_async_stacks(struct sos *sos, const struct wait_graph *graph, bool all)
{
    struct async_stacks stacks = async_stacks_read(graph);
    sos_begin_list(sos, "async");
    vector_each (group, &stacks.groups) {
        if ((!all && !group->has_application_code) || sos_stopped(sos))
            continue;
        sos_begin_object(sos, NULL);
        sos_show(sos, "\n", "count", as_count(group->count));
        sos_show(sos, group->count == 1 ? " async stack, from task " : " async stacks, as from task ", "task",
                 as_pointer(group->first->address));
        sos_field(sos, "\n  awaiting ", "awaits",
                  as_string(group->awaited ? describe_awaited(graph, group->awaited, &sos->arena) : "its turn to run"));
        sos_begin_list(sos, "frames");
        vector_each (frame, &group->frames)
            sos_field(sos, "    ", NULL, as_string(describe_async_frame(sos->target, *frame, &sos->arena)));
        sos_end(sos);
        if (group->problem)
            sos_warn(sos, "The stack ends here: %s.", group->problem);
        sos_end(sos);
    }
    sos_end(sos);
    async_stacks_free(&stacks);
}

static const struct wait_graph *graph_with_tasks(struct sos *sos)
{
    const struct wait_graph *graph = target_waits_with_tasks(sos->target);
    if (graph->problem)
        sos_warn(sos, "Tasks are missing, since %s.", graph->problem);
    return graph;
}

static bool waits(struct sos *sos)
{
    bool all = false;
    const struct sos_option options[] = {{"all", .given = &all}};
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 0))
        return false;
    const struct wait_graph *graph = graph_with_tasks(sos);
    print_waiting_threads(sos, graph, all);
    print_async_stacks(sos, graph, all);
    return true;
}

static bool dumprequests(struct sos *sos)
{
    static const struct sos_column COLUMNS[] = {{"Address", "address", -12}, {"Method", "method", -6},
                                                {"Scheme", "scheme", -6},    {"Url", "path", -24},
                                                {"Age (ms)", "age_ms", 8},   {"Doing", "doing", 0}};
    if (!sos_parse(sos, NULL, 0, 0, 0) || !require_heap(sos))
        return false;
    const struct wait_graph *graph = graph_with_tasks(sos);
    request_list requests = http_requests(graph);
    sos_table(sos, "requests", COLUMNS);
    vector_each (request, &requests)
        sos_row(sos, COLUMNS, as_hex(request->address, 0), as_string(request->method), as_string(request->scheme),
                as_string(request->path),
                request->age_milliseconds < 0 ? as_unknown("?") : as_signed(request->age_milliseconds),
                as_string(describe_doing(graph, node_worker(graph, request->node), 1, &sos->arena)));
    sos_end(sos);
    sos_show(sos, "Found ", "count", as_number(requests.count));
    sos_line(sos, " active requests");
    vector_free(&requests);
    return true;
}

struct http_filter {
    bool pending, completed, has_status;
    uint64_t status;
    const char *uri;
};

static bool passes(const struct http_filter *filter, const struct http_exchange *exchange)
{
    return !(filter->pending && exchange->status) && !(filter->completed && !exchange->status) &&
           (!filter->has_status || exchange->status == filter->status) &&
           (!filter->uri || strcasestr(exchange->uri, filter->uri));
}

static int compare_by_host(const void *left, const void *right)
{
    const struct http_exchange *one = left, *other = right;
    int order = strcmp(one->call.host, other->call.host);
    return order ? order : compare_u64(one->status, other->status);
}

static struct sos_value as_status(uint64_t status)
{
    return status ? as_number(status) : as_unknown("");
}

static void print_http_counts(struct sos *sos, exchange_list *exchanges)
{
    static const struct sos_column COLUMNS[] = {
        {"Count", "count", 8}, {"StatusCode", "status", 10}, {"Host", "host", 0}};
    vector_sort(exchanges, compare_by_host);
    sos_table(sos, "hosts", COLUMNS);
    for (size_t first = 0, end = 0; first < exchanges->count; first = end) {
        while (end < exchanges->count && compare_by_host(&exchanges->items[first], &exchanges->items[end]) == 0)
            end++;
        sos_row(sos, COLUMNS, as_number(end - first), as_status(exchanges->items[first].status),
                as_string(exchanges->items[first].call.host));
    }
    sos_end(sos);
}

static bool dumphttp(struct sos *sos)
{
    static const struct sos_column COLUMNS[] = {{"Address", "address", 16},
                                                {"MethodTable", "method_table", 16},
                                                {"Method", "method", -6},
                                                {"StatusCode", "status", 10},
                                                {"Uri", "uri", 0}};
    struct http_filter filter = {0};
    bool counted = false;
    const struct sos_option options[] = {{"stats stat", .given = &counted},
                                         {"pending", .given = &filter.pending},
                                         {"completed", .given = &filter.completed},
                                         {"uri", .text = &filter.uri},
                                         {"statuscode", .given = &filter.has_status, .number = &filter.status}};
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 0) || !require_heap(sos))
        return false;
    struct heap_scan *scan = begin_scan(sos);
    exchange_list all = http_exchanges(sos->target, scan), kept = {0};
    vector_each (exchange, &all)
        if (passes(&filter, exchange))
            vector_push(&kept, *exchange);
    if (counted) {
        print_http_counts(sos, &kept);
    } else {
        sos_table(sos, "requests", COLUMNS);
        vector_each (exchange, &kept)
            sos_row(sos, COLUMNS, as_hex(exchange->call.request, 0), as_hex(exchange->method_table, 0),
                    as_string(exchange->call.method), as_status(exchange->status), as_string(exchange->uri));
        sos_end(sos);
    }
    sos_show(sos, "Total ", "count", as_number(kept.count));
    sos_line(sos, " requests");
    vector_free(&all);
    vector_free(&kept);
    end_scan(sos, scan);
    return true;
}

static bool taskstate(struct sos *sos)
{
    uint64_t flags = 0, address = 0;
    bool has_flags = false;
    const struct sos_option options[] = {{"value v", .given = &has_flags, .number = &flags}};
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 1))
        return false;
    if (has_flags == (sos->operands.count == 1))
        return sos_fail(sos, "name a task, or give its m_stateFlags after -v");
    if (!has_flags &&
        (!sos_address(sos, sos->operands.items[0], &address) ||
         (!task_flags(sos->clr, address, &flags) && !sos_fail(sos, "%" PRIx64 " is not a task", address))))
        return false;
    sos_field(sos, "", "state", as_string(task_status_name(flags)));
    return true;
}

static const char *work_label(struct sos *sos, const struct work_item *item)
{
    struct work_purpose purpose = work_item_purpose(sos->target, item);
    return !purpose.method ? short_type_name(sos, item->method_table)
                           : arena_format(&sos->arena, "%s | %s", purpose.is_task ? "Task" : "Work", purpose.method);
}

static int compare_labels(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void print_queue(struct sos *sos, const work_list *items, bool local, string_list *labels)
{
    sos_line(sos, local ? "local per thread work items_____________________________________"
                        : "global work item queue________________________________");
    sos_begin_list(sos, local ? "local" : "global");
    vector_each (item, items) {
        if ((item->queue == QUEUE_LOCAL) != local || sos_stopped(sos))
            continue;
        vector_push(labels, work_label(sos, item));
        sos_begin_object(sos, NULL);
        sos_show(sos, "0x", "address", as_upper_pointer(item->address));
        sos_field(sos, " ", "work", as_string(*vector_last(labels)));
        sos_end(sos);
    }
    sos_end(sos);
    sos_end_line(sos);
}

static bool threadpoolqueue(struct sos *sos)
{
    static const struct sos_column COLUMNS[] = {{"Count", "count", 5}, {"Work", "work", 0}};
    if (!sos_parse(sos, NULL, 0, 0, 0) || !require_heap(sos))
        return false;
    work_list items = thread_pool_work(sos->target);
    string_list labels = {0};
    print_queue(sos, &items, false, &labels);
    print_queue(sos, &items, true, &labels);
    vector_sort(&labels, compare_labels);
    sos_table(sos, "summary", COLUMNS);
    for (size_t first = 0, end = 0; first < labels.count; first = end) {
        while (end < labels.count && strcmp(labels.items[first], labels.items[end]) == 0)
            end++;
        sos_row(sos, COLUMNS, as_number(end - first), as_string(labels.items[first]));
    }
    sos_end(sos);
    sos_field(sos, " ----\n", "count", as_number(items.count));
    vector_free(&labels);
    vector_free(&items);
    return true;
}

static const struct sos_command COMMANDS[] = {
    {"waits", NULL, waits, "[-all]", "Show what each thread and each async stack waits for, and who holds it.",
     "-all adds the idle threads, and the async stacks that have no method of the application.", true},
    {"dumprequests", NULL, dumprequests, "", "List ASP.NET Core's requests in flight, and where each waits.",
     "Queries are left out, since they may hold secrets.", false},
    {"dumphttp", NULL, dumphttp, "[--stats] [--pending] [--completed] [--uri TEXT] [--statuscode CODE]",
     "List the outgoing HTTP requests in the heap.", "Queries and credentials are left out.", false},
    {"taskstate", "tks", taskstate, "[-v FLAGS] [TASK]", "Show the status of a task.",
     "-v takes the value of m_stateFlags in place of the task.", false},
    {"threadpoolqueue", "tpq", threadpoolqueue, "", "List the thread pool's queued work, with the method of each item.",
     NULL, false},
};

const struct sos_group sos_hang_commands = {"Hangs", COMMANDS, COUNT_OF(COMMANDS)};
