#include "checks/death/death.h"
#include "clr/types/names.h"

/* Whether the runtime called abort(), as it does for an unhandled exception. A catch block may also call it. */
static bool aborted_by_runtime(const struct death *death)
{
    const struct stack *stack = death->stack;
    bool in_abort_handler = death->site && death->site->signal.name && !signal_is_fault(death->site->signal.name);
    for (size_t i = in_abort_handler ? stack->first : 0; i < stack->frames.count; i++) {
        const struct frame *frame = &stack->frames.items[i];
        if (frame->record && !frame->method)
            continue;
        /* Managed code that the unwinder reached without passing the runtime has called abort() itself. */
        if (frame->kind != FRAME_NATIVE)
            return frame->trust == TRUST_FRAME_CHAIN && !frame->record;
        const struct image *image = process_image_at(death->check->target->process, frame->ip);
        if (image == death->check->clr->image)
            return true;
        if (image && frame->trust < TRUST_SCAN && !is_in_system_library(death->check, frame))
            return false;
    }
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

static const char *describe_exception(struct check *check, const struct exception *exception, const char *where)
{
    return arena_format(&check->analysis->arena, "%s%s%s%s%s", exception->type ? exception->type : "an exception",
                        where ? " on " : "", where ? where : "", exception->message ? ": " : "",
                        exception->message ? exception->message : "");
}

/* For a dump that lacks the exception object: "Type: message". */
static const struct exception *exception_in_log(const struct death *death)
{
    struct arena *arena = &death->check->analysis->arena;
    const char *logged = death_last_words(death, LAST_WORDS_UNHANDLED_EXCEPTION);
    if (!logged)
        return NULL;
    struct exception *exception = arena_new(arena, struct exception);
    const char *colon = strstr(logged, ": ");
    exception->type = arena_format(arena, "%.*s", (int)strcspn(logged, ": \n"), logged);
    exception->message = colon ? colon + 2 : NULL;
    return exception;
}

/* Tasks, reflection and static constructors wrap whatever their code throws, so the wrapper tells no causes apart. */
static const char *subject(const struct death *death, const struct exception *exception)
{
    static const char *const WRAPPERS[] = {"System.AggregateException", "System.Reflection.TargetInvocationException",
                                           "System.TypeInitializationException"};
    struct text text = {0};
    for (bool wraps = true; wraps;) {
        text_format(&text, "%s%s", text.length ? " | " : "", exception->type ? exception->type : "unknown type");
        wraps = false;
        for (size_t i = 0; i < COUNT_OF(WRAPPERS) && exception->type && exception->inner; i++)
            wraps |= strcmp(exception->type, WRAPPERS[i]) == 0;
        exception = wraps ? exception->inner : exception;
    }
    const char *method = thrower(death, exception);
    if (method)
        text_format(&text, " | %s", method);
    return text_finish(&text, &death->check->analysis->arena);
}

bool report_unhandled_exception(const struct death *death)
{
    struct check *check = death->check;
    static const struct exception UNKNOWN = {0};
    const struct exception *exception = NULL;
    bool throwing = false;
    if (death->thread->managed && aborted_by_runtime(death)) {
        throwing = clr_read_or_zero(check->clr, death->thread->managed->address, Thread_m_pCurrentTracker);
        exception = clr_exception(check->clr, clr_thread_current_exception(check->clr, death->thread->managed));
        exception = exception ? exception : death->last_thrown;
    }
    exception = exception ? exception : exception_in_log(death);
    if (!exception && !throwing)
        return false;
    exception = exception ? exception : &UNKNOWN;
    const char *method = thrower(death, exception);
    struct finding *finding =
        death_blame(death, add_finding(check, FINDING_UNHANDLED_EXCEPTION, "%s",
                                       describe_exception(check, exception, describe_thread(check, death->thread))));
    add_evidence(finding, "address", exception->address ? json_address(exception->address) : json_null());
    add_evidence(finding, "type", json_text(exception->type));
    add_evidence(finding, "message", json_text(exception->message));
    add_evidence(finding, "method", json_text(method));
    if (method)
        add_detail(check, finding, "thrown in %s", method);
    for (const struct exception *inner = exception->inner; inner; inner = inner->inner)
        add_detail(check, finding, "caused by %s", describe_exception(check, inner, NULL));
    finding->subject = subject(death, exception);
    return true;
}
