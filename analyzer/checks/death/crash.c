/* Why the process died. */
#include "checks/death/death.h"

enum {
    NULL_AREA_SIZE = 4096,
};

const struct death_note *death_note_of(const struct death *death)
{
    const struct death_note *note = clr_death_note(death->check->clr);
    const struct clr_thread *managed = death->thread->managed;
    return note && (!note->os_id || !managed || managed->os_id == note->os_id) ? note : NULL;
}

/* A fault in managed code that is no null reference cannot be caught, and the runtime aborts. */
static bool report_access_violation(const struct death *death)
{
    if (!death->site || death->site->signal.name)
        return false;
    struct signal_frame signal = death_fault(death);
    const char *type = death->last_thrown ? death->last_thrown->type : NULL;
    bool fatal = death_is_marked(death, MARK_EXECUTION_ENGINE) ||
                 (type && strcmp(type, "System.AccessViolationException") == 0) ||
                 (signal.has_fault_address && signal.fault_address >= NULL_AREA_SIZE);
    if (fatal)
        report_signal(death, signal);
    return fatal;
}

static bool report_noted_cause(const struct death *death, const struct death_note *note)
{
    switch (note->kind) {
    case DEATH_NOT_BY_RUNTIME:
        break;
    case DEATH_UNHANDLED_EXCEPTION:
        return report_unhandled_exception(death);
    case DEATH_ACCESS_VIOLATION:
        report_signal(death, (struct signal_frame){.name = "SIGSEGV"});
        return true;
    case DEATH_FAIL_FAST:
    case DEATH_RUNTIME_ERROR:
        return report_fail_fast(death);
    }
    return false;
}

static bool report_runtime_abort(const struct death *death)
{
    /* A checked build traps after a fatal error. */
    if (strcmp(death->crash.signal, "SIGTRAP") == 0 && death_words(death, LAST_WORDS_FATAL_ERROR))
        return report_fail_fast(death);
    if (strcmp(death->crash.signal, "SIGABRT") != 0)
        return false;
    const struct death_note *note = death_note_of(death);
    return note ? report_noted_cause(death, note)
                : report_access_violation(death) || report_fail_fast(death) || report_unhandled_exception(death);
}

static void report_native_cause(const struct death *death)
{
    static bool (*const CAUSES[])(const struct death *) = {report_mapped_file, report_stack_smashed, report_native_heap,
                                                           report_cpp_exception};
    for (size_t i = 0; i < COUNT_OF(CAUSES) && !CAUSES[i](death); i++)
        continue;
}

static void report_death(const struct death *death)
{
    const struct crash *crash = &death->crash;
    if (report_stack_overflow(death))
        return;
    report_native_cause(death);
    /* When a handler aborts after a fault in native code, report the fault. One in managed code becomes an exception.
     */
    if (death->site && signal_is_fault(death->site->signal.name) && !signal_is_fault(crash->signal) &&
        death_top(death)->kind != FRAME_MANAGED) {
        report_signal(death, death->site->signal);
        return;
    }
    if (report_runtime_abort(death))
        return;
    /* The signal with which an assert ends the process needs no finding of its own. */
    if (!death->check->analysis->finding_counts[FINDING_ASSERT] || signal_is_fault(crash->signal) || death->hangs)
        report_signal(death, (struct signal_frame){.name = crash->signal,
                                                   .has_fault_address = crash->has_fault_address,
                                                   .fault_address = crash->fault_address});
}

/* Such a signal can reach any thread, so the signature names no function. */
static void report_signal_from_outside(struct check *check, const struct crash *crash)
{
    struct arena *arena = &check->analysis->arena;
    struct finding *finding = add_finding(check, FINDING_SIGNAL, "%s, sent by %s", crash->signal,
                                          crash->sender ? arena_format(arena, "process %" PRIu64, crash->sender)
                                                        : "a process outside its container");
    const struct stack *stack = thread_stack(check->target, crash->thread);
    struct death bystander = {.check = check, .thread = crash->thread, .stack = stack};
    struct culprit culprit = find_culprit(&bystander, &stack->frames.items[stack->first]);
    add_thread(finding, crash->thread);
    add_evidence(finding, "signal", json_string(crash->signal));
    add_evidence(finding, "fault_address", json_null());
    add_evidence(finding, "sender", json_id(crash->sender));
    add_evidence(finding, "ip", json_address(stack->frames.items[stack->first].ip));
    add_evidence(finding, "function", json_text(culprit.function));
    add_evidence(finding, "method", json_text(culprit.method));
    finding->subject = arena_format(arena, "%s | sent by another process", crash->signal);
}

void check_crash(struct check *check)
{
    const struct crash *crash = target_crash(check->target);
    struct death death;
    bool dying = find_death(check, &death);
    check->result->examined = crash || dying;
    if (dying)
        report_death(&death);
    if (crash && !crash->thread) {
        struct finding *finding = add_finding(check, FINDING_SIGNAL, "%s, on an unknown thread", crash->signal);
        add_evidence(finding, "signal", json_string(crash->signal));
        finding->subject = crash->signal;
    } else if (crash && crash->from_outside &&
               (!check->analysis->finding_counts[FINDING_ASSERT] || signal_is_fault(crash->signal))) {
        report_signal_from_outside(check, crash);
    }
}
