#include "triage/examine.h"

#include <unistd.h>

#include "base/budgets.h"
#include "base/file.h"
#include "checks/log_verdict.h"
#include "dump/unpack.h"
#include "heap/gc_heap.h"
#include "inputs/cache.h"
#include "inputs/input_log.h"
#include "log/crash_report.h"
#include "report/report.h"

/* What makes a dump a good example, the weightiest last. */
enum quality {
    HAS_LOG = 1 << 0,
    HAS_HEAP = 1 << 1,
    HAS_FILES = 1 << 2,
    IS_WHOLE = 1 << 3,
    HAS_RUNTIME = 1 << 4,
    HAS_DUMP = 1 << 5,
};

struct triage_result input_result(const struct input *input)
{
    return (struct triage_result){.path = input->place.shown,
                                  .work_item = input->work_item,
                                  .folder = input->home.shown,
                                  .has_dump = input->kind == INPUT_DUMP};
}

static void set_log(struct triage_result *result, const char *shown, const char *local, struct arena *arena)
{
    char *absolute = realpath(local, NULL);
    result->log = shown;
    result->log_file = absolute ? arena_string(arena, absolute) : local;
    free(absolute);
}

static uint64_t rate_example(const struct analysis *analysis)
{
    struct clr *clr = analysis->target->clr;
    bool lacks_files = analysis_find(analysis, FINDING_MISSING_FILE) || analysis_find(analysis, FINDING_WRONG_FILE);
    return HAS_DUMP | (clr ? HAS_RUNTIME : 0) | (analysis->target->dump->truncated ? 0 : IS_WHOLE) |
           (lacks_files ? 0 : HAS_FILES) | (clr && heap_shape(analysis->target->heap)->saved ? HAS_HEAP : 0) |
           (analysis->log.path ? HAS_LOG : 0);
}

static char *example_report(struct analysis *analysis, struct arena *arena)
{
    struct text text = {0};
    report_text(analysis, &(struct report_options){0}, &text);
    if (text.length > MAX_TRIAGE_REPORT_SIZE) {
        const char *line_end = memrchr(text.data, '\n', MAX_TRIAGE_REPORT_SIZE);
        text_truncate(&text, line_end ? (size_t)(line_end - text.data) : MAX_TRIAGE_REPORT_SIZE);
        text_append(&text, "\n(cut here; rtdump DUMP prints all of it)\n");
    }
    return text_finish(&text, arena);
}

static void describe_analysis(struct analysis *analysis, struct triage_result *result, struct arena *arena)
{
    const struct target *target = analysis->target;
    const char *version = target->clr ? clr_version(target->clr) : NULL;
    result->signature = arena_string(arena, report_signature(analysis));
    result->cause = "no crash, corruption or deadlock found";
    const struct finding *lead = analysis->findings.count ? analysis->findings.items[0] : NULL;
    if (lead && starts_with(result->signature, lead->id)) {
        result->finding = lead->id;
        result->severity = severity_name(lead->severity);
        result->cause = arena_string(arena, lead->message);
    }
    vector_each (check, &analysis->checks)
        if (check->status == CHECK_PARTIAL && !result->finding)
            result->partial = arena_format(arena, "%s%s%s: %s", result->partial ? result->partial : "",
                                           result->partial ? "; " : "", check->id, check->reason);
    result->runtime = version ? arena_string(arena, version) : NULL;
    result->platform = arena_format(arena, "%s-%s", system_name(target->process->system), target->dump->arch->name);
    result->producer = dump_producer_name(target->dump->producer);
    result->pid = target->dump->pid;
    result->quality = rate_example(analysis);
    result->report = example_report(analysis, arena);
}

static bool analyse(const struct input *input, const struct examine_options *options, struct triage_result *result,
                    struct arena *arena, struct error *error)
{
    struct target_options target_options = options->target;
    target_options.files = input_file_options(input, options->target.files, arena);
    struct target *target = target_open(input->place.local, &target_options, error);
    struct analysis_options analysis_options = options->analysis;
    analysis_options.one_processor = true;
    analysis_options.log_was_sought = true;
    if (target && !analysis_options.log_path && !analysis_options.no_files)
        analysis_options.log_path = find_input_log(options->logs, input, target->dump->pid, arena);
    struct analysis *analysis = target ? analysis_run(target, &analysis_options, error) : NULL;
    bool analysed = analysis != NULL;
    if (analysed)
        describe_analysis(analysis, result, arena);
    const char *log = analysis_options.log_path;
    if (analysed && log)
        set_log(result, options->analysis.log_path ? log : input_shown_path(input, log, arena), log, arena);
    analysis_free(analysis);
    if (target)
        target_close(target);
    return analysed;
}

static const char *explain_failure(const char *reason, const char *crash_report_path, struct arena *arena)
{
    struct crash_report report;
    if (!crash_report_path || !crash_report_read(crash_report_path, arena, &report) ||
        (!report.exception_type && !report.method))
        return arena_string(arena, reason);
    return arena_format(arena, "%s; its crash report shows %s%s%s", reason,
                        report.exception_type ? report.exception_type : "a crash", report.method ? " in " : "",
                        report.method ? report.method : "");
}

/* A full disk or a permission can be mended; what the file holds cannot. */
static bool fails_for_its_contents(const char *path, const struct error *failure)
{
    struct bytes contents;
    int descriptor = map_unpacked(path, &contents, NULL);
    if (descriptor < 0)
        return false;
    close(descriptor);
    file_unmap(&contents);
    struct error again = {""};
    dump_close(dump_open(path, &again));
    return strcmp(again.message, failure->message) == 0;
}

static void add_result(json_t *answer, const struct triage_result *result)
{
    json_array_append_new(json_object_get(answer, "dumps"), result_to_json(result));
}

static void add_skipped(json_t *answer, const struct input *input, const char *reason, bool in_part)
{
    json_array_append_new(json_object_get(answer, "skipped"),
                          skipped_to_json(&(struct skipped_file){input->place.shown, reason, in_part}));
}

static void examine_dump(const struct input *input, const struct examine_options *options, struct arena *arena,
                         json_t *answer)
{
    struct triage_result result = input_result(input);
    const char *crash_report = arena_format(arena, "%s.crashreport.json", input->place.local);
    if (options->analysis.no_files || !path_exists(crash_report))
        crash_report = NULL;
    else
        result.crash_report = input_shown_path(input, crash_report, arena);
    struct error error;
    if (!analyse(input, options, &result, arena, &error)) {
        result.error = explain_failure(error.message, crash_report, arena);
        json_object_set_new(answer, "may_pass", json_boolean(!fails_for_its_contents(input->place.local, &error)));
    }
    add_result(answer, &result);
}

/* A process's first assert is its cause. */
static void add_asserts(const struct input *input, const struct console_log *log, struct arena *arena, json_t *answer)
{
    struct triage_result result = input_result(input);
    struct map counted = {0};
    set_log(&result, input->place.shown, input->place.local, arena);
    vector_each (failed, &log->asserts) {
        if (!map_add(&counted, failed->pid + 1) || counted.count > MAX_LOG_RESULTS)
            continue;
        result.pid = failed->pid;
        result.finding = "crash.assert";
        result.severity = severity_name(SEVERITY_ERROR);
        result.signature = assert_signature(failed, arena);
        result.cause = assert_message(failed, arena);
        add_result(answer, &result);
    }
    if (counted.count > MAX_LOG_RESULTS)
        add_skipped(answer, input,
                    arena_format(arena, "the asserts of all but a log's first %d processes", MAX_LOG_RESULTS), true);
    map_free(&counted);
}

/* True when there was any. */
static bool add_other_deaths(const struct input *input, const struct console_log *log, struct arena *arena,
                             json_t *answer)
{
    log_verdicts verdicts = judge_log_alone(log, input->named, arena);
    struct triage_result result = input_result(input);
    set_log(&result, input->place.shown, input->place.local, arena);
    vector_each (verdict, &verdicts) {
        result.pid = verdict->pid;
        result.finding = verdict->id;
        result.severity = severity_name(SEVERITY_ERROR);
        result.signature = spell_signature(verdict->id, verdict->subject, arena);
        result.cause = verdict->message;
        add_result(answer, &result);
    }
    bool any = verdicts.count;
    vector_free(&verdicts);
    return any;
}

static void add_pid(json_t *pids, struct map *added, uint64_t pid)
{
    if (map_add(added, pid))
        json_array_append_new(pids, json_integer((json_int_t)pid));
}

static void add_pids(json_t *answer, const struct console_log *log)
{
    json_t *named = json_array(), *dying = json_array();
    struct map added = {0};
    vector_each (pid, &log->pids)
        add_pid(named, &added, *pid);
    map_free(&added);
    vector_each (failed, &log->asserts)
        add_pid(dying, &added, failed->pid);
    vector_each (words, &log->last_words)
        add_pid(dying, &added, words->pid);
    map_free(&added);
    json_object_set_new(answer, "pids", named);
    json_object_set_new(answer, "dying", dying);
}

static void examine_log(const struct input *input, struct arena *arena, json_t *answer)
{
    struct triage_result failure = input_result(input);
    struct console_log log = {0};
    struct error error;
    if (!console_log_read(&log, input->place.local, &error)) {
        failure.error = error.message;
        json_object_set_new(answer, "may_pass", json_true());
    } else if (add_other_deaths(input, &log, arena, answer) || log.asserts.count) {
        add_asserts(input, &log, arena, answer);
    } else if (input->named) {
        failure.error = log.problem ? log.problem : "it is no dump, and no log with an assert";
    } else if (log.problem) {
        add_skipped(answer, input, log.problem, false);
    } else {
        add_skipped(answer, input,
                    log.last_words.count ? "a log with last words, but with no news of a death"
                                         : "a log with no assert",
                    false);
    }
    if (failure.error)
        add_result(answer, &failure);
    if (log.partly_read)
        add_skipped(answer, input, "part of a log that is too long, or has too many asserts, to be read whole", true);
    add_pids(answer, &log);
    console_log_free(&log);
}

json_t *examine_input(const struct input *input, const struct examine_options *options)
{
    struct arena arena = {0};
    json_t *answer = json_pack("{s[] s[]}", "dumps", "skipped");
    if (input->kind == INPUT_DUMP)
        examine_dump(input, options, &arena, answer);
    else
        examine_log(input, &arena, answer);
    arena_free(&arena);
    return answer;
}
