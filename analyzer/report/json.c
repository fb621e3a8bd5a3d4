#include "base/budgets.h"
#include "report/activity.h"
#include "report/report.h"
#include "target/crash.h"
#include "target/loaded/application.h"
#include "target/summary.h"

enum {
    SCHEMA_VERSION = 1,
    LEVELS_UNDER_BOTH_KEYS = 3,
};

static void put(json_t *object, const char *key, json_t *value)
{
    json_object_set_new_nocheck(object, key, value);
}

static json_t *address_or_null(uint64_t address)
{
    return address ? json_address(address) : json_null();
}

json_t *frame_json(struct target *target, const struct frame *frame)
{
    struct place place = frame_place(target, frame, true);
    json_t *json = json_object();
    put(json, "kind", json_string_nocheck(frame_kind_name(frame->kind)));
    put(json, "ip", json_address(frame->ip));
    put(json, "name", json_text(place.name));
    put(json, "module", json_text(place.module));
    put(json, "file", json_text(place.file));
    put(json, "line", json_id(place.line));
    put(json, "trust", json_string_nocheck(frame_trust_name(frame->trust)));
    put(json, "repeat", json_integer(frame->repeat));
    put(json, "module_offset", address_or_null(place.module_offset));
    put(json, "method_desc", address_or_null(frame->method));
    return json;
}

struct cached_frame {
    const struct frame *frame;
    json_t *json; /* kept alive by the report */
};

/* Frames in the same place are one JSON value, which makes a thousand equal stacks cheap. */
struct frame_cache {
    struct target *target;
    struct map by_key; /* to places in `values`, counted from 1 */
    VECTOR(struct cached_frame) values;
};

static json_t *cached_frame(struct frame_cache *cache, const struct frame *frame)
{
    uint64_t key = frame->ip << 8 | (uint64_t)frame->kind << 4 | (uint64_t)frame->trust << 1 | 1;
    size_t place = map_get_address(&cache->by_key, key);
    const struct frame *known = place && cache->values.items ? cache->values.items[place - 1].frame : NULL;
    if (known && known->ip == frame->ip && known->method == frame->method && known->record == frame->record &&
        known->repeat == frame->repeat && known->interrupted == frame->interrupted)
        return json_incref(cache->values.items[place - 1].json);
    json_t *json = frame_json(cache->target, frame);
    vector_push(&cache->values, (struct cached_frame){frame, json});
    map_put_address(&cache->by_key, key, cache->values.count);
    return json;
}

static json_t *exception_alone(struct target *target, const struct exception *exception)
{
    json_t *json = json_object(), *frames = json_array();
    vector_each (entry, exception) {
        /* Any number of Threads can name one long chain of exceptions. */
        if (target->unwinder.frames_walked++ >= dump_allowance(target->dump, MAX_FRAMES_IN_ALL) &&
            entry > exception->items)
            break;
        struct frame frame = exception_trace_frame(target, entry);
        json_array_append_new(frames, frame_json(target, &frame));
    }
    put(json, "type", json_text(exception->type));
    put(json, "message", json_text(exception_message(target, exception)));
    put(json, "file_name", json_text(exception_file_name(target, exception)));
    put(json, "address", json_address(exception->address));
    put(json, "hresult", json_address(exception->hresult));
    put(json, "frames", frames);
    put(json, "frames_left_out",
        json_integer((json_int_t)(exception->frames_left_out + exception->count - json_array_size(frames))));
    return json;
}

struct exception_writer {
    struct target *target;
    size_t written;
};

/*
 * The first inner exception is under both `inner` and `inners`, which would double the output at each level. So below
 * the first few, an exception continues only under the key by which it was reached.
 */
static json_t *exception_tree(struct exception_writer *writer, const struct exception *exception, size_t depth,
                              bool in_list)
{
    json_t *json = exception_alone(writer->target, exception), *list = json_array();
    size_t total, hidden;
    exception_list inners = exception_inners(writer->target, exception, &total);
    bool both = depth < LEVELS_UNDER_BOTH_KEYS;
    bool goes_on = depth + 1 < MAX_INNER_EXCEPTIONS && writer->written++ < MAX_EXCEPTIONS_WRITTEN &&
                   writer->target->unwinder.frames_walked++ < dump_allowance(writer->target->dump, MAX_FRAMES_IN_ALL);
    if (both || !in_list)
        put(json, "inner",
            goes_on && inners.count ? exception_tree(writer, inners.items[0], depth + 1, false) : json_null());
    for (size_t i = 0; goes_on && (both || in_list) && i < inners.count && writer->written < MAX_EXCEPTIONS_WRITTEN;
         i++)
        json_array_append_new(list, exception_tree(writer, inners.items[i], depth + 1, true));
    bool left_out =
        exception->inner_left_out || (total && (!goes_on || ((both || in_list) && json_array_size(list) < total)));
    if (both || in_list)
        put(json, "inners", json_incref(list));
    put(json, "inner_left_out", json_boolean(left_out));
    const struct exception *root = depth ? NULL : exception_root(writer->target, exception, &hidden);
    if (root && hidden >= MAX_INNER_EXCEPTIONS)
        put(json, "innermost", exception_alone(writer->target, root));
    json_decref(list);
    vector_free(&inners);
    return json;
}

static json_t *exception_json(struct target *target, const struct exception *exception)
{
    return exception ? exception_tree(&(struct exception_writer){.target = target}, exception, 0, false) : json_null();
}

static json_t *thread_json(struct frame_cache *cache, struct thread *thread)
{
    struct target *target = cache->target;
    const struct clr_thread *managed = thread->managed;
    const struct stack *stack = thread_stack(target, thread);
    json_t *json = json_object(), *frames = json_array();
    for (size_t i = stack->first; i < stack->frames.count; i++)
        if (frame_is_informative(&stack->frames.items[i]))
            json_array_append_new(frames, cached_frame(cache, &stack->frames.items[i]));
    put(json, "os_id", json_id(thread->os_id));
    put(json, "managed_id", json_id(managed ? managed->managed_id : 0));
    put(json, "name", json_text(thread_name(target, thread)));
    put(json, "address", address_or_null(managed ? managed->address : 0));
    put(json, "in_thread_store", json_boolean(managed && managed->in_list));
    put(json, "pc", thread->os ? json_address(thread->os->registers.pc) : json_null());
    put(json, "cooperative", managed ? json_boolean(managed->cooperative) : json_null());
    put(json, "matched_by", json_text(thread->matched_by));
    put(json, "frames", frames);
    put_thread_activity(json, target, thread);
    put(json, "frames_left_out", json_integer((json_int_t)stack->left_out));
    put(json, "stack_problem", json_text(stack->ending));
    put(json, "exception", exception_json(target, thread_exception(target, thread)));
    return json;
}

static void put_threads(json_t *report, struct target *target)
{
    struct frame_cache cache = {.target = target};
    json_t *threads = json_array(), *inactive = json_array();
    vector_each (thread, &target->threads)
        json_array_append_new(thread->os ? threads : inactive, thread_json(&cache, thread));
    put(report, "threads", threads);
    put(report, "inactive_threads", inactive);
    vector_free(&cache.values);
    map_free(&cache.by_key);
}

json_t *finding_json(const struct finding *finding)
{
    json_t *threads = json_array(), *details = json_array();
    vector_each (thread, &finding->threads)
        if ((*thread)->os_id)
            json_array_append_new(threads, json_id((*thread)->os_id));
    vector_each (line, &finding->details)
        json_array_append_new(details, json_text(*line));
    return json_pack("{s:s, s:s, s:o, s:o, s:o, s:O}", "id", finding->id, "severity", severity_name(finding->severity),
                     "message", json_text(finding->message), "details", details, "threads", threads, "evidence",
                     finding->evidence);
}

json_t *dump_json(struct target *target, const char *log_path)
{
    const struct dump *dump = target->dump;
    json_t *json = json_object();
    put(json, "path", json_text(dump->path));
    put(json, "format", json_string(dump_format_name(dump->format)));
    put(json, "arch", json_string(dump->arch->name));
    put(json, "producer", json_text(dump->producer == PRODUCER_UNKNOWN ? NULL : dump_producer_name(dump->producer)));
    put(json, "pid", json_id(dump->pid));
    put(json, "truncated", json_boolean(dump->truncated));
    put(json, "system", json_text(system_name(target->process->system)));
    put(json, "log", json_text(log_path));
    return json;
}

json_t *runtime_json(struct target *target)
{
    if (!target->runtime_image)
        return json_null();
    struct target_summary summary = target_summarize(target);
    return json_pack("{s:o, s:o, s:o, s:o}", "kind", json_text(summary.runtime_kind), "version",
                     json_text(summary.runtime_version), "layout", json_text(summary.layout_source), "path",
                     json_text(target->runtime_image->path));
}

static json_t *crash_json(const struct crash *crash)
{
    if (!crash)
        return json_null();
    return json_pack("{s:o, s:s, s:o, s:o, s:o, s:o}", "os_id", json_id(crash->thread ? crash->thread->os_id : 0),
                     "signal", crash->signal, "fault_address",
                     crash->has_fault_address ? json_address(crash->fault_address) : json_null(), "sender",
                     json_id(crash->sender), "exception_code",
                     crash->exception.code ? json_address(crash->exception.code) : json_null(), "exception",
                     json_text(windows_exception_name(crash->exception.code)));
}

json_t *report_json(struct analysis *analysis)
{
    json_t *report = json_object(), *findings = json_array(), *checks = json_array();
    vector_each (finding, &analysis->findings)
        json_array_append_new(findings, finding_json(*finding));
    vector_each (check, &analysis->checks)
        json_array_append_new(checks, json_pack("{s:s, s:s, s:I, s:o}", "id", check->id, "status",
                                                check_status_name(check->status), "examined",
                                                (json_int_t)check->examined, "reason", json_text(check->reason)));
    put(report, "schema_version", json_integer(SCHEMA_VERSION));
    put(report, "dump", dump_json(analysis->target, analysis->log.path));
    put(report, "runtime", runtime_json(analysis->target));
    put(report, "application", json_text(application_name(analysis->target)));
    put(report, "profiler", json_text(loaded_profiler(analysis->target)));
    put(report, "signature", json_text(report_signature(analysis)));
    put(report, "crash", crash_json(target_crash(analysis->target)));
    put(report, "findings", findings);
    put(report, "checks", checks);
    put_activity(report, analysis->target);
    put_threads(report, analysis->target);
    return report;
}
