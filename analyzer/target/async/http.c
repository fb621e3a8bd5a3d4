#include "target/async/http.h"

#include <locale.h>
#include <time.h>

#include "target/waits/builder.h"

#define PROTOCOL "Microsoft.AspNetCore.Server.Kestrel.Core.Internal.Http.HttpProtocol"

enum {
    APPLICATION_STARTED = 3,
    RESPONSE_COMPLETED = 6,
};

static const char *string_field(struct clr *clr, uint64_t object, const char *name)
{
    return clr_string(clr, field_bits(clr, object, name));
}

static void split_uri(struct arena *arena, const char *uri, struct http_call *call)
{
    int length = (int)strcspn(uri, "?#");
    const char *authority = memmem(uri, (size_t)length, "://", 3), *path = uri;
    call->host = "";
    if (authority) {
        authority += strlen("://");
        path = authority + strcspn(authority, "/?#");
        const char *credentials = memrchr(authority, '@', (size_t)(path - authority));
        const char *host = credentials ? credentials + 1 : authority;
        call->host = arena_format(arena, "%.*s%.*s", (int)(authority - uri), uri, (int)(path - host), host);
    }
    call->path = arena_format(arena, "%.*s", length - (int)(path - uri), path);
}

static bool read_message(struct target *target, uint64_t request, struct http_call *call)
{
    struct clr *clr = target->clr;
    const char *uri = string_field(clr, field_bits(clr, request, "_requestUri"), "_string");
    *call = (struct http_call){request, .method = string_field(clr, field_bits(clr, request, "_method"), "_method")};
    split_uri(&target->arena, uri ? uri : "", call);
    return call->method;
}

bool http_call_read(struct target *target, const struct async_step *step, struct http_call *call)
{
    struct clr *clr = target->clr;
    if (!read_message(target, step_variable(target, step, "System.Net.Http.HttpRequestMessage", NULL), call))
        return false;
    struct value timeout = object_field(clr, step_variable(target, step, NULL, "_pendingRequestsCts"), "_timeout");
    call->has_timeout = !timeout.address || (int64_t)value_or_zero(clr, value_field(clr, timeout, "_ticks")) > 0;
    return true;
}

static bool is_message(void *target, uint64_t method_table)
{
    const char *type = type_definition_name(target, method_table);
    return strcmp(type, "System.Net.Http.HttpRequestMessage") == 0 ||
           strcmp(type, "System.Net.Http.HttpResponseMessage") == 0;
}

exchange_list http_exchanges(struct target *target, struct heap_scan *scan)
{
    struct clr *clr = target->clr;
    struct task_graph found = task_graph_read(scan, &(struct task_query){.wants_too = is_message, .context = target});
    struct map statuses = {0};
    exchange_list exchanges = {0};
    vector_each (message, &found.others)
        map_put_address(&statuses, field_bits(clr, *message, "_requestMessage"),
                        field_bits(clr, *message, "_statusCode"));
    vector_each (message, &found.others) {
        struct http_call call;
        if (read_message(target, *message, &call))
            vector_push(&exchanges, (struct http_exchange){call, object_method_table(clr, *message),
                                                           arena_format(&target->arena, "%s%s", call.host, call.path),
                                                           map_get_address(&statuses, *message)});
    }
    map_free(&statuses);
    task_graph_free(&found);
    return exchanges;
}

/* HTTP/1 keeps a connection's object from one request to the next. A stream of HTTP/2 or 3 serves only one. */
static bool is_in_flight(struct clr *clr, uint64_t protocol)
{
    uint64_t status;
    return value_read(clr, object_field(clr, protocol, "_requestProcessingStatus"), &status) &&
           status < RESPONSE_COMPLETED &&
           (status >= APPLICATION_STARTED ||
            (!object_field(clr, protocol, "_parser").address && field_bits(clr, protocol, "<Path>k__BackingField")));
}

static const char *method_of(struct clr *clr, uint64_t protocol)
{
    static const char *const METHODS[] = {"GET",   "PUT",   "DELETE",  "POST",   "HEAD",
                                          "TRACE", "PATCH", "CONNECT", "OPTIONS"};
    uint64_t number = field_bits(clr, protocol, "<Method>k__BackingField");
    const char *text = string_field(clr, protocol, "_methodText");
    return text ? text : number < COUNT_OF(METHODS) ? METHODS[number] : "?";
}

/* The server's heartbeat writes the time into each connection once a second, and knows how many ticks that is. */
static int64_t age_by_timestamp(struct clr *clr, uint64_t host, uint64_t connection)
{
    uint64_t control = field_bits(clr, connection, "<TimeoutControl>k__BackingField");
    uint64_t start = field_bits(clr, host, "<StartTimestamp>k__BackingField"),
             now = field_bits(clr, control, "_lastTimestamp");
    uint64_t per_millisecond = field_bits(clr, control, "_heartbeatIntervalTicks") / 1000;
    if (!start || !now || !per_millisecond)
        return -1;
    return now > start ? (int64_t)((now - start) / per_millisecond & INT64_MAX) : 0;
}

/* With any logging a request has an Activity. The heartbeat also keeps the time for the Date of responses. */
static int64_t age_by_date(struct clr *clr, uint64_t host, uint64_t connection)
{
    static const uint64_t TICKS_MASK = (UINT64_C(1) << 62) - 1, UNIX_EPOCH_MILLISECONDS = UINT64_C(62135596800000);
    uint64_t activity = field_bits(clr, field_bits(clr, host, "HttpActivityFeature"), "<Activity>k__BackingField");
    uint64_t start =
        value_or_zero(clr, value_field(clr, object_field(clr, activity, "<StartTimeUtc>k__BackingField"), "_dateData"));
    uint64_t dates = field_bits(clr, field_bits(clr, connection, "<ServiceContext>k__BackingField"),
                                "<DateHeaderValueManager>k__BackingField");
    const char *date = string_field(clr, field_bits(clr, dates, "_dateValues"), "String");
    struct tm now = {0};
    if (!start || !date)
        return -1;
    locale_t english = newlocale(LC_ALL_MASK, "C", NULL);
    bool is_date = strptime_l(date, "%a, %d %b %Y %H:%M:%S", &now, english);
    freelocale(english);
    if (!is_date)
        return -1;
    /* The date was cut to a second, and was written up to a second ago. */
    int64_t age =
        (timegm(&now) + 1) * 1000 + (int64_t)UNIX_EPOCH_MILLISECONDS - (int64_t)((start & TICKS_MASK) / 10000);
    return age > 0 ? age : 0;
}

static void add_request(struct target *target, const struct wait_node *node, uint64_t protocol, request_list *requests)
{
    struct clr *clr = target->clr;
    uint64_t host = field_bits(clr, protocol,
                               "<Microsoft.AspNetCore.Hosting.Server.Abstractions.IHostContextContainer<TContext>."
                               "HostContext>k__BackingField");
    uint64_t connection = field_bits(clr, protocol, "_context");
    const char *base = string_field(clr, protocol, "<PathBase>k__BackingField");
    const char *path = string_field(clr, protocol, "<Path>k__BackingField");
    int64_t age = age_by_timestamp(clr, host, connection);
    vector_push(requests, (struct http_request){
                              .address = field_bits(clr, host, "<HttpContext>k__BackingField"),
                              .method = method_of(clr, protocol),
                              .scheme = string_field(clr, protocol, "<Scheme>k__BackingField"),
                              .path = arena_format(&target->arena, "%s%s", base ? base : "", path ? path : ""),
                              .endpoint = string_field(clr, field_bits(clr, protocol, "_endpoint"),
                                                       "<DisplayName>k__BackingField"),
                              .age_milliseconds = age < 0 ? age_by_date(clr, host, connection) : age,
                              .node = node,
                          });
}

/* A request that has never been suspended has no task yet, and is found on the stack that serves it. */
static uint64_t protocol_on_stack(struct target *target, struct thread *thread, const struct map *seen)
{
    const struct stack *stack = thread_stack(target, thread);
    address_list words = {0};
    uint64_t found = 0;
    vector_each (frame, &stack->frames) {
        if (!starts_with(method_callee(target, frame->method)->type, PROTOCOL) ||
            strcmp(source_method_name(target, frame->method), PROTOCOL ".ProcessRequests") != 0)
            continue;
        /* The state machine lies in the frames of the callers. */
        read_stack_words(target->clr, frame_end(stack, frame), vector_last(&stack->frames)->sp, &words);
        break;
    }
    vector_each (word, &words)
        if (!found && *object_definition_name(target, *word) && is_in_flight(target->clr, *word) &&
            !map_has(seen, *word))
            found = *word;
    vector_free(&words);
    return found;
}

static uint64_t protocol_of_task(struct target *target, const struct task *task)
{
    async_steps steps = {0};
    uint64_t protocol = 0;
    task_steps(target, task, &steps);
    vector_each (step, &steps)
        if (strcmp(step->frame->name, PROTOCOL ".ProcessRequests") == 0)
            protocol = step_variable(target, step, NULL, "_requestProcessingStatus");
    vector_free(&steps);
    return protocol;
}

static int compare_requests(const void *left, const void *right)
{
    const struct http_request *one = left, *other = right;
    int order = compare_u64((uint64_t)other->age_milliseconds + 1, (uint64_t)one->age_milliseconds + 1);
    order = order ? order : strcmp(one->path, other->path);
    return order ? order : compare_u64(one->address, other->address);
}

request_list http_requests(const struct wait_graph *graph)
{
    struct target *target = graph->target;
    request_list requests = {0};
    struct map seen = {0}, serving = {0};
    vector_each (entry, &graph->nodes) {
        const struct wait_node *node = *entry;
        uint64_t protocol = node_is_async(node) ? protocol_of_task(target, node->task) : 0;
        if (!protocol)
            continue;
        const struct wait_node *runner = node_need(node) && node_need(node)->thread ? node_need(node) : NULL;
        if (is_in_flight(target->clr, protocol) && map_add(&seen, protocol))
            add_request(target, runner ? runner : node, protocol, &requests);
        map_add(&serving, (uintptr_t)runner);
    }
    for (size_t i = 0; target->clr && i < target->os_thread_count; i++) {
        const struct wait_node *node = graph->nodes.items[i];
        uint64_t protocol = map_has(&serving, (uintptr_t)node) ? 0 : protocol_on_stack(target, node->thread, &seen);
        if (map_add(&seen, protocol))
            add_request(target, node, protocol, &requests);
    }
    map_free(&seen);
    map_free(&serving);
    vector_sort(&requests, compare_requests);
    return requests;
}
