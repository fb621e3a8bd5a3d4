#include "checks/death/death.h"

enum {
    /* Stack probes and guard pages keep an overflow's fault this close to the stack pointer and the stack's limit. */
    OVERFLOW_REACH = 64 << 10,
    SMALLEST_SIGNAL_FRAME = 1024,
    SMALLEST_GUILTY_RECURSION = 16 << 10, /* bytes of stack */
};

static bool is_near(uint64_t address, uint64_t other)
{
    return address - other + OVERFLOW_REACH < 2 * (uint64_t)OVERFLOW_REACH;
}

/* Whether the runtime recorded a fault at the stack's limit. .NET 8 and 9 can fault again while they handle it. */
static bool interrupted_at_stack_limit(const struct death *death)
{
    vector_each (interruption, &death->stack->interruptions)
        if (!interruption->signal.name && death->thread->managed &&
            is_near(death->stack->frames.items[interruption->frame].sp, death->thread->managed->stack_limit))
            return death->site == interruption || signal_is_fault(death->crash.signal);
    return false;
}

static bool faulted_at_end_of_stack(const struct death *death)
{
    struct signal_frame fault = death_fault(death);
    const struct frame *top = death_top(death);
    /* A fault above sp is an overflow only if more stack lies above it. Otherwise a buffer overran the stack's top. */
    const struct dump_segment *above =
        dump_segment_at(death->check->target->dump, fault.fault_address + OVERFLOW_REACH);
    return fault.has_fault_address && strcmp(fault.name, "SIGSEGV") == 0 && is_near(fault.fault_address, top->sp) &&
           fault.fault_address != top->ip &&
           (fault.fault_address < top->sp || (above && above->writable && above->start > top->sp));
}

static bool is_writable(const struct death *death, uint64_t address)
{
    const struct dump_segment *segment = dump_segment_at(death->check->target->dump, address);
    return segment && segment->writable;
}

/* A thread without a second stack has no room for the handler, and the kernel then kills it with no fault address. */
static bool had_no_room_for_handler(const struct death *death)
{
    uint64_t sp = death->stack->frames.items[0].sp;
    return !death->crash.has_fault_address && strcmp(death->crash.signal, "SIGSEGV") == 0 &&
           death->check->target->dump->lists_all_mappings && !is_writable(death, sp - SMALLEST_SIGNAL_FRAME) &&
           is_writable(death, sp + OVERFLOW_REACH);
}

/*
 * The runtime reports an overflow from a stack that it keeps for that, under a frame that poses as the faulting one.
 * It can fault there before it has left any other mark. NULL when it has not.
 */
static const struct frame *frame_under_overflow_report(const struct death *death)
{
    const struct clr_thread *managed = death->thread->managed;
    const struct frame *top = death_top(death), *frame = top;
    struct process *process = death->check->target->process;
    if (!managed || !managed->stack_limit || !signal_is_fault(death->crash.signal))
        return NULL;
    while (frame < vector_last(&death->stack->frames) &&
           process_image_at(process, frame->ip) == death->check->clr->image)
        frame++;
    bool poses = frame > top && frame->trust == TRUST_UNWIND_INFO && frame->kind == FRAME_NATIVE &&
                 !is_in_system_library(death->check, frame) && frame < vector_last(&death->stack->frames) &&
                 frame[1].trust == TRUST_FRAME_CHAIN &&
                 (frame->sp < managed->stack_limit || frame->sp > managed->stack_base);
    return poses ? frame : NULL;
}

/* One huge frame can overflow the stack below a harmless recursion. */
static bool takes_much_stack(const struct stack *stack, const struct frame *cycle)
{
    const struct frame *next = cycle + cycle->cycle_length;
    return next > vector_last(&stack->frames) || next->sp - cycle->sp >= SMALLEST_GUILTY_RECURSION;
}

static const struct frame *longest_recursion(const struct stack *stack)
{
    const struct frame *longest = NULL;
    uint64_t most_frames = 0;
    vector_each (frame, &stack->frames) {
        uint64_t frames = (uint64_t)frame->repeat * frame->cycle_length;
        if (frames > most_frames && frame->cycle_length <= stack->frames.items + stack->frames.count - frame &&
            takes_much_stack(stack, frame)) {
            longest = frame;
            most_frames = frames;
        }
    }
    return longest;
}

/* The stack can run out in any frame of a cycle, so name it by the alphabetically first, preferring user code. */
static const char *name_cycle(struct check *check, const struct frame *cycle, json_t *names)
{
    const char *first = NULL;
    bool first_is_user = false;
    for (const struct frame *frame = cycle; frame < cycle + cycle->cycle_length; frame++) {
        if (frame->record)
            continue;
        const char *name = describe_frame(check, frame);
        bool is_user = frame->kind == FRAME_MANAGED && is_user_method(check, frame->method);
        json_array_append_new(names, json_text(name));
        if (!first || is_user > first_is_user || (is_user == first_is_user && strcmp(name, first) < 0)) {
            first = name;
            first_is_user = is_user;
        }
    }
    return first;
}

bool report_stack_overflow(const struct death *death)
{
    struct check *check = death->check;
    const struct frame *posing = frame_under_overflow_report(death);
    if (death->crash.exception.code != EXCEPTION_STACK_OVERFLOW && !death_is_marked(death, MARK_STACK_OVERFLOW) &&
        !interrupted_at_stack_limit(death) && !faulted_at_end_of_stack(death) && !had_no_room_for_handler(death) &&
        !posing && (death_fault(death).has_fault_address || !death_last_words(death, LAST_WORDS_STACK_OVERFLOW)))
        return false;
    const struct frame *cycle = longest_recursion(death->stack);
    json_t *names = json_array();
    const char *method =
        cycle ? name_cycle(check, cycle, names) : innermost_user_method(check, death->stack, death->first);
    const char *logged = death_last_words(death, LAST_WORDS_STACK_OVERFLOW);
    if (logged && *logged &&
        (!method || (cycle && cycle->kind == FRAME_MANAGED && !frame_place(check->target, cycle, false).name)))
        method = logged;
    else if (posing && !cycle)
        method = describe_frame(check, posing);
    struct finding *finding = death_blame(
        death, add_finding(check, FINDING_STACK_OVERFLOW, "%s overflowed its stack%s%s",
                           describe_thread(check, death->thread), method ? " in " : "", method ? method : ""));
    if (cycle)
        add_detail(check, finding, "a cycle of %zu frame%s recurs %" PRIu32 " times", json_array_size(names),
                   json_array_size(names) == 1 ? "" : "s", cycle->repeat);
    add_evidence(finding, "method", json_text(method));
    add_evidence(finding, "cycle", names);
    add_evidence(finding, "depth", json_id(death->stack->depth));
    finding->subject = method;
    return true;
}
