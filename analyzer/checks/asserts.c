/* Failed assertions: from the core's own note, from the console log, or from their text in the process's memory. */
#include "checks/assert_search.h"
#include "checks/check.h"
#include "clr/death_note.h"
#include "clr/threads/thread_store.h"
#include "target/crash.h"

/* Addresses and counts in a message differ from run to run. */
const char *assert_subject(const struct log_assert *failed, struct arena *arena)
{
    struct text text = {0};
    for (const char *next = failed->expression; *next; next++) {
        size_t digits = starts_with(next, "0x") ? strspn(next + 2, "0123456789abcdefABCDEF") : 0;
        if (digits >= 8) {
            text_append(&text, "ADDRESS");
            next += digits + 1;
        } else {
            text_append_bytes(&text, *next == '\n' ? " " : next, 1);
        }
    }
    if (failed->file)
        text_format(&text, " | %s", path_name(failed->file));
    if (failed->caller)
        text_format(&text, " | %s", failed->caller);
    return text_finish(&text, arena);
}

const char *assert_message(const struct log_assert *failed, struct arena *arena)
{
    return failed->file
               ? arena_format(arena, "%s at %s:%" PRIu32, failed->expression, path_name(failed->file), failed->line)
               : arena_string(arena, failed->expression);
}

static struct finding *find_or_add(struct check *check, const struct log_assert *failed, const char *source)
{
    const char *subject = assert_subject(failed, &check->analysis->arena);
    vector_each (entry, &check->analysis->findings) {
        struct finding *finding = *entry;
        if (finding->kind == FINDING_ASSERT && strcmp(finding->subject, subject) == 0 &&
            json_integer_value(json_object_get(finding->evidence, "line")) == failed->line)
            return finding;
    }
    if (!should_report(check, FINDING_ASSERT, check->analysis->findings.count + 1))
        return NULL;
    struct finding *finding = add_finding(check, FINDING_ASSERT, "%s", assert_message(failed, &check->analysis->arena));
    finding->subject = subject;
    add_evidence(finding, "expression", json_text(failed->expression));
    add_evidence(finding, "file", json_text(failed->file));
    add_evidence(finding, "line", json_id(failed->line));
    add_evidence(finding, "source", json_string(source));
    add_evidence(finding, "method", json_text(failed->method));
    if (failed->caller)
        add_detail(check, finding, "in %s", failed->caller);
    if (failed->method)
        add_detail(check, finding, "while compiling %s", failed->method);
    return finding;
}

static void report(struct check *check, const struct log_assert *failed, const char *source)
{
    const struct crash *crash = target_crash(check->target);
    struct thread *thread = target_thread_with_id(check->target, failed->os_id);
    uint64_t pid = check->target->dump->pid;
    /* A dump from outside a container has another pid than the log, but the runtime's Threads have the log's ids. */
    bool other_namespace = thread && thread->managed && thread->managed->os_id != thread->os_id;
    if (failed->pid && pid && failed->pid != pid && !other_namespace)
        return;
    check->result->examined++;
    check->analysis->has_managed_assert |= failed->managed;
    struct finding *finding = find_or_add(check, failed, source);
    if (finding)
        add_thread(finding, failed->os_id || !crash ? thread : crash->thread);
}

static bool is_cut_copy(const struct console_log *log, const struct log_assert *failed)
{
    vector_each (other, &log->asserts)
        if (other->os_id == failed->os_id && (other->line > failed->line || (other->file && !failed->file)))
            return true;
    return false;
}

/* A parent's memory can hold a child's log, so text that names a thread must name one of this process. */
static void report_found(struct check *check, struct console_log *found)
{
    vector_each (failed, &found->asserts)
        if ((!failed->os_id || target_thread_with_id(check->target, failed->os_id)) && !is_cut_copy(found, failed))
            report(check, failed, "memory");
    console_log_free(found);
}

static bool may_follow_an_assert(const char *signal)
{
    return strcmp(signal, "SIGABRT") == 0 || strcmp(signal, "SIGTRAP") == 0 || strcmp(signal, UNKNOWN_SIGNAL) == 0;
}

/* Each search costs more than the one before, and the last more than the rest of a report. */
static void report_from_memory(struct check *check)
{
    struct target *target = check->target;
    const struct crash *crash = target_crash(target);
    const struct console_log *log = &check->analysis->log;
    if (!crash || !may_follow_an_assert(crash->signal))
        return;
    struct console_log found = {0};
    if (crash->thread)
        search_stack_for_asserts(target, crash->thread, &found);
    report_found(check, &found);
    /* The runtime leaves an exception behind when it aborts for another reason. */
    const struct clr_thread *managed = crash->thread ? crash->thread->managed : NULL;
    const struct death_note *note = clr_death_note(check->clr);
    bool has_cause = note ? note->kind != DEATH_NOT_BY_RUNTIME : managed && clr_thread_last_thrown(check->clr, managed);
    bool log_is_its_own = console_log_names_pid(log, target->dump->pid);
    if (!check->result->examined && (log_is_its_own || has_cause))
        return;
    vector_each (thread, &target->threads)
        if (thread != crash->thread)
            search_stack_for_asserts(target, thread, &found);
    report_found(check, &found);
    if (!check->result->examined && !search_memory_for_asserts(target, &found))
        check_partial(check, "there is no log, and only the stacks and 512 MiB were searched for an assert's text");
    report_found(check, &found);
}

/* Debug.Assert and Trace.Assert fail fast with an exception whose message is what they print. */
static void report_from_exception(struct check *check)
{
    const struct crash *crash = target_crash(check->target);
    if (!crash || !crash->thread || !crash->thread->managed || strcmp(crash->signal, "SIGABRT") != 0)
        return;
    const struct exception *mark =
        clr_exception(check->clr, clr_thread_last_thrown(check->clr, crash->thread->managed));
    const struct death_note *note = clr_death_note(check->clr);
    const struct exception *cause = note ? note->exception : mark && !mark->count ? mark->inner : NULL;
    if (!cause || !cause->type || !cause->message || !ends_with(cause->type, "+DebugAssertException"))
        return;
    struct console_log log = {0};
    const char *text = arena_format(&log.arena, "Process terminated. Assertion failed.\n%s", cause->message);
    console_log_parse(&log, (struct bytes){(const uint8_t *)text, strlen(text)});
    if (log.asserts.count)
        report(check, &log.asserts.items[0], "memory");
    console_log_free(&log);
}

void check_asserts(struct check *check)
{
    vector_each (failed, &check->target->dump->asserts)
        report(
            check,
            &(struct log_assert){
                .expression = failed->expression, .file = failed->file, .line = failed->line, .os_id = failed->os_id},
            "core");
    vector_each (failed, &check->analysis->abort_text.asserts)
        report(check, failed, "memory");
    vector_each (failed, &check->analysis->log.asserts)
        report(check, failed, "log");
    if (check->analysis->log.problem)
        check_partial(check,
                      arena_format(&check->analysis->arena, "the log was not read: %s", check->analysis->log.problem));
    if (check->analysis->log.partly_read)
        check_partial(check, "the log is too long, or has too many asserts, to be read whole");
    if (!check->result->examined)
        report_from_exception(check);
    if (!check->result->examined)
        report_from_memory(check);
    vector_each (entry, &check->analysis->findings)
        if ((*entry)->threads.count)
            (*entry)->message = arena_format(&check->analysis->arena, "%s, on %s", (*entry)->message,
                                             describe_threads(check, (*entry)->threads.items, (*entry)->threads.count));
}
