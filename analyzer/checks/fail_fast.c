#include "base/budgets.h"
#include "checks/death.h"
#include "clr/names.h"

enum {
    HELPER_LOCALS_SIZE = 128, /* a native helper keeps its object references just below its Frame */
};

/* The outermost of the FailFast overloads on top of the stack, or NULL. */
static const struct frame *fail_fast_call(const struct death *death)
{
    const struct frame *call = NULL;
    vector_each (frame, &death->stack->frames) {
        const char *name = frame->method ? clr_method_name(death->check->clr, frame->method) : NULL;
        if (name && starts_with(name, "System.Environment.") && strstr(name, "FailFast"))
            call = frame;
        else if (name && !starts_with(name, "ILStubClass."))
            break;
    }
    return call;
}

/* The message is an argument, so the call's own frames point to it, or to its pinned characters. */
static const char *message_argument(const struct death *death, const struct frame *call)
{
    static const char ASSERTION_SOURCE[] = "Assertion failed.";
    struct clr *clr = death->check->clr;
    const char *message = NULL, *source = NULL;
    const struct frame *caller = call + 1, *inner = innermost_method_frame(death->stack);
    if (caller == death->stack->frames.items + death->stack->frames.count)
        return NULL;
    uint64_t start = call->record ? call->sp - HELPER_LOCALS_SIZE : inner[inner->record != NULL].sp;
    for (uint64_t address = start; address < caller->sp && address - start < MAX_STACK_SEARCH; address += 8) {
        uint64_t word = clr_pointer(clr, address);
        const char *text = clr_string(clr, word % 8 ? word - clr_value(clr, StringObject_m_FirstChar) : word);
        if (text && strcmp(text, ASSERTION_SOURCE) == 0)
            source = text;
        else if (text && *text && !message)
            message = text;
    }
    /* Debug.Assert adds its stack trace to the message. */
    if (source && message)
        return arena_format(&death->check->analysis->arena, "%s %.*s", source, (int)strcspn(message, "\n"), message);
    return message ? message : source;
}

bool report_fail_fast(const struct death *death)
{
    struct check *check = death->check;
    const struct frame *call = fail_fast_call(death);
    const char *message = death_last_words(death, LAST_WORDS_FAIL_FAST);
    const char *fatal_error = death_last_words(death, LAST_WORDS_FATAL_ERROR);
    bool asked_for = call || message;
    if (!asked_for && !fatal_error && !death_is_marked(death, MARK_EXECUTION_ENGINE))
        return false;
    /* Debug.Assert fails fast, and has been reported as the assert that it is. */
    vector_each (failed, &check->analysis->log.asserts)
        if (failed->managed && check->analysis->finding_counts[FINDING_ASSERT])
            return true;
    if (!message)
        message = call ? message_argument(death, call) : fatal_error;
    const char *method = innermost_user_method(check, death->stack, 0);
    struct finding *finding =
        death_blame(death, add_finding(check, FINDING_FAIL_FAST, "%s on %s%s%s",
                                       asked_for ? "Environment.FailFast was called" : "the runtime failed fast",
                                       describe_thread(check, death->thread), message && *message ? ": " : "",
                                       message ? message : ""));
    add_evidence(finding, "message", json_text(message));
    add_evidence(finding, "method", json_text(method));
    if (method)
        add_detail(check, finding, "from %s", method);
    finding->subject = method;
    return true;
}
