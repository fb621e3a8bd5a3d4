#include "checks/analysis.h"

#include "checks/check.h"
#include "target/crash.h"

enum need {
    NEEDS_NOTHING,
    NEEDS_RUNTIME,
    NEEDS_CORECLR, /* it checks structures that only CoreCLR has */
};

struct check_entry {
    const char *id, *noun;
    void (*run)(struct check *check);
    enum need need;
};

/* Later checks use what earlier ones found; the last one lists the files that any of them missed. */
static const struct check_entry CHECKS[] = {
    {"asserts", NULL, check_asserts, NEEDS_NOTHING},
    {"crash", NULL, check_crash, NEEDS_NOTHING},
    {"threads", "threads", check_thread_store, NEEDS_RUNTIME},
    {"types", "types", check_types, NEEDS_CORECLR},
    {"chunks", "chunks", check_chunks, NEEDS_CORECLR},
    {"precodes", "precodes", check_precodes, NEEDS_CORECLR},
    {"heap", "objects", check_heap, NEEDS_RUNTIME},
    {"memory", NULL, check_exhaustion, NEEDS_RUNTIME},
    {"suspension", NULL, check_suspension, NEEDS_CORECLR},
    {"monitors", NULL, check_deadlocks, NEEDS_NOTHING},
    {"hangs", NULL, check_hangs, NEEDS_NOTHING},
    {"dump", NULL, check_dump, NEEDS_NOTHING},
};

static int compare_findings(const void *left, const void *right)
{
    const struct finding *one = *(const struct finding *const *)left, *other = *(const struct finding *const *)right;
    if (one->severity != other->severity)
        return compare_u64(one->severity, other->severity);
    if (one->kind != other->kind)
        return compare_u64(one->kind, other->kind);
    if (one->relevance != other->relevance)
        return compare_u64(other->relevance, one->relevance);
    return compare_u64(one->serial, other->serial);
}

/*
 * Front ends start at a finding's first thread. A signal from another process can reach any thread, so do not list that
 * thread first.
 */
static void put_crashed_thread_first(struct analysis *analysis)
{
    const struct crash *crash = target_crash(analysis->target);
    if (!crash || crash->from_outside)
        return;
    vector_each (finding, &analysis->findings) {
        vector_each (thread, &(*finding)->threads) {
            if (*thread == crash->thread) {
                *thread = (*finding)->threads.items[0];
                (*finding)->threads.items[0] = crash->thread;
            }
        }
    }
}

static bool read_log(struct analysis *analysis, struct error *error)
{
    const struct dump *dump = analysis->target->dump;
    struct error cause;
    if (analysis->options.log_path)
        return console_log_read(&analysis->log, analysis->options.log_path, &cause) ||
               fail(error, "cannot read the log %s: %s", analysis->options.log_path, cause.message);
    if (!analysis->options.log_was_sought && !analysis->options.no_files && dump->pid)
        console_log_find(&analysis->log, dump->path, dump->pid);
    return true;
}

static void check_not_applicable(struct check *check)
{
    check->result->status = CHECK_NOT_APPLICABLE;
    check->result->noun = NULL;
    check->result->reason =
        arena_format(&check->analysis->arena, "%s has no such structures", clr_kind_name(check->clr));
}

struct analysis *analysis_run(struct target *target, const struct analysis_options *options, struct error *error)
{
    struct analysis *analysis = allocate(1, sizeof *analysis);
    analysis->target = target;
    analysis->options = *options;
    if (!read_log(analysis, error)) {
        analysis_free(analysis);
        return NULL;
    }
    check_heap_prepare(analysis);
    name_all_frames(target);
    match_log_to_dump(&(struct check){.analysis = analysis, .target = target, .clr = target->clr});
    for (size_t i = 0; i < COUNT_OF(CHECKS); i++) {
        struct check_result result = {.id = CHECKS[i].id, .noun = CHECKS[i].noun};
        struct check check = {analysis, target, target->clr, &result, 0};
        if (options->before_check)
            options->before_check(options->context, CHECKS[i].id, i, COUNT_OF(CHECKS));
        if (CHECKS[i].need != NEEDS_NOTHING && !target->clr)
            check_skipped(&check, target->runtime_image ? "the runtime cannot be read" : "no .NET runtime was found");
        else if (CHECKS[i].need == NEEDS_CORECLR && target->clr->seam)
            check_not_applicable(&check);
        else
            CHECKS[i].run(&check);
        vector_push(&analysis->checks, result);
    }
    put_crashed_thread_first(analysis);
    vector_sort(&analysis->findings, compare_findings);
    if (analysis->findings.count)
        add_surroundings(analysis, analysis->findings.items[0]);
    return analysis;
}

struct analysis *analysis_run_one(struct target *target, const struct analysis_options *options,
                                  void (*run)(struct check *check, const void *context), const void *context)
{
    struct analysis *analysis = allocate(1, sizeof *analysis);
    analysis->target = target;
    analysis->options = *options;
    run(
        &(struct check){
            .analysis = analysis, .target = target, .clr = target->clr, .result = &(struct check_result){0}},
        context);
    vector_sort(&analysis->findings, compare_findings);
    return analysis;
}

void analysis_free(struct analysis *analysis)
{
    if (!analysis)
        return;
    vector_each (finding, &analysis->findings) {
        json_decref((*finding)->evidence);
        vector_free(&(*finding)->details);
        vector_free(&(*finding)->threads);
        map_free(&(*finding)->named);
    }
    vector_free(&analysis->findings);
    vector_free(&analysis->checks);
    vector_free(&analysis->types_with_class);
    vector_free(&analysis->sound_chunks);
    map_free(&analysis->reported);
    console_log_free(&analysis->log);
    console_log_free(&analysis->abort_text);
    arena_free(&analysis->arena);
    free(analysis);
}

bool analysis_has_errors(const struct analysis *analysis)
{
    return analysis->findings.count && analysis->findings.items[0]->severity == SEVERITY_ERROR;
}

const struct finding *analysis_find(const struct analysis *analysis, enum finding_kind kind)
{
    vector_each (finding, &analysis->findings)
        if ((*finding)->kind == kind)
            return *finding;
    return NULL;
}

const char *check_status_name(enum check_status status)
{
    static const char *const NAMES[] = {[CHECK_RAN] = "ran",
                                        [CHECK_PARTIAL] = "partial",
                                        [CHECK_SKIPPED] = "skipped",
                                        [CHECK_NOT_APPLICABLE] = "not-applicable"};
    return NAMES[status];
}

void check_partial(struct check *check, const char *reason)
{
    if (check->result->status == CHECK_RAN) {
        check->result->status = CHECK_PARTIAL;
        check->result->reason = reason;
    }
}

bool check_may_spend(struct check *check, uint64_t steps)
{
    check->steps += steps;
    if (check->steps <= dump_allowance(check->target->dump, UINT64_MAX))
        return true;
    check_partial(check, "the dump asks for more work than its size explains");
    return false;
}

void check_skipped(struct check *check, const char *reason)
{
    check->result->status = CHECK_SKIPPED;
    check->result->reason = reason;
}
