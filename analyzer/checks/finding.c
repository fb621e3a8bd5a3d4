#include <stdio.h>

#include "base/budgets.h"
#include "checks/check.h"

static const struct {
    const char *id;
    enum severity severity;
} KINDS[FINDING_KIND_COUNT] = {
    [FINDING_CHUNK_BAD_METHOD_TABLE] = {"chunk.bad-method-table", SEVERITY_ERROR},
    [FINDING_METHOD_TABLE_INCONSISTENT] = {"method-table.inconsistent", SEVERITY_ERROR},
    [FINDING_CHUNK_INCONSISTENT] = {"chunk.inconsistent", SEVERITY_ERROR},
    [FINDING_PRECODE_WRONG_TARGET] = {"precode.wrong-target", SEVERITY_ERROR},
    [FINDING_PRECODE_WRONG_METHOD] = {"precode.wrong-method", SEVERITY_ERROR},
    [FINDING_OBJECT_BAD_METHOD_TABLE] = {"object.bad-method-table", SEVERITY_ERROR},
    [FINDING_OBJECT_BAD_HEADER] = {"object.bad-header", SEVERITY_ERROR},
    [FINDING_OBJECT_BAD_REFERENCE] = {"object.bad-reference", SEVERITY_ERROR},
    [FINDING_HANDLE_BAD_TARGET] = {"handle.bad-target", SEVERITY_ERROR},
    [FINDING_THREAD_LIST_BROKEN] = {"thread-store.inconsistent", SEVERITY_ERROR},
    [FINDING_THREAD_ORPHAN] = {"thread.orphan", SEVERITY_ERROR},
    [FINDING_THREAD_COUNT_WRONG] = {"thread-store.inconsistent", SEVERITY_ERROR},
    [FINDING_ASSERT] = {"crash.assert", SEVERITY_ERROR},
    [FINDING_STACK_OVERFLOW] = {"crash.stack-overflow", SEVERITY_ERROR},
    [FINDING_MAPPED_FILE] = {"crash.mapped-file", SEVERITY_ERROR},
    [FINDING_STACK_SMASHED] = {"crash.stack-smashed", SEVERITY_ERROR},
    [FINDING_NATIVE_HEAP] = {"crash.native-heap", SEVERITY_ERROR},
    [FINDING_CPP_EXCEPTION] = {"crash.cpp-exception", SEVERITY_ERROR},
    [FINDING_COLLECTED_DELEGATE] = {"crash.collected-delegate", SEVERITY_ERROR},
    [FINDING_FAIL_FAST] = {"crash.fail-fast", SEVERITY_ERROR},
    [FINDING_UNHANDLED_EXCEPTION] = {"crash.unhandled-exception", SEVERITY_ERROR},
    [FINDING_FAULT] = {"crash.signal", SEVERITY_ERROR},
    [FINDING_THREAD_STORE_DEADLOCK] = {"deadlock.thread-store", SEVERITY_ERROR},
    [FINDING_MONITOR_DEADLOCK] = {"deadlock.monitor", SEVERITY_ERROR},
    [FINDING_CONSTRUCTOR_DEADLOCK] = {"deadlock.static-constructor", SEVERITY_ERROR},
    [FINDING_NATIVE_DEADLOCK] = {"deadlock.native-lock", SEVERITY_ERROR},
    [FINDING_WAIT_CYCLE] = {"deadlock.cycle", SEVERITY_ERROR},
    [FINDING_TIMEOUT] = {"hang.timeout", SEVERITY_ERROR},
    [FINDING_ABANDONED_LOCK] = {"deadlock.abandoned-lock", SEVERITY_ERROR},
    [FINDING_SIGNAL] = {"crash.signal", SEVERITY_ERROR},
    [FINDING_SUSPENSION_BLOCKED] = {"gc.suspension-blocked", SEVERITY_WARNING},
    [FINDING_CONSTRUCTOR_BLOCKED] = {"static-constructor.blocked", SEVERITY_WARNING},
    [FINDING_GC_STALLED] = {"hang.gc", SEVERITY_WARNING},
    [FINDING_LIKELY_CYCLE] = {"hang.cycle", SEVERITY_WARNING},
    [FINDING_FINALIZER] = {"hang.finalizer", SEVERITY_WARNING},
    [FINDING_LOCK_CONVOY] = {"hang.lock-convoy", SEVERITY_WARNING},
    [FINDING_CHILD_PROCESS] = {"hang.child-process", SEVERITY_WARNING},
    [FINDING_THREAD_POOL] = {"hang.thread-pool", SEVERITY_WARNING},
    [FINDING_SHUTDOWN] = {"hang.shutdown", SEVERITY_WARNING},
    [FINDING_UNOBSERVED_TASK] = {"task.unobserved", SEVERITY_WARNING},
    [FINDING_OBJECT_MISSING_CARD] = {"object.missing-card", SEVERITY_WARNING},
    [FINDING_MEMORY_EXHAUSTED] = {"memory.exhausted", SEVERITY_ERROR},
    [FINDING_MEMORY_CONTEXT_NOT_UNLOADED] = {"memory.context-not-unloaded", SEVERITY_WARNING},
    [FINDING_MEMORY_HOLDER] = {"memory.holder", SEVERITY_WARNING},
    [FINDING_MEMORY_FRAGMENTED] = {"memory.fragmented", SEVERITY_WARNING},
    [FINDING_MEMORY_DUPLICATE_STRINGS] = {"memory.duplicate-strings", SEVERITY_WARNING},
    [FINDING_MEMORY_INCOMPLETE] = {"memory.incomplete", SEVERITY_NOTE},
    [FINDING_MEMORY_POOLED] = {"memory.pooled", SEVERITY_NOTE},
    [FINDING_MEMORY_LARGE] = {"memory.large", SEVERITY_NOTE},
    [FINDING_MEMORY_GARBAGE] = {"memory.garbage", SEVERITY_NOTE},
    [FINDING_PRECODE_RESET] = {"precode.reset", SEVERITY_NOTE},
    [FINDING_GC_IN_PROGRESS] = {"gc.in-progress", SEVERITY_NOTE},
    [FINDING_STRESS_LOG] = {"runtime.stress-log", SEVERITY_NOTE},
    [FINDING_SEVERAL_RUNTIMES] = {"runtime.several", SEVERITY_NOTE},
    [FINDING_TRUNCATED] = {"dump.truncated", SEVERITY_WARNING},
    [FINDING_UNKNOWN_LAYOUT] = {"dump.unknown-layout", SEVERITY_WARNING},
    [FINDING_WRONG_FILE] = {"dump.wrong-file", SEVERITY_WARNING},
    [FINDING_MISSING_FILE] = {"dump.missing-file", SEVERITY_WARNING},
    [FINDING_UNVERIFIED_FILE] = {"dump.unverified-file", SEVERITY_NOTE},
};

static const char *format_in(struct arena *arena, const char *format, va_list arguments)
{
    struct text text = {0};
    text_vformat(&text, format, arguments);
    return text_finish(&text, arena);
}

bool should_report(struct check *check, enum finding_kind kind, uint64_t address)
{
    if (check->analysis->finding_counts[kind] < MAX_FINDINGS_OF_A_KIND)
        return map_add(&check->analysis->reported, address);
    check_partial(check, "there are more findings of one kind than a report lists");
    return false;
}

struct finding *add_finding(struct check *check, enum finding_kind kind, const char *format, ...)
{
    struct analysis *analysis = check->analysis;
    struct finding *finding = arena_new(&analysis->arena, struct finding);
    va_list arguments;
    va_start(arguments, format);
    *finding = (struct finding){
        .kind = kind,
        .id = KINDS[kind].id,
        .severity = KINDS[kind].severity,
        .message = format_in(&analysis->arena, format, arguments),
        .evidence = json_object(),
        .serial = analysis->findings.count,
    };
    va_end(arguments);
    vector_push(&analysis->findings, finding);
    analysis->finding_counts[kind]++;
    return finding;
}

void add_detail(struct check *check, struct finding *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vector_push(&finding->details, format_in(&check->analysis->arena, format, arguments));
    va_end(arguments);
}

bool finding_is_hang(const struct finding *finding)
{
    return finding->kind >= FINDING_SUSPENSION_BLOCKED && finding->kind <= FINDING_SHUTDOWN;
}

bool finding_names_thread(const struct finding *finding, const struct thread *thread)
{
    return map_has(&finding->named, (uintptr_t)thread);
}

void add_thread(struct finding *finding, struct thread *thread)
{
    if (map_add(&finding->named, (uintptr_t)thread))
        vector_push(&finding->threads, thread);
}

void add_evidence(struct finding *finding, const char *key, json_t *value)
{
    json_object_set_new(finding->evidence, key, value);
}

const char *finding_id(enum finding_kind kind)
{
    return KINDS[kind].id;
}

const char *severity_name(enum severity severity)
{
    return severity == SEVERITY_ERROR ? "error" : severity == SEVERITY_WARNING ? "warning" : "note";
}
