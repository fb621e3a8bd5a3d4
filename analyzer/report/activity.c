#include "report/activity.h"

#include <inttypes.h>

#include "target/activity/activity.h"
#include "target/activity/timeout.h"
#include "target/crash.h"
#include "target/waits/describe.h"

enum {
    MOST_THREAD_LINES = 6,
    MOST_ASYNC_LINES = 5,
    MOST_REQUEST_LINES = 11,
    MOST_REQUESTS_IN_A_PLACE = 5,
    MOST_CALLERS_SHOWN = 3,
};

struct section {
    struct printer *printer;
    const struct activity *activity;
    struct arena arena;
    bool started;
};

static void start_line(struct section *section, const char *label)
{
    if (!section->started)
        end_line(section->printer);
    section->started = true;
    print(section->printer, STYLE_FAINT, "%-6s ", label);
}

static void print_rest(struct section *section, size_t rest, const char *what, const char *command)
{
    if (!rest)
        return;
    start_line(section, "");
    print(section->printer, STYLE_FAINT, "and %zu more %s; rtdump sos -c %s lists them", rest, what, command);
    end_line(section->printer);
}

/* A timeout names every busy thread, and explains none. */
static bool is_explained(const struct analysis *analysis, const struct thread *thread)
{
    vector_each (finding, &analysis->findings)
        if ((*finding)->kind != FINDING_TIMEOUT && (*finding)->kind != FINDING_SIGNAL &&
            (*finding)->severity != SEVERITY_NOTE && finding_names_thread(*finding, thread))
            return true;
    return false;
}

static void print_busy_threads(struct section *section, const struct analysis *analysis)
{
    const struct wait_graph *graph = section->activity->graph;
    size_t lines = 0, rest = 0;
    vector_each (group, &section->activity->threads) {
        if (is_explained(analysis, group->first->thread))
            continue;
        if (lines++ >= MOST_THREAD_LINES) {
            rest += group->count;
            continue;
        }
        start_line(section, group->first->running ? "runs" : "waits");
        if (group->count == 1)
            print(section->printer, STYLE_PLAIN, "%s", describe_node(graph, group->first, &section->arena));
        else
            print(section->printer, STYLE_PLAIN, "%zu threads", group->count);
        print(section->printer, STYLE_PLAIN, " %s", describe_doing(graph, group->first, group->count, &section->arena));
        end_line(section->printer);
    }
    print_rest(section, rest, "threads", "waits");
}

static void print_async_group(struct section *section, const struct async_group *group)
{
    struct printer *printer = section->printer;
    size_t shown = 0;
    start_line(section, "async");
    if (group->count > 1)
        print(printer, STYLE_PLAIN, "%zu x ", group->count);
    vector_each (frame, &group->frames) {
        if ((*frame)->origin != ORIGIN_APPLICATION || shown++ > MOST_CALLERS_SHOWN)
            continue;
        print(printer, STYLE_PLAIN, "%s%s", shown > 1 ? " < " : "",
              shown > MOST_CALLERS_SHOWN ? "..." : describe_async_frame(printer->target, *frame, &section->arena));
    }
    if (!group->awaited)
        print(printer, STYLE_PLAIN, " is about to go on");
    else
        print(printer, STYLE_PLAIN, " %s %s", group->awaited->thread ? "runs on" : "awaits",
              describe_awaited(section->activity->graph, group->awaited, &section->arena));
    if (group->problem)
        print(printer, STYLE_FAINT, " (%s)", group->problem);
    end_line(printer);
}

static void print_async(struct section *section)
{
    size_t lines = 0, rest = 0;
    vector_each (group, &section->activity->async.groups) {
        /* The finding on a deadlock has named its methods. */
        if (!group->has_application_code || (group->count == 1 && group->first->deadlocked))
            continue;
        if (lines++ < MOST_ASYNC_LINES)
            print_async_group(section, group);
        else
            rest += group->count;
    }
    print_rest(section, rest, "async stacks", "dumpasync");
}

static void print_requests(struct section *section)
{
    const request_list *requests = &section->activity->requests;
    const struct wait_graph *graph = section->activity->graph;
    struct map shown_at = {0};
    size_t shown = 0;
    for (size_t i = 0; i < requests->count && shown < MOST_REQUEST_LINES; i++) {
        const struct http_request *request = &requests->items[i];
        const struct wait_node *worker = node_worker(graph, request->node);
        /* A flood of one kind must leave room for the others. */
        uint64_t place = worker->thread ? (uintptr_t)thread_function(graph->target, worker->thread)
                                        : (uintptr_t)node_async_frame(graph, worker);
        map_put_address(&shown_at, place, map_get_address(&shown_at, place) + 1);
        if (map_get_address(&shown_at, place) > MOST_REQUESTS_IN_A_PLACE)
            continue;
        shown++;
        start_line(section, "http");
        print(section->printer, STYLE_PLAIN, "%s %s", request->method, request->path);
        if (request->age_milliseconds >= 0)
            print(section->printer, STYLE_PLAIN, ", %" PRId64 " s old,", (request->age_milliseconds + 500) / 1000);
        print(section->printer, STYLE_PLAIN, " %s", describe_doing(graph, worker, 1, &section->arena));
        if (request->endpoint && worker->thread)
            print(section->printer, STYLE_FAINT, "; endpoint %s", request->endpoint);
        end_line(section->printer);
    }
    map_free(&shown_at);
    print_rest(section, requests->count - shown, "requests in flight", "dumprequests");
}

void print_activity(struct printer *printer, const struct analysis *analysis)
{
    if (target_crash(printer->target) && !target_timeout(printer->target))
        return;
    struct section section = {printer, .activity = target_activity(printer->target)};
    if (section.activity->is_still) {
        start_line(&section, "still");
        print(printer, STYLE_PLAIN, "no thread of the application can run: each waits without a timeout");
        end_line(printer);
    }
    print_busy_threads(&section, analysis);
    print_async(&section);
    print_requests(&section);
    arena_free(&section.arena);
}

static json_t *awaited_json(const struct wait_graph *graph, const struct wait_node *node)
{
    if (!node)
        return json_null();
    struct arena arena = {0};
    const struct thread *owner = node->thread ? node->thread : node_owner(node);
    json_t *json = json_pack("{s:s, s:o, s:o, s:o, s:o, s:o}", "kind", wait_kind_name(node->kind), "name",
                             json_text(node_label(graph, node)), "address",
                             node->address ? json_address(node->address) : json_null(), "owner",
                             json_id(owner ? owner->os_id : 0), "type", json_text(node_type_name(graph, node)),
                             "description", json_text(describe_awaited(graph, node, &arena)));
    arena_free(&arena);
    return json;
}

void put_thread_activity(json_t *json, struct target *target, struct thread *thread)
{
    const struct activity *activity = target_activity(target);
    const struct wait_node *node = thread_node(activity->graph, thread);
    enum thread_state state = thread_state(target, thread);
    const struct wait_node *awaited = state == STATE_WAITING ? node_awaited(node) : NULL;
    json_t *waits_for = awaited_json(activity->graph, awaited);
    if (awaited) {
        size_t place = activity->async.group_of[awaited->index];
        json_object_set_new(waits_for, "timed", json_boolean(node->timed));
        json_object_set_new(waits_for, "async", place ? json_integer((json_int_t)place - 1) : json_null());
    }
    json_object_set_new(json, "role", json_string(thread_role_name(thread_role(target, thread))));
    json_object_set_new(json, "state", json_string(thread_state_name(state)));
    json_object_set_new(json, "waits_for", waits_for);
    json_object_set_new(json, "cpu_ms",
                        thread->os && thread->os->activity.state
                            ? json_integer((json_int_t)(thread->os->activity.cpu_ms & INT64_MAX))
                            : json_null());
}

static json_t *async_json(const struct wait_graph *graph, const struct async_group *group)
{
    json_t *frames = json_array();
    vector_each (entry, &group->frames) {
        const struct async_frame *frame = async_frame_locate(graph->target, *entry);
        json_array_append_new(frames, json_pack("{s:o, s:o, s:o, s:o}", "name", json_text(frame->name), "module",
                                                json_text(frame->module ? frame->module->file_name : NULL), "file",
                                                json_text(frame->file), "line", json_id(frame->line)));
    }
    return json_pack("{s:I, s:o, s:o, s:o, s:o}", "count", (json_int_t)group->count, "frames", frames, "awaits",
                     awaited_json(graph, group->awaited), "task", json_address(group->first->address), "problem",
                     json_text(group->problem));
}

static json_t *request_json(const struct activity *activity, const struct http_request *request)
{
    const struct wait_node *worker = node_worker(activity->graph, request->node);
    size_t place = activity->async.group_of[worker->index];
    struct arena arena = {0};
    json_t *json = json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "endpoint", json_text(request->endpoint), "method",
                             json_text(request->method), "path", json_text(request->path), "age_ms",
                             request->age_milliseconds < 0 ? json_null() : json_integer(request->age_milliseconds),
                             "thread", json_id(worker->thread ? worker->thread->os_id : 0), "async",
                             place ? json_integer((json_int_t)place - 1) : json_null(), "place",
                             json_text(describe_place(activity->graph, worker, &arena)));
    arena_free(&arena);
    return json;
}

void put_activity(json_t *report, struct target *target)
{
    const struct activity *activity = target_activity(target);
    json_t *stacks = json_array(), *requests = json_array();
    vector_each (group, &activity->async.groups)
        json_array_append_new(stacks, async_json(activity->graph, group));
    vector_each (request, &activity->requests)
        json_array_append_new(requests, request_json(activity, request));
    json_object_set_new(report, "activity", json_text(activity->methods));
    json_object_set_new(report, "async", stacks);
    json_object_set_new(report, "requests", requests);
}
