#include "checks/death/death.h"
#include "clr/types/names.h"
#include "target/exceptions.h"
#include "target/user_code.h"

enum {
    MOST_CAUSE_LINES = 9,
    MOST_CAUSE_DEPTH = 4,
};

/* Whether the runtime called abort(), as it does for an unhandled exception. A catch block may also call it. */
static bool aborted_by_runtime(const struct death *death)
{
    const struct stack *stack = death->stack;
    bool in_abort_handler = death->site && death->site->signal.name && !signal_is_fault(death->site->signal.name);
    for (size_t i = in_abort_handler ? death->first : 0; i < stack->frames.count; i++) {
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

bool is_dying_of_exception(const struct death *death)
{
    const struct clr_thread *managed = death->thread->managed;
    return managed && strcmp(death->crash.signal, "SIGABRT") == 0 && death->last_thrown && death->last_thrown->count &&
           !(death->last_thrown->type && strcmp(death->last_thrown->type, "System.AccessViolationException") == 0) &&
           clr_thread_current_exception(death->check->clr, managed) && aborted_by_runtime(death);
}

/* The innermost frame of the trace whose code is of that origin or a more telling one; or NULL. */
static const struct exception_frame *frame_from(struct check *check, const struct exception *exception,
                                                enum code_origin least)
{
    vector_each (frame, exception) {
        if (method_origin(check->target, frame->method) < least)
            continue;
        /* The compiler's throw helpers are shared by a whole assembly. */
        const char *name = clr_method_name(check->clr, frame->method);
        if (least != ORIGIN_APPLICATION || (name && !starts_with(name, "<PrivateImplementationDetails>")))
            return frame;
    }
    return NULL;
}

static const char *thrower(const struct death *death, const struct exception *exception)
{
    const struct exception_frame *frame = frame_from(death->check, exception, ORIGIN_FRAMEWORK);
    return exception->count ? clr_method_name(death->check->clr, (frame ? frame : exception->items)->method)
                            : innermost_user_method(death->check, death->stack, 0);
}

static const char *application_thrower(struct check *check, const struct exception *exception)
{
    const struct exception_frame *frame = frame_from(check, exception, ORIGIN_APPLICATION);
    return frame ? clr_method_name(check->clr, frame->method) : NULL;
}

/* Shop.Cart.Add(Int32) at Cart.cs:42, in the application if the trace reaches it; NULL without a trace. */
static const char *describe_place(struct check *check, const struct exception *exception)
{
    const struct exception_frame *entry = frame_from(check, exception, ORIGIN_APPLICATION);
    entry = entry ? entry : frame_from(check, exception, ORIGIN_FRAMEWORK);
    if (!exception->count)
        return NULL;
    struct frame frame = exception_trace_frame(check->target, entry ? entry : exception->items);
    struct place place = frame_place(check->target, &frame, true);
    return place.name && place.file ? arena_format(&check->analysis->arena, "%s at %s:%" PRIu32, place.name,
                                                   path_name(place.file), place.line)
                                    : place.name;
}

static const char *describe_exception(struct check *check, const struct exception *exception, const char *where,
                                      const char *message)
{
    struct text text = {0};
    const char *file = exception_file_name(check->target, exception);
    text_format(&text, "%s%s%s", exception->type ? exception->type : "an exception", where ? " on " : "",
                where ? where : "");
    if (message)
        text_format(&text, ": %s", message);
    if (file && !(message && strstr(message, file)))
        text_format(&text, " (File name: '%s')", file);
    return text_finish(&text, &check->analysis->arena);
}

static void add_cause(struct check *check, struct finding *finding, const struct exception *cause, size_t count)
{
    struct arena *arena = &check->analysis->arena;
    const char *place = describe_place(check, cause);
    add_detail(check, finding, "caused by %s%s%s",
               describe_exception(check, cause, NULL, exception_message(check->target, cause)),
               place ? arena_format(arena, "; thrown in %s", place) : "",
               count > 1 ? arena_format(arena, " (and %zu alike)", count - 1) : "");
}

static bool are_alike(const struct exception *one, const struct exception *other)
{
    return one->type == other->type && one->count && other->count && one->items[0].ip == other->items[0].ip &&
           (one->count < 2 || other->count < 2 || one->items[1].ip == other->items[1].ip);
}

static void add_causes(struct check *check, struct finding *finding, const struct exception *exception, unsigned depth)
{
    size_t total, skipped;
    exception_list inners = exception_inners(check->target, exception, &total);
    size_t listed = 0;
    for (size_t i = 0; i < inners.count && finding->details.count < MOST_CAUSE_LINES; i++) {
        const struct exception *cause = inners.items[i];
        size_t alike = 1;
        for (size_t j = i + 1; cause && j < inners.count; j++) {
            if (inners.items[j] && are_alike(cause, inners.items[j])) {
                inners.items[j] = NULL;
                alike++;
            }
        }
        if (!cause)
            continue;
        listed += alike;
        add_cause(check, finding, cause, alike);
        const struct exception *root = exception_root(check->target, cause, &skipped);
        if (skipped > 1 && (depth + 1 >= MOST_CAUSE_DEPTH || skipped > MOST_CAUSE_DEPTH)) {
            add_detail(check, finding, "... %zu more inner exception%s, and innermost:", skipped - 1,
                       skipped == 2 ? "" : "s");
            add_cause(check, finding, root, 1);
        } else if (skipped && depth < MOST_CAUSE_DEPTH) {
            add_causes(check, finding, cause, depth + 1);
        }
    }
    if (listed < total)
        add_detail(check, finding, "and %zu more inner exceptions; --json lists them", total - listed);
    vector_free(&inners);
}

void add_exception_causes(const struct death *death, struct finding *finding, const struct exception *exception)
{
    add_causes(death->check, finding, exception, 0);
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
const char *exception_subject(const struct death *death, const struct exception *exception)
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
    /* When Main itself cannot be loaded, no method has run. */
    const char *place = method ? method : exception_unloadable(death->check->target, exception);
    if (place)
        text_format(&text, " | %s", place);
    /* One throw helper of the framework serves many callers, and one wrapping type many causes. */
    const char *caller = application_thrower(death->check, exception);
    if (caller && method && strcmp(caller, method) != 0)
        text_format(&text, " | %s", caller);
    size_t depth;
    const struct exception *root = exception_root(death->check->target, exception, &depth);
    const char *origin = depth ? application_thrower(death->check, root) : NULL;
    if (depth && root->type)
        text_format(&text, " | %s", root->type);
    if (origin && (!caller || strcmp(origin, caller) != 0))
        text_format(&text, " | %s", origin);
    return text_finish(&text, &death->check->analysis->arena);
}

bool report_unhandled_exception(const struct death *death)
{
    struct check *check = death->check;
    static const struct exception UNKNOWN = {0};
    const struct death_note *note = death_note_of(death);
    const struct exception *exception = note ? note->exception : NULL;
    bool throwing = note;
    if (!exception && death->thread->managed && aborted_by_runtime(death)) {
        throwing = note || clr_read_or_zero(check->clr, death->thread->managed->address, Thread_m_pCurrentTracker);
        exception = clr_exception(check->clr, clr_thread_current_exception(check->clr, death->thread->managed));
        exception = exception ? exception : death->last_thrown;
    }
    exception = exception ? exception : exception_in_log(death);
    if (!exception && !throwing)
        return false;
    exception = exception ? exception : &UNKNOWN;
    const char *method = thrower(death, exception), *place = describe_place(check, exception);
    const char *message = exception_message(check->target, exception);
    const struct exception *logged = message ? NULL : exception_in_log(death);
    if (logged && exception->type && strcmp(logged->type, exception->type) == 0)
        message = logged->message;
    struct finding *finding = death_blame(
        death, add_finding(check, FINDING_UNHANDLED_EXCEPTION, "%s",
                           describe_exception(check, exception, describe_thread(check, death->thread), message)));
    add_evidence(finding, "address", exception->address ? json_address(exception->address) : json_null());
    add_evidence(finding, "type", json_text(exception->type));
    add_evidence(finding, "message", json_text(message));
    add_evidence(finding, "method", json_text(method));
    if (place || method)
        add_detail(check, finding, "thrown in %s", place ? place : method);
    add_faulting_instruction(death, finding);
    add_exception_causes(death, finding, exception);
    finding->subject = exception_subject(death, exception);
    explain_exhaustion(death, finding, exception);
    return true;
}
