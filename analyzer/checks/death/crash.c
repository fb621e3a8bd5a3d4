/* Why the process died. Only the most specific cause is reported. */
#include "base/budgets.h"
#include "checks/death/death.h"

enum {
    /* EXCEPTION_RECORD, which the runtime fills in for a fault on every system. */
    ACCESS_VIOLATION = (int)0xc0000005,
    RECORD_IP_OFFSET = 16,
    RECORD_ADDRESS_OFFSET = 40,
    NULL_AREA_SIZE = 4096,
};

bool death_is_marked(const struct death *death, enum fatal_mark mark)
{
    return death->last_thrown && !death->last_thrown->count && death->last_thrown->hresult == (uint32_t)mark;
}

const char *death_last_words(const struct death *death, enum last_words_kind kind)
{
    uint64_t pid = death->check->target->dump->pid;
    const char *message = NULL;
    vector_each (words, &death->check->analysis->log.last_words)
        if (words->kind == kind && (words->pid == pid || (!message && (!words->pid || !pid))))
            message = words->message;
    return message;
}

struct finding *death_blame(const struct death *death, struct finding *finding)
{
    add_thread(finding, death->thread);
    add_evidence(finding, "signal", json_string(death->crash->signal));
    return finding;
}

const char *describe_frame(struct check *check, const struct frame *frame)
{
    struct place place = frame_place(check->target, frame, false);
    return place.name ? place.name : place.module ? place.module : "unknown code";
}

bool is_in_system_library(struct check *check, const struct frame *frame)
{
    static const char *const PREFIXES[] = {"libc.",      "libc-",     "libpthread", "ld-musl",
                                           "libsystem_", "libstdc++", "libc++",     "libgcc_s"};
    const struct image *image = process_image_at(check->target->process, frame_instruction(frame));
    for (size_t i = 0; image && i < COUNT_OF(PREFIXES); i++)
        if (starts_with(image->name, PREFIXES[i]))
            return true;
    return false;
}

/* The innermost frame that is neither in a system library nor at a wild address: abort() and memcpy() tell little. */
static const struct frame *blamed_frame(const struct death *death)
{
    const struct frame *frames = death->stack->frames.items;
    for (size_t i = death->stack->first; i < death->stack->frames.count; i++) {
        bool is_wild = frames[i].kind == FRAME_NATIVE && !process_image_at(death->check->target->process, frames[i].ip);
        if (!frames[i].record && !is_wild && !is_in_system_library(death->check, &frames[i]))
            return &frames[i];
    }
    return &frames[death->stack->first];
}

static void report_signal(const struct death *death, struct signal_frame signal)
{
    struct check *check = death->check;
    bool is_fault = signal_is_fault(signal.name);
    uint64_t sender = check->target->dump->signal.sender;
    const struct frame *top = &death->stack->frames.items[death->stack->first], *blamed = blamed_frame(death);
    const char *function = describe_frame(check, blamed), *where = describe_thread(check, death->thread);
    const char *method = check->clr ? innermost_user_method(check, death->stack, death->stack->first) : NULL;
    struct arena *arena = &check->analysis->arena;
    struct finding *finding;
    if (sender)
        finding = add_finding(check, FINDING_SIGNAL, "%s, sent by process %" PRIu64, signal.name, sender);
    else
        finding = add_finding(
            check, is_fault ? FINDING_FAULT : FINDING_SIGNAL, "%s%s in %s, on %s", signal.name,
            signal.has_fault_address ? arena_format(arena, " at address 0x%" PRIx64, signal.fault_address) : "",
            describe_frame(check, is_fault ? top : blamed), where);
    add_thread(finding, death->thread);
    add_evidence(finding, "signal", json_string(signal.name));
    add_evidence(finding, "fault_address", signal.has_fault_address ? json_address(signal.fault_address) : json_null());
    add_evidence(finding, "sender", json_id(sender));
    add_evidence(finding, "ip", json_address(top->ip));
    add_evidence(finding, "function", json_text(function));
    add_evidence(finding, "method", json_text(method));
    if (!sender && is_fault && blamed != top && (!method || strcmp(method, function) != 0))
        add_detail(check, finding, "reached from %s", function);
    /* A signal from another process can reach any thread, so the signature names no function. */
    if (sender) {
        finding->subject = arena_format(arena, "%s | sent by another process", signal.name);
    } else if (method && strcmp(method, function) != 0) {
        add_detail(check, finding, "called from %s", method);
        /* Each release arranges its core library's helpers differently. */
        bool in_core_library = blamed->kind == FRAME_MANAGED && starts_with(function, "System.");
        finding->subject = arena_format(arena, "%s | %s | %s", signal.name,
                                        in_core_library ? "System.Private.CoreLib" : function, method);
    } else {
        finding->subject = arena_format(arena, "%s | %s", signal.name, function);
    }
}

/* The runtime's record of the fault lies among the frames that handle it. */
static bool find_fault_address(const struct death *death, uint64_t *address)
{
    struct clr *clr = death->check->clr;
    const struct frame *site = &death->stack->frames.items[death->site->frame];
    for (uint64_t below = 8; below < MAX_STACK_SEARCH && site->sp - below > death->stack->frames.items[0].sp;
         below += 8) {
        uint64_t record = site->sp - below;
        if ((uint32_t)clr_pointer_or_zero(clr, record) == (uint32_t)ACCESS_VIOLATION &&
            clr_pointer_or_zero(clr, record + RECORD_IP_OFFSET) == site->ip)
            return process_read_u64(clr->process, record + RECORD_ADDRESS_OFFSET, address);
    }
    return false;
}

/* A fault in managed code that is no null reference cannot be caught, and the runtime aborts. */
static bool report_access_violation(const struct death *death)
{
    if (!death->site || death->site->signal.name)
        return false;
    struct signal_frame signal = {.name = "SIGSEGV"};
    signal.has_fault_address = find_fault_address(death, &signal.fault_address);
    const char *type = death->last_thrown ? death->last_thrown->type : NULL;
    bool fatal = death_is_marked(death, MARK_EXECUTION_ENGINE) ||
                 (type && strcmp(type, "System.AccessViolationException") == 0) ||
                 (signal.has_fault_address && signal.fault_address >= NULL_AREA_SIZE);
    if (fatal)
        report_signal(death, signal);
    return fatal;
}

static bool report_runtime_abort(const struct death *death)
{
    return strcmp(death->crash->signal, "SIGABRT") == 0 &&
           (report_access_violation(death) || report_fail_fast(death) || report_unhandled_exception(death));
}

void check_crash(struct check *check)
{
    const struct crash *crash = target_crash(check->target);
    if (!crash)
        return;
    check->result->examined = 1;
    if (!crash->thread) {
        struct finding *finding = add_finding(check, FINDING_SIGNAL, "%s, on an unknown thread", crash->signal);
        add_evidence(finding, "signal", json_string(crash->signal));
        finding->subject = crash->signal;
        return;
    }
    struct death death = {check, crash, crash->thread, thread_stack(check->target, crash->thread), NULL, NULL};
    death.site = crash_site(check->target, death.thread, death.stack);
    if (death.thread->managed)
        death.last_thrown = clr_exception(check->clr, clr_thread_last_thrown(check->clr, death.thread->managed));
    bool from_outside = check->target->dump->signal.sender;
    if (!from_outside && report_stack_overflow(&death))
        return;
    /* When a handler aborts after a fault in native code, report the fault. One in managed code becomes an exception.
     */
    if (!from_outside && death.site && signal_is_fault(death.site->signal.name) && !signal_is_fault(crash->signal) &&
        death.stack->frames.items[death.site->frame].kind != FRAME_MANAGED) {
        report_signal(&death, death.site->signal);
        return;
    }
    if (!from_outside && report_runtime_abort(&death))
        return;
    /* The signal with which an assert ends the process needs no finding of its own. */
    bool after_assert = check->analysis->finding_counts[FINDING_ASSERT] &&
                        (!signal_is_fault(crash->signal) || strcmp(crash->signal, "SIGTRAP") == 0);
    if (!after_assert)
        report_signal(&death, (struct signal_frame){crash->signal, crash->has_fault_address, crash->fault_address});
}
