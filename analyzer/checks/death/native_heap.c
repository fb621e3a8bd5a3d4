/* The C library's allocator found its heap damaged, or faulted on it. */
#include "checks/death/death.h"
#include "clr/code/code_extent.h"
#include "image/symbols.h"

enum {
    ALLOCATOR_BODY_SIZE = 2048,
};

/* musl's free() and malloc() only jump to functions of their own, which a stripped library does not name. */
static bool runs_body_of(struct check *check, const struct frame *frame, const char *entry)
{
    struct process *process = check->target->process;
    struct image *library = process_image_at(process, frame->ip);
    uint64_t address =
        library && process->system == SYSTEM_LINUX_MUSL ? image_symbol_address(process, library, entry) : 0;
    uint8_t buffer[MAX_INSTRUCTION_SIZE];
    struct instruction jump;
    return address && !frame_place(check->target, frame, false).name &&
           decode_instruction(process->arch, read_code(process, NULL, address, buffer, sizeof buffer), address,
                              &jump) &&
           jump.flow == FLOW_JUMP && frame->ip - jump.target < ALLOCATOR_BODY_SIZE;
}

/* The allocator's entry that the faulting code runs under, with nothing but the C library between; or NULL. */
static const char *allocator_call(const struct death *death)
{
    static const char *const ENTRIES[] = {"malloc",          "calloc",      "realloc",          "free",
                                          "cfree",           "memalign",    "posix_memalign",   "aligned_alloc",
                                          "RtlAllocateHeap", "RtlFreeHeap", "RtlReAllocateHeap"};
    const struct frame *top = death_top(death);
    const struct frame *caller = find_culprit(death, top).frame;
    for (size_t i = 0; i < COUNT_OF(ENTRIES) && caller > top; i++) {
        const struct frame *frame = frame_calling(death, ENTRIES[i]), *outermost = caller - 1;
        while (outermost > top && outermost->record)
            outermost--;
        if ((frame && frame < caller) || runs_body_of(death->check, outermost, ENTRIES[i]))
            return ENTRIES[i];
    }
    return NULL;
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

static const char *explain(const char *words, const char *call)
{
    if (!words && (strstr(call, "free") || strstr(call, "Free")))
        return "the pointer never came from this allocator, or an overrun or a write after free did damage earlier";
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
    const char *call = fault ? allocator_call(death) : NULL;
    if (!words && !call)
        return false;
    struct arena *arena = &check->analysis->arena;
    struct culprit culprit = find_culprit(death, death_top(death));
    const char *what = words ? words : arena_format(arena, "%s inside %s()", fault, call);
    struct finding *finding =
        death_blame(death, add_finding(check, FINDING_NATIVE_HEAP, "the malloc heap is corrupt: %s, in %s, on %s", what,
                                       culprit.frame->kind == FRAME_MANAGED ? culprit.subject : culprit.function,
                                       describe_thread(check, death->thread)));
    add_evidence(finding, "message", json_text(words));
    if (culprit.frame->kind == FRAME_MANAGED)
        culprit.function = culprit.subject;
    add_culprit(death, finding, &culprit);
    add_detail(check, finding, "%s", explain(words, call));
    finding->subject = words ? mask_numbers(words, arena) : "fault in the allocator";
    if (words && blames_caller(words))
        finding->subject = arena_format(arena, "%s | %s", finding->subject, culprit.subject);
    return true;
}
