/* Failed assertions: from the core's own note, from the console log, or from their text in the process's memory. */
#include "base/budgets.h"
#include "checks/check.h"
#include "clr/threads/thread_store.h"
#include "heap/gc_heap.h"
#include "target/crash.h"

enum {
    ASSERT_TEXT_SIZE = 4096,
};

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

static void search_memory(struct bytes bytes, struct console_log *log)
{
    static const char HEADER[] = "Assert failure(PID ";
    const uint8_t *hit;
    while (bytes.size && (hit = memmem(bytes.data, bytes.size, HEADER, strlen(HEADER))) != NULL &&
           log->asserts.count < MAX_LOG_ENTRIES) {
        bytes = bytes_from(bytes, (size_t)(hit - bytes.data));
        size_t size = strnlen((const char *)hit, bytes.size < ASSERT_TEXT_SIZE ? bytes.size : ASSERT_TEXT_SIZE);
        console_log_parse(log, (struct bytes){hit, size});
        bytes = bytes_from(bytes, size);
    }
}

static bool is_cut_copy(const struct console_log *log, const struct log_assert *failed)
{
    vector_each (other, &log->asserts)
        if (other->os_id == failed->os_id && (other->line > failed->line || (other->file && !failed->file)))
            return true;
    return false;
}

/* The runtime formats the text on its stack or in its heap before it aborts. */
static void report_from_memory(struct check *check)
{
    struct console_log log = {0};
    const struct gc_heap *heap = check->clr ? heap_shape(check->target->heap) : NULL;
    uint64_t searched = 0, searched_in_heap = 0;
    vector_each (segment, &check->target->dump->segments) {
        /* Only a program that imitates the runtime leaves the text in the GC heap, so a large one is not read through.
         */
        if (heap && gc_heap_segment_at(heap, segment->start + segment->bytes.size / 2) &&
            (searched_in_heap += segment->bytes.size) > MAX_ASSERT_SEARCH_IN_HEAP)
            continue;
        if (!segment->writable || (searched += segment->bytes.size) > MAX_ASSERT_SEARCH)
            continue;
        search_memory(segment->bytes, &log);
    }
    vector_each (failed, &log.asserts) {
        /* A parent's memory can hold a child's log, so the thread must be one of this process. */
        if (target_thread_with_id(check->target, failed->os_id) && !is_cut_copy(&log, failed))
            report(check, failed, "memory");
    }
    if (searched > MAX_ASSERT_SEARCH)
        check_partial(check, "there is no log, and only 512 MiB of memory were searched for an assert's text");
    console_log_free(&log);
}

/* Debug.Assert and Trace.Assert fail fast with an exception whose message is what they print. */
static void report_from_exception(struct check *check)
{
    const struct crash *crash = target_crash(check->target);
    if (!crash || !crash->thread || !crash->thread->managed || strcmp(crash->signal, "SIGABRT") != 0)
        return;
    const struct exception *mark =
        clr_exception(check->clr, clr_thread_last_thrown(check->clr, crash->thread->managed));
    const struct exception *cause = mark && !mark->count ? mark->inner : NULL;
    if (!cause || !cause->type || !cause->message || !ends_with(cause->type, "+DebugAssertException"))
        return;
    struct console_log log = {0};
    const char *text = arena_format(&log.arena, "Process terminated. Assertion failed.\n%s", cause->message);
    console_log_parse(&log, (struct bytes){(const uint8_t *)text, strlen(text)});
    if (log.asserts.count)
        report(check, &log.asserts.items[0], "memory");
    console_log_free(&log);
}

/* Searching all memory takes longer than the rest of a report, so it is kept for crashes that nothing else explains. */
static bool may_have_asserted(struct check *check)
{
    const struct crash *crash = target_crash(check->target);
    if (!crash || (strcmp(crash->signal, "SIGABRT") != 0 && strcmp(crash->signal, "SIGTRAP") != 0))
        return false;
    const struct clr_thread *managed = crash->thread ? crash->thread->managed : NULL;
    return !managed || !clr_thread_last_thrown(check->clr, managed);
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
    if (!check->result->examined && !check->analysis->log.path && may_have_asserted(check))
        report_from_memory(check);
    vector_each (entry, &check->analysis->findings)
        if ((*entry)->threads.count)
            (*entry)->message = arena_format(&check->analysis->arena, "%s, on %s", (*entry)->message,
                                             describe_threads(check, (*entry)->threads.items, (*entry)->threads.count));
}
