#include "base/budgets.h"
#include "checks/death/death.h"
#include "clr/types/names.h"
#include "target/death/memory_text.h"

static const char COLLECTED_DELEGATE[] = "A callback was made on a garbage collected delegate of type '";

enum {
    HELPER_LOCALS_SIZE = 128, /* a native helper keeps its object references just below its Frame */
    HELPER_FRAME_SIZE = 512,
    SHORTEST_SENTENCE = 24,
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

bool is_failing_fast(const struct death *death)
{
    return fail_fast_call(death);
}

static bool is_sentence(const char *text)
{
    return strlen(text) >= SHORTEST_SENTENCE && *text >= 'A' && *text <= 'Z' && ends_with(text, ".") &&
           !strchr(text, '%');
}

/*
 * The runtime's frames point to the message of its fatal error. They also hold stale pointers, so only its own
 * constants count, and the one message that it formats.
 */
static const char *runtime_message(const struct death *death)
{
    struct target *target = death->check->target;
    const struct frame *inner = find_culprit(death, death_top(death)).frame, *outer = inner;
    while (outer < vector_last(&death->stack->frames) && outer->kind == FRAME_NATIVE &&
           process_image_at(target->process, outer->ip) == target->runtime_image)
        outer++;
    uint64_t word;
    for (uint64_t slot = outer->sp - 8; slot >= inner->sp && outer->sp - slot < MAX_FRAME_SEARCH; slot -= 8) {
        const char *text = process_read_u64(target->process, slot, &word) ? wide_text_at(target, word) : NULL;
        if (text && (starts_with(text, COLLECTED_DELEGATE) ||
                     (is_sentence(text) && process_image_at(target->process, word) == target->runtime_image)))
            return text;
    }
    return NULL;
}

/* The runtime spells the type as Assembly!Type::Invoke. */
const char *collected_delegate_type(const char *message, struct arena *arena)
{
    if (!message || !starts_with(message, COLLECTED_DELEGATE))
        return NULL;
    const char *start = message + strlen(COLLECTED_DELEGATE), *mark = strchr(start, '!'), *end = strstr(start, "::");
    start = mark && mark < end ? mark + 1 : start;
    return arena_format(arena, "%.*s", (int)(end ? (size_t)(end - start) : strcspn(start, "'")), start);
}

static void report_collected_delegate(const struct death *death, const char *type)
{
    struct check *check = death->check;
    const struct frame *frame = find_culprit(death, death_top(death)).frame;
    while (frame < vector_last(&death->stack->frames) &&
           (frame->kind == FRAME_RUNTIME ||
            process_image_at(check->target->process, frame->ip) == check->target->runtime_image))
        frame++;
    struct culprit culprit = find_culprit(death, frame);
    struct finding *finding =
        death_blame(death, add_finding(check, FINDING_COLLECTED_DELEGATE,
                                       "callback on a collected delegate of type %s, called from %s, on %s", type,
                                       culprit.function, describe_thread(check, death->thread)));
    add_evidence(finding, "type", json_text(type));
    add_culprit(death, finding, &culprit);
    add_detail(check, finding, "keep the delegate in a field or a GCHandle for as long as native code may call it");
    finding->subject = type;
}

/* The log has the whole message, and the dump is sure to have this crash's. */
static const char *fail_fast_message(const struct death *death, const struct frame *call)
{
    const char *logged = death_last_words(death, LAST_WORDS_FAIL_FAST);
    const char *found = call ? message_argument(death, call) : runtime_message(death);
    if (found && logged && strncmp(found, logged, strcspn(found, "\r\n")) != 0 &&
        (call || starts_with(found, COLLECTED_DELEGATE)))
        return found;
    if (!logged && !call)
        logged = death_last_words(death, LAST_WORDS_FATAL_ERROR);
    return logged ? logged : found;
}

/* The framework gives up in whichever method first needs a culture. */
static bool is_missing_icu(const char *message)
{
    return message && starts_with(message, "Couldn't find a valid ICU package");
}

bool report_fail_fast(const struct death *death)
{
    struct check *check = death->check;
    const struct frame *call = fail_fast_call(death);
    const struct death_note *note = death_note_of(death);
    bool asked_for = note ? note->kind == DEATH_FAIL_FAST : call || death_words(death, LAST_WORDS_FAIL_FAST);
    bool marked = death_is_marked(death, MARK_EXECUTION_ENGINE);
    if (!note && !asked_for && !marked && !death_words(death, LAST_WORDS_FATAL_ERROR))
        return false;
    if (check->analysis->has_managed_assert)
        return true;
    const char *message = note ? note->message : fail_fast_message(death, call);
    const char *delegate = call ? NULL : collected_delegate_type(message, &check->analysis->arena);
    if (delegate) {
        report_collected_delegate(death, delegate);
        asked_for = false;
    }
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
    finding->subject = is_missing_icu(message) ? "no ICU library" : method;
    /* The exception that FailFast was given becomes the inner one of the runtime's mark. */
    const struct exception *given = note ? note->exception : marked ? death->last_thrown->inner : NULL;
    if (given) {
        add_exception_causes(death, finding, &(struct exception){.inner = given});
        add_evidence(finding, "exception_type", json_text(given->type));
        finding->subject = arena_format(&check->analysis->arena, "%s%s%s", method ? method : "", method ? " | " : "",
                                        exception_subject(death, given));
    }
    return true;
}
