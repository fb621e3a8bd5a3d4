/* A C++ exception that nothing caught. It cannot cross a P/Invoke, so a managed catch block does not help. */
#include "target/death/cpp_exception.h"
#include "checks/death/death.h"

/* The outermost of the C++ library's frames, which may be linked into the library that threw; or NULL. */
static const struct frame *terminating_frame(const struct death *death, bool *thrown)
{
    static const char *const THROWS[] = {
        "__cxa_throw",          "__cxa_rethrow",          "std::rethrow_exception(std::__exception_ptr::exception_ptr)",
        "__cxa_call_terminate", "__clang_call_terminate", "_Unwind_RaiseException",
        "_Unwind_Resume"};
    const struct frame *outermost = frame_calling(death, "std::terminate()");
    for (size_t i = 0; i < COUNT_OF(THROWS); i++) {
        const struct frame *frame = frame_calling(death, THROWS[i]);
        *thrown |= frame != NULL;
        outermost = frame > outermost ? frame : outermost;
    }
    return outermost;
}

/* Without the C++ library's file its frames have no names, but it calls abort() for no other reason. */
static const struct frame *frame_in_cpp_library(const struct death *death)
{
    const struct frame *top = death_top(death), *outermost = NULL;
    for (const struct frame *frame = top, *caller = find_culprit(death, top).frame; frame < caller; frame++) {
        const struct image *image = process_image_at(death->check->target->process, frame_instruction(frame));
        if (image && strstr(image->name, "c++"))
            outermost = frame;
    }
    return outermost;
}

bool report_cpp_exception(const struct death *death)
{
    struct check *check = death->check;
    if (death_fault(death).name)
        return false;
    bool thrown = death->crash.exception.code == EXCEPTION_CPP;
    const struct frame *top = death_top(death), *frame = terminating_frame(death, &thrown);
    frame = frame ? frame : frame_in_cpp_library(death);
    struct culprit culprit = find_culprit(death, frame ? frame + 1 : top);
    const struct last_words *words = death_words(death, LAST_WORDS_CPP_EXCEPTION);
    struct cpp_exception exception = {0};
    if (death->crash.exception.code == EXCEPTION_CPP)
        read_msvc_exception(check->target, &death->crash.exception, &exception);
    else if (frame)
        find_cpp_exception(check->target, top->sp, culprit.frame->sp, &exception);
    /* The process ran what(), so its words are better than ours. */
    if (words && (!exception.type || strcmp(words->type, exception.type) == 0))
        exception = (struct cpp_exception){words->type, *words->message ? words->message : exception.what};
    if (!exception.type && !thrown)
        return false;
    /* The runtime carries a managed exception through its own code in one of these. */
    if (exception.type && strcmp(exception.type, "PAL_SEHException") == 0 && death->last_thrown &&
        death->last_thrown->count)
        return false;
    /* So it does on Windows, with its own types. */
    if (death->crash.exception.code == EXCEPTION_CPP &&
        process_image_at(check->target->process, death->crash.exception.parameters[2]) ==
            check->target->runtime_image &&
        check->target->runtime_image)
        return false;
    const char *type = exception.type ? exception.type : "of unknown type";
    struct finding *finding = death_blame(
        death, add_finding(check, FINDING_CPP_EXCEPTION, "uncaught C++ exception %s, thrown in %s, on %s%s%s", type,
                           culprit.function, describe_thread(check, death->thread), exception.what ? ": " : "",
                           exception.what ? exception.what : ""));
    add_evidence(finding, "type", json_text(exception.type));
    add_evidence(finding, "what", json_text(exception.what));
    add_culprit(death, finding, &culprit);
    finding->subject =
        arena_format(&check->analysis->arena, "%s | %s", exception.type ? type : "unknown type", culprit.subject);
    return true;
}
