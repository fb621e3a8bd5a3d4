#include "base/budgets.h"
#include "checks/death/death.h"
#include "clr/types/names.h"

enum {
    HELPER_LOCALS_SIZE = 128, /* a native helper keeps its object references just below its Frame */
    HELPER_FRAME_SIZE = 512,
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

/* A native helper's Frame points to each slot that holds one of its arguments. */
static bool frame_protects(struct clr *clr, const struct frame *call, uint64_t slot)
{
    for (uint64_t address = call->sp; address < call[1].sp && address - call->sp < HELPER_FRAME_SIZE; address += 8)
        if (clr_pointer_or_zero(clr, address) == slot)
            return true;
    return false;
}

/*
 * Finds the message in the frames of the FailFast call: a slot that its Frame protects, or a pointer to the pinned
 * characters. Other strings in those frames are only the callers' saved registers.
 */
static const char *message_argument(const struct death *death, const struct frame *call)
{
    struct clr *clr = death->check->clr;
    const struct frame *caller = call + 1, *inner = innermost_method_frame(death->stack);
    if (caller == death->stack->frames.items + death->stack->frames.count)
        return NULL;
    uint64_t start = call->record ? call->sp - HELPER_LOCALS_SIZE : inner[inner->record != NULL].sp;
    uint64_t end = call->record ? call->sp : caller->sp;
    for (uint64_t slot = start; slot < end && slot - start < MAX_STACK_SEARCH; slot += 8) {
        uint64_t word = clr_pointer_or_zero(clr, slot);
        const char *text = word % 8 ? clr_string(clr, word - clr_value_or_zero(clr, StringObject_m_FirstChar))
                           : call->record && frame_protects(clr, call, slot) ? clr_string(clr, word)
                                                                             : NULL;
        if (text && *text)
            return text;
    }
    return NULL;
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
    if (check->analysis->has_managed_assert)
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
