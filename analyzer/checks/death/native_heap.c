/* The C library's allocator found its heap damaged, or faulted on it. */
#include "checks/death/death.h"

/* The allocator's entry that the faulting code runs under, with nothing but the C library between; or NULL. */
static const struct frame *allocator_call(const struct death *death)
{
    static const char *const ENTRIES[] = {"malloc",          "calloc",      "realloc",          "free",
                                          "cfree",           "memalign",    "posix_memalign",   "aligned_alloc",
                                          "RtlAllocateHeap", "RtlFreeHeap", "RtlReAllocateHeap"};
    const struct frame *top = &death->stack->frames.items[death->first];
    const struct frame *caller = find_culprit(death, top).frame, *found = NULL;
    for (size_t i = 0; i < COUNT_OF(ENTRIES); i++) {
        const struct frame *frame = frame_calling(death, ENTRIES[i]);
        if (frame && frame < caller && frame > found)
            found = frame;
    }
    return found;
}

/* Whoever frees a block owned it. Whoever allocates merely comes upon damage that other code did. */
static bool blames_caller(const char *words)
{
    static const char *const ABOUT_THE_BLOCK[] = {"double free",       "invalid pointer",  "invalid size",
                                                  "invalid next size", "invalid old size", "was not allocated"};
    for (size_t i = 0; i < COUNT_OF(ABOUT_THE_BLOCK); i++)
        if (strstr(words, ABOUT_THE_BLOCK[i]))
            return !starts_with(words, "malloc");
    return false;
}

static const char *explain(const char *words)
{
    if (words && strstr(words, "double free detected"))
        return "the block had been freed already";
    if (words && blames_caller(words))
        return "the block was freed twice, was overrun, or never came from this allocator";
    return "the damage was done earlier, by an overrun or a write after free; this call may only have found it";
}

bool report_native_heap(const struct death *death)
{
    struct check *check = death->check;
    const char *words = death_last_words(death, LAST_WORDS_NATIVE_HEAP), *fault = death_fault(death).name;
    if (death->crash.exception.code == EXCEPTION_HEAP_CORRUPTION)
        words = windows_exception_name(EXCEPTION_HEAP_CORRUPTION);
    const struct frame *call = fault ? allocator_call(death) : NULL;
    if (!words && !call)
        return false;
    struct arena *arena = &check->analysis->arena;
    struct culprit culprit = find_culprit(death, &death->stack->frames.items[death->first]);
    const char *what = words ? words : arena_format(arena, "%s inside %s()", fault, describe_frame(check, call));
    struct finding *finding =
        death_blame(death, add_finding(check, FINDING_NATIVE_HEAP, "the malloc heap is corrupt: %s, in %s, on %s", what,
                                       culprit.frame->kind == FRAME_MANAGED ? culprit.subject : culprit.function,
                                       describe_thread(check, death->thread)));
    add_evidence(finding, "message", json_text(words));
    if (culprit.frame->kind == FRAME_MANAGED)
        culprit.function = culprit.subject;
    add_culprit(death, finding, &culprit);
    add_detail(check, finding, "%s", explain(words));
    finding->subject = words ? mask_numbers(words, arena) : "fault in the allocator";
    if (words && blames_caller(words))
        finding->subject = arena_format(arena, "%s | %s", finding->subject, culprit.subject);
    return true;
}
