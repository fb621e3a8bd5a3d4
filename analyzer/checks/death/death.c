/* Finds the dying thread, and answers what each cause asks about it. */
#include "checks/death/death.h"

#include "base/budgets.h"
#include "target/loaded/native_code.h"

enum {
    /* EXCEPTION_RECORD, which the runtime fills in for a fault on every system. */
    RECORD_IP_OFFSET = 16,
    RECORD_ADDRESS_OFFSET = 40,
    ABORTING_FRAMES = 16,
};

static struct death examine(struct check *check, const struct crash *crash, const struct interruption *site)
{
    struct death death = {.check = check, .crash = *crash, .thread = crash->thread, .site = site};
    death.stack = thread_stack(check->target, death.thread);
    death.first = site ? site->frame : 0;
    if (death.thread->managed)
        death.last_thrown = clr_exception(check->clr, clr_thread_last_thrown(check->clr, death.thread->managed));
    return death;
}

/* Runtimes take faults in their own code all the time, and resume. A native library's fault or abort() is final. */
static bool is_stuck_in_handler(struct check *check, struct thread *thread, struct death *death)
{
    const struct stack *stack = thread_stack(check->target, thread);
    const struct interruption *site = handled_interruption(check->target, stack, "SIGABRT");
    if (!site || !site->signal.name || site->signal.sent || !is_in_system_library(check, &stack->frames.items[0]))
        return false;
    /* A handler that changes a page's protection is about to resume. */
    if (strstr(describe_frame(check, &stack->frames.items[0]), "mprotect"))
        return false;
    const struct frame *frame = &stack->frames.items[site->frame];
    const struct image *image =
        frame->kind == FRAME_NATIVE ? process_image_at(check->target->process, frame->ip) : NULL;
    if (signal_is_fault(site->signal.name) ? !image || image == check->target->runtime_image
                                           : !is_in_system_library(check, frame))
        return false;
    struct crash crash = {.thread = thread,
                          .signal = site->signal.name,
                          .has_fault_address = site->signal.has_fault_address,
                          .fault_address = site->signal.fault_address,
                          .exception = site->signal.exception};
    *death = examine(check, &crash, site);
    death->hangs = true;
    return true;
}

bool find_death(struct check *check, struct death *death)
{
    const struct crash *crash = target_crash(check->target);
    if (crash && !crash->from_outside) {
        if (crash->thread)
            *death = examine(check, crash,
                             crash_site(check->target, crash->thread, thread_stack(check->target, crash->thread)));
        return crash->thread;
    }
    vector_each (thread, &check->target->threads)
        if (thread->os && is_stuck_in_handler(check, thread, death))
            return true;
    return false;
}

bool death_is_marked(const struct death *death, enum fatal_mark mark)
{
    return death->last_thrown && !death->last_thrown->count && death->last_thrown->hresult == (uint32_t)mark;
}

/* The runtime's record of the fault lies among the frames that handle it. */
static bool find_fault_address(const struct death *death, uint64_t *address)
{
    struct clr *clr = death->check->clr;
    const struct frame *site = &death->stack->frames.items[death->site->frame];
    for (uint64_t below = 8; below < MAX_STACK_SEARCH && site->sp - below > death->stack->frames.items[0].sp;
         below += 8) {
        uint64_t record = site->sp - below;
        if ((uint32_t)clr_pointer_or_zero(clr, record) == EXCEPTION_ACCESS_VIOLATION &&
            clr_pointer_or_zero(clr, record + RECORD_IP_OFFSET) == site->ip)
            return process_read_u64(clr->process, record + RECORD_ADDRESS_OFFSET, address);
    }
    return false;
}

struct signal_frame death_fault(const struct death *death)
{
    const struct crash *crash = &death->crash;
    if (signal_is_fault(crash->signal))
        return (struct signal_frame){.name = crash->signal,
                                     .has_fault_address = crash->has_fault_address,
                                     .fault_address = crash->fault_address};
    if (!death->site || death->site->signal.name)
        return death->site && signal_is_fault(death->site->signal.name) ? death->site->signal
                                                                        : (struct signal_frame){0};
    struct signal_frame fault = {.name = "SIGSEGV"};
    fault.has_fault_address = find_fault_address(death, &fault.fault_address);
    return fault;
}

const struct last_words *death_words(const struct death *death, enum last_words_kind kind)
{
    const struct analysis *analysis = death->check->analysis;
    vector_each (words, &analysis->abort_text.last_words)
        if (words->kind == kind)
            return words;
    uint64_t pid = death->check->target->dump->pid;
    const struct last_words *found = NULL;
    vector_each (words, &analysis->log.last_words)
        if (words->kind == kind && (words->pid == pid || (!(found && found->pid) && (!words->pid || !pid))))
            found = words;
    return found;
}

const char *death_last_words(const struct death *death, enum last_words_kind kind)
{
    const struct last_words *words = death_words(death, kind);
    return words ? words->message : NULL;
}

struct finding *death_blame(const struct death *death, struct finding *finding)
{
    add_thread(finding, death->thread);
    add_evidence(finding, "signal", json_string(death->crash.signal));
    return finding;
}

struct registers death_registers(const struct death *death, size_t frame)
{
    struct stack stack = thread_walk_stack(death->check->target, death->thread, STACK_REGISTERS | STACK_FOLDED);
    struct registers registers = frame < stack.registers.count ? stack.registers.items[frame] : (struct registers){0};
    stack_free(&stack);
    return registers;
}

const char *describe_frame(struct check *check, const struct frame *frame)
{
    struct place place = frame_place(check->target, frame, false);
    return place.name ? place.name : place.module ? place.module : "unknown code";
}

bool is_in_system_library(struct check *check, const struct frame *frame)
{
    return native_origin(check->target, frame) == NATIVE_SYSTEM;
}

bool is_nowhere(struct check *check, const struct frame *frame)
{
    return frame->kind == FRAME_NATIVE && !process_image_at(check->target->process, frame->ip);
}

/* glibc's debug symbols put prefixes such as __GI_ and __libc_ before a function's name. */
static bool is_called(const char *name, const char *function)
{
    size_t length = strlen(name), own = strlen(function);
    return ends_with(name, function) && (length == own || (name[0] == '_' && name[length - own - 1] == '_'));
}

const struct frame *frame_calling(const struct death *death, const char *function)
{
    const struct frame *found = NULL;
    for (size_t i = death->first; i < death->stack->frames.count && i - death->first < ABORTING_FRAMES; i++) {
        const struct frame *frame = &death->stack->frames.items[i];
        if (frame->kind != FRAME_NATIVE)
            break;
        const char *name = frame_place(death->check->target, frame, false).name;
        if (name && frame->trust != TRUST_SCAN && is_called(name, function))
            found = frame;
    }
    return found;
}

struct culprit find_culprit(const struct death *death, const struct frame *innermost)
{
    struct check *check = death->check;
    const struct frame *last = vector_last(&death->stack->frames), *frame = innermost;
    while (frame <= last && (frame->record || is_nowhere(check, frame) || is_in_system_library(check, frame)))
        frame++;
    struct culprit culprit = {.frame = frame <= last ? frame : innermost <= last ? innermost : last};
    culprit.subject = culprit.function = describe_frame(check, culprit.frame);
    size_t index = (size_t)(culprit.frame - death->stack->frames.items);
    culprit.method = check->clr ? innermost_user_method(check, death->stack, index) : NULL;
    if (culprit.method && culprit.frame->kind == FRAME_MANAGED)
        culprit.subject = culprit.method;
    else if (culprit.method && !frame_place(check->target, culprit.frame, false).name)
        culprit.subject = arena_format(&check->analysis->arena, "%s | %s", culprit.function, culprit.method);
    return culprit;
}

void add_culprit(const struct death *death, struct finding *finding, const struct culprit *culprit)
{
    add_evidence(finding, "function", json_text(culprit->function));
    add_evidence(finding, "method", json_text(culprit->method));
    if (culprit->method && strcmp(culprit->method, culprit->function) != 0)
        add_detail(death->check, finding, "called from %s", culprit->method);
}
