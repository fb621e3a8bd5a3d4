/* Why the process died. Only the most specific cause is reported. */
#include "unwind/crash.h"

#include "base/budgets.h"
#include "checks/check.h"
#include "clr/names.h"
#include "clr/object.h"

enum {
    /* A frame's probes, and the guard pages, keep an overflow's fault this close to the stack pointer. */
    OVERFLOW_REACH = 64 << 10,
};

struct death {
    struct check *check;
    const struct crash *crash;
    struct thread *thread;
    const struct stack *stack;
    const struct interruption *site; /* or NULL */
    const char *last_thrown;         /* its type, or "" */
};

static const char *last_words(const struct death *death, enum last_words_kind kind)
{
    uint64_t pid = death->check->target->dump->pid;
    const char *message = NULL;
    vector_each (words, &death->check->analysis->log.last_words)
        if (words->kind == kind && (words->pid == pid || (!message && (!words->pid || !pid))))
            message = words->message;
    return message;
}

static struct finding *blame(const struct death *death, struct finding *finding)
{
    add_thread(finding, death->thread);
    add_evidence(finding, "signal", json_string(death->crash->signal));
    return finding;
}

static bool faulted_at_end_of_stack(const struct death *death)
{
    const struct crash *crash = death->crash;
    uint64_t sp = death->stack->frames.items[death->stack->first].sp;
    const struct clr_thread *managed = death->thread->managed;
    if (crash->has_fault_address)
        return crash->fault_address + OVERFLOW_REACH - sp < 2 * OVERFLOW_REACH &&
               dump_status(death->check->target->dump, sp + 2 * OVERFLOW_REACH) != MEMORY_UNMAPPED &&
               (crash->fault_address < sp || dump_status(death->check->target->dump, sp) != MEMORY_PRESENT ||
                crash->fault_address - sp < 4096) &&
               strcmp(crash->signal, "SIGSEGV") == 0;
    return death->site && managed && sp + OVERFLOW_REACH - managed->stack_limit < 2 * OVERFLOW_REACH;
}

static const char *frame_label(struct check *check, const struct frame *frame)
{
    struct place place = frame_place(check->target, frame, false);
    return place.name ? place.name : place.module ? place.module : "unknown code";
}

static bool report_stack_overflow(const struct death *death)
{
    struct check *check = death->check;
    if (strcmp(death->last_thrown, "System.StackOverflowException") != 0 && !faulted_at_end_of_stack(death))
        return false;
    const struct frame *cycle = NULL;
    vector_each (frame, &death->stack->frames)
        if (frame->cycle_length &&
            (!cycle || (uint64_t)frame->repeat * frame->cycle_length > (uint64_t)cycle->repeat * cycle->cycle_length))
            cycle = frame;
    /* Where in the cycle the stack ran out is chance, so it goes by its first name in order. */
    const char *method = cycle ? NULL : innermost_user_method(check, death->stack, death->stack->first);
    json_t *names = json_array();
    bool managed = false;
    const struct frame *end = death->stack->frames.items + death->stack->frames.count;
    for (const struct frame *frame = cycle; cycle && frame < cycle + cycle->cycle_length && frame < end; frame++) {
        const char *name = frame_label(check, frame);
        bool is_managed = frame->kind == FRAME_MANAGED && is_user_method(check, frame->method);
        json_array_append_new(names, json_text(name));
        if (!method || is_managed > managed || (is_managed == managed && strcmp(name, method) < 0)) {
            method = name;
            managed = is_managed;
        }
    }
    struct finding *finding =
        blame(death, add_finding(check, FINDING_STACK_OVERFLOW, "%s overflowed its stack in %s",
                                 describe_thread(check, death->thread), method ? method : "native code"));
    add_evidence(finding, "method", json_text(method));
    add_evidence(finding, "cycle", names);
    add_evidence(finding, "depth", json_id(death->stack->depth));
    if (cycle)
        add_detail(check, finding, "a cycle of %u frame%s recurs %" PRIu32 " times", cycle->cycle_length,
                   cycle->cycle_length == 1 ? "" : "s", cycle->repeat);
    finding->subject = method;
    return true;
}

static const struct frame *fail_fast_frame(const struct death *death)
{
    const struct frame *frame = innermost_method_frame(death->stack), *found = NULL;
    for (; frame && frame < death->stack->frames.items + death->stack->frames.count; frame++) {
        const char *name = frame->method ? clr_method_name(death->check->clr, frame->method) : NULL;
        if (name && starts_with(name, "System.Environment.") && strstr(name, "FailFast"))
            found = frame;
        else if (name && !starts_with(name, "ILStubClass."))
            break;
    }
    return found;
}

/* The message is an argument, so the call's own frames point to it: the outermost string there, pinned or not. */
static const char *fail_fast_argument(const struct death *death, const struct frame *call)
{
    struct clr *clr = death->check->clr;
    const struct frame *caller = call + 1, *inner = innermost_method_frame(death->stack);
    if (caller == death->stack->frames.items + death->stack->frames.count)
        return NULL;
    uint64_t start = inner->record && inner->sp < inner[1].sp ? inner->sp - 128 : inner[1].sp;
    for (uint64_t address = start; address < caller->sp && address - start < MAX_STACK_SEARCH; address += 8) {
        uint64_t word = clr_pointer(clr, address);
        const char *text = clr_string(clr, word % 8 ? word - clr_value(clr, StringObject_m_FirstChar) : word);
        if (text && *text)
            return text;
    }
    return NULL;
}

static bool report_fail_fast(const struct death *death)
{
    struct check *check = death->check;
    const struct frame *call = check->clr ? fail_fast_frame(death) : NULL;
    const char *message = last_words(death, LAST_WORDS_FAIL_FAST);
    const char *fatal_error = last_words(death, LAST_WORDS_FATAL_ERROR);
    bool by_runtime = fatal_error || strcmp(death->last_thrown, "System.ExecutionEngineException") == 0;
    bool faulted = death->site && (!death->site->signal.name || signal_is_fault(death->site->signal.name));
    if (faulted || signal_is_fault(death->crash->signal) || (!call && !message && !by_runtime))
        return false;
    if (!message)
        message = call ? fail_fast_argument(death, call) : fatal_error;
    const char *method = check->clr ? innermost_user_method(check, death->stack, 0) : NULL;
    struct finding *finding =
        blame(death, add_finding(check, FINDING_FAIL_FAST, "%s on %s%s%s",
                                 call ? "Environment.FailFast was called" : "the runtime failed fast",
                                 describe_thread(check, death->thread), message && *message ? ": " : "",
                                 message ? message : ""));
    add_evidence(finding, "message", json_text(message));
    add_evidence(finding, "method", json_text(method));
    if (method)
        add_detail(check, finding, "from %s", method);
    finding->subject = method;
    return true;
}

static const char *thrower(const struct death *death, const struct exception *exception)
{
    vector_each (frame, exception)
        if (is_user_method(death->check, frame->method))
            return clr_method_name(death->check->clr, frame->method);
    return exception->count ? clr_method_name(death->check->clr, exception->items[0].method)
                            : innermost_user_method(death->check, death->stack, 0);
}

/* The runtime's own code aborts for an unhandled exception; a thread that is merely handling one can abort elsewhere.
 */
static bool aborted_by_runtime(const struct death *death)
{
    for (size_t i = death->stack->first; i < death->stack->frames.count; i++) {
        const struct frame *frame = &death->stack->frames.items[i];
        const struct image *image = process_image_at(death->check->target->process, frame->ip);
        if (frame->kind != FRAME_NATIVE)
            return false;
        if (image == death->check->clr->image)
            return true;
    }
    return true;
}

static bool report_unhandled_exception(const struct death *death)
{
    struct check *check = death->check;
    const struct clr_thread *managed = death->thread->managed;
    const char *logged = last_words(death, LAST_WORDS_UNHANDLED_EXCEPTION);
    if (strcmp(death->crash->signal, "SIGABRT") != 0)
        return false;
    const struct exception *exception = NULL;
    if (managed && aborted_by_runtime(death)) {
        uint64_t object = clr_thread_current_exception(check->clr, managed);
        exception = clr_exception(check->clr, object ? object : clr_thread_last_thrown(check->clr, managed));
    }
    if (!exception && !logged)
        return false;
    const char *where = describe_thread(check, death->thread);
    if (!exception) {
        struct finding *finding =
            blame(death, add_finding(check, FINDING_UNHANDLED_EXCEPTION, "on %s: %s", where, logged));
        finding->subject = arena_format(&check->analysis->arena, "%.*s", (int)strcspn(logged, ": "), logged);
        add_evidence(finding, "type", json_text(finding->subject));
        return true;
    }
    const char *type = exception->type ? exception->type : "an exception", *method = thrower(death, exception);
    struct finding *finding =
        blame(death, add_finding(check, FINDING_UNHANDLED_EXCEPTION, "%s on %s%s%s", type, where,
                                 exception->message ? ": " : "", exception->message ? exception->message : ""));
    add_evidence(finding, "address", json_address(exception->address));
    add_evidence(finding, "type", json_text(exception->type));
    add_evidence(finding, "message", json_text(exception->message));
    add_evidence(finding, "method", json_text(method));
    if (method)
        add_detail(check, finding, "thrown in %s", method);
    for (const struct exception *inner = exception->inner; inner; inner = inner->inner)
        add_detail(check, finding, "caused by %s%s%s", inner->type ? inner->type : "an exception",
                   inner->message ? ": " : "", inner->message ? inner->message : "");
    finding->subject = method ? arena_format(&check->analysis->arena, "%s | %s", type, method) : type;
    return true;
}

/* abort() and memcpy() say little; their caller says more. */
static const struct frame *blamed_frame(const struct death *death)
{
    const struct frame *first = &death->stack->frames.items[death->stack->first];
    for (const struct frame *frame = first; frame < death->stack->frames.items + death->stack->frames.count; frame++) {
        const struct image *image = process_image_at(death->check->target->process, frame_instruction(frame));
        bool in_c_library = image && (starts_with(image->name, "libc.") || starts_with(image->name, "libc-") ||
                                      starts_with(image->name, "libpthread") || starts_with(image->name, "ld-musl") ||
                                      starts_with(image->name, "libsystem_"));
        if (!frame->record && !in_c_library)
            return frame;
    }
    return first;
}

static void report_signal(const struct death *death)
{
    struct check *check = death->check;
    struct signal_frame signal = {death->crash->signal, death->crash->has_fault_address, death->crash->fault_address};
    /* The runtime turns a fault in managed code that is no null reference into an abort. */
    if (death->site && !signal_is_fault(signal.name) &&
        (!death->site->signal.name || signal_is_fault(death->site->signal.name)))
        signal = death->site->signal.name ? death->site->signal : (struct signal_frame){.name = "SIGSEGV"};
    bool is_fault = signal_is_fault(signal.name);
    if (!is_fault && check->analysis->finding_counts[FINDING_ASSERT])
        return;
    const struct frame *top = &death->stack->frames.items[death->stack->first], *blamed = blamed_frame(death);
    const char *function = frame_label(check, blamed);
    const char *method = check->clr ? innermost_user_method(check, death->stack, death->stack->first) : NULL;
    struct text message = {0};
    text_append(&message, signal.name);
    if (signal.has_fault_address)
        text_format(&message, " at address 0x%" PRIx64, signal.fault_address);
    text_format(&message, " in %s, on %s", frame_label(check, is_fault ? top : blamed),
                describe_thread(check, death->thread));
    struct finding *finding =
        add_finding(check, is_fault ? FINDING_FAULT : FINDING_SIGNAL, "%s", text_string(&message));
    text_free(&message);
    add_thread(finding, death->thread);
    add_evidence(finding, "signal", json_string(signal.name));
    add_evidence(finding, "fault_address", signal.has_fault_address ? json_address(signal.fault_address) : json_null());
    add_evidence(finding, "ip", json_address(top->ip));
    add_evidence(finding, "function", json_text(function));
    add_evidence(finding, "method", json_text(method));
    bool has_caller = method && strcmp(method, function) != 0;
    if (has_caller)
        add_detail(check, finding, "called from %s", method);
    finding->subject = arena_format(&check->analysis->arena, "%s | %s%s%s", signal.name, function,
                                    has_caller ? " | " : "", has_caller ? method : "");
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
    struct death death = {check, crash, crash->thread, thread_stack(check->target, crash->thread), NULL, ""};
    death.site = crash_site(check->target, death.thread, death.stack);
    const char *thrown = death.thread->managed
                             ? object_type_name(check->clr, clr_thread_last_thrown(check->clr, death.thread->managed))
                             : NULL;
    death.last_thrown = thrown ? thrown : "";
    if (!report_stack_overflow(&death) && !report_fail_fast(&death) && !report_unhandled_exception(&death))
        report_signal(&death);
}
