/*
 * Each step uses the unwind data of the code at hand. The runtime's chain of Frames gives, independently, the exact
 * registers wherever managed code called out; the walk falls back on it when a step fails or passes one of them.
 */
#include "base/budgets.h"
#include "clr/threads/frame_chain.h"
#include "unwind/managed.h"
#include "unwind/stack.h"
#include "unwind/windows_frames.h"

enum {
    THREAD_START_FRAMES_SIZE = 4096, /* what Windows keeps above a thread's first function */
};

struct position {
    struct registers registers;
    enum frame_trust trust;
    bool interrupted;
    bool has_signal;
    struct signal_frame signal;
};

enum step {
    STEP_TAKEN,
    STEP_OUTERMOST,
    STEP_FAILED,
};

struct walker {
    struct unwinder *unwinder;
    struct process *process;
    struct clr *clr;
    const struct clr_thread *managed;
    unsigned options, sp_register;
    runtime_frames chain;
    size_t next_record; /* the first of the chain that has not been passed */
    size_t next_anchor; /* the first of those that records a caller */
    unsigned stack_switches;
    bool waits_for_createdump; /* on Windows */
    struct stack stack;
};

static uint64_t sp_of(const struct walker *walker, const struct registers *registers)
{
    return registers->value[walker->sp_register];
}

static const struct code *code_at(const struct walker *walker, const struct position *position)
{
    return walker->clr ? clr_code_at(walker->clr, position->registers.pc - !position->interrupted) : NULL;
}

static void push(struct walker *walker, struct frame frame, const struct registers *registers)
{
    frame.repeat = 1;
    vector_push(&walker->stack.frames, frame);
    if (walker->options & STACK_REGISTERS)
        vector_push(&walker->stack.registers, *registers);
}

static void push_position(struct walker *walker, const struct position *position, const struct code *code)
{
    if (position->has_signal)
        vector_push(&walker->stack.interruptions, (struct interruption){walker->stack.frames.count, position->signal});
    struct frame frame = {
        .ip = position->registers.pc,
        .sp = sp_of(walker, &position->registers),
        .method = code ? code->method : 0,
        .code = code,
        .kind = !code                     ? FRAME_NATIVE
                : code->kind == CODE_STUB ? FRAME_RUNTIME
                                          : FRAME_MANAGED,
        .trust = (uint8_t)position->trust,
        .interrupted = position->interrupted,
    };
    if (code && code->record) {
        frame.kind = FRAME_RUNTIME;
        frame.record = code->record;
    }
    push(walker, frame, &position->registers);
}

static const struct runtime_frame *pending_anchor(struct walker *walker)
{
    if (walker->next_anchor < walker->next_record)
        walker->next_anchor = walker->next_record;
    while (walker->next_anchor < walker->chain.count && !walker->chain.items[walker->next_anchor].caller.pc)
        walker->next_anchor++;
    return walker->next_anchor < walker->chain.count ? &walker->chain.items[walker->next_anchor] : NULL;
}

/* Adds the runtime's Frames that the walk has passed at `position`, and all those up to `anchor`. */
static void push_records(struct walker *walker, const struct position *position, const struct runtime_frame *anchor)
{
    uint64_t sp = sp_of(walker, &position->registers);
    for (; walker->next_record < walker->chain.count; walker->next_record++) {
        const struct runtime_frame *record = &walker->chain.items[walker->next_record];
        uint64_t place = record->caller.pc ? sp_of(walker, &record->caller) : record->address + 1;
        bool passed = thread_stack_holds(walker->managed, sp) && place <= sp;
        if (!passed && (!anchor || record > anchor))
            break;
        struct frame frame = {
            .ip = record->caller.pc,
            .sp = record->address,
            .method = record->method,
            .record = record->name,
            .kind = FRAME_RUNTIME,
            .trust = TRUST_FRAME_CHAIN,
        };
        push(walker, frame, &record->caller);
    }
}

static bool is_code(const struct walker *walker, uint64_t pc)
{
    const struct dump_segment *segment = dump_segment_at(walker->process->dump, pc - 1);
    if (segment && !segment->executable && segment->writable)
        return false;
    return process_image_at(walker->process, pc - 1) || (walker->clr && clr_code_at(walker->clr, pc - 1)) ||
           (segment && segment->executable);
}

/* Completes a step that has already put the caller's registers in `position`. */
static void arrive(struct position *position, enum frame_trust trust)
{
    position->trust = trust;
    position->interrupted = position->has_signal = trust == TRUST_SIGNAL_FRAME;
}

typedef bool guess(struct process *process, struct registers *registers);

static bool try_guess(const struct walker *walker, guess *step, enum frame_trust trust, struct position *position)
{
    struct registers registers = position->registers;
    if (!step(walker->process, &registers) || !is_code(walker, registers.pc))
        return false;
    *position = (struct position){.registers = registers, .trust = trust};
    return true;
}

static enum step step_managed(const struct walker *walker, const struct code *code, struct position *position)
{
    struct registers registers = position->registers;
    bool x64 = walker->process->dump->arch->id == ARCH_X64;
    if ((x64 ? managed_step_x64 : managed_step_arm64)(walker->clr, code, &registers, position->interrupted)) {
        registers.pc &= walker->process->dump->code_address_mask;
        position->registers = registers;
        arrive(position, TRUST_UNWIND_INFO);
        return STEP_TAKEN;
    }
    /* Stubs jump on without building a frame. */
    if (code->kind == CODE_STUB && position->interrupted && try_guess(walker, leaf_step, TRUST_SCAN, position))
        return STEP_TAKEN;
    return try_guess(walker, frame_pointer_step, TRUST_FRAME_POINTER, position) ? STEP_TAKEN : STEP_FAILED;
}

/* Whether unwind data leads from these registers to the managed caller that the anchor records. */
static bool leads_to_anchor(const struct walker *walker, struct registers registers, const struct runtime_frame *anchor)
{
    uint64_t sp = sp_of(walker, &anchor->caller);
    for (unsigned steps = 0;
         steps < MAX_RECURSION_CYCLE && registers.pc != anchor->caller.pc && sp_of(walker, &registers) < sp; steps++)
        if (pe_step(walker->process, &registers, false) != NATIVE_STEP_TABLES)
            return false;
    return registers.pc == anchor->caller.pc ||
           (sp_of(walker, &registers) == sp && clr_code_at(walker->clr, registers.pc));
}

/* Moves to the first return address into managed code, in a slot that a call can have written. */
static bool scan_for_managed_caller(const struct walker *walker, struct registers *registers, uint64_t end)
{
    uint64_t slot = sp_of(walker, registers) | 8, pc;
    for (size_t i = 0; i < MAX_RETURN_SCAN_WORDS / 2 && slot + 8 < end && process_read_u64(walker->process, slot, &pc);
         i++, slot += 16) {
        const struct code *code = clr_code_at(walker->clr, pc - 1);
        if (code && code->method && pc < code->end && pc - code->start > 1) {
            registers->pc = pc;
            registers->value[X64_RSP] = slot + 8;
            return true;
        }
    }
    return false;
}

/* Such a fault became an exception, which has a Frame of its own if it is still being thrown. */
static bool may_be_stale(const struct walker *walker, const struct position *fault)
{
    return windows_exception_may_become_managed(&fault->signal.exception) && code_at(walker, fault);
}

/* Most minidumps are read without Windows' own libraries, in which every waiting thread stands. */
static enum step guess_on_windows(struct walker *walker, struct position *position)
{
    const struct runtime_frame *anchor = pending_anchor(walker);
    uint64_t end = anchor ? sp_of(walker, &anchor->caller) : UINT64_MAX;
    struct registers found = position->registers;
    /* A minidump holds the code around each thread's pc. */
    if (position->interrupted && code_step(walker->process, &found, true) == NATIVE_STEP_TABLES &&
        is_code(walker, found.pc)) {
        *position = (struct position){.registers = found, .trust = TRUST_INSTRUCTIONS};
        return STEP_TAKEN;
    }
    if (position->interrupted && try_guess(walker, leaf_step, TRUST_SCAN, position))
        return STEP_TAKEN;
    struct position fault = *position;
    if (walker->waits_for_createdump && !walker->stack.interruptions.count &&
        find_dispatcher_frame(walker->process, &fault.registers, end, &fault.signal)) {
        arrive(&fault, TRUST_SIGNAL_FRAME);
        if (!may_be_stale(walker, &fault)) {
            *position = fault;
            return STEP_TAKEN;
        }
    }
    /* Managed code calls the runtime's quick helpers without a Frame. */
    found = position->registers;
    if (position->trust == TRUST_CONTEXT && walker->managed && walker->managed->cooperative && !anchor &&
        scan_for_managed_caller(walker, &found, end)) {
        *position = (struct position){.registers = found, .trust = TRUST_SCAN};
        return STEP_TAKEN;
    }
    for (unsigned tries = 0; tries < MAX_RECURSION_CYCLE && windows_scan_step(walker->process, &found, end); tries++) {
        if (!anchor || leads_to_anchor(walker, found, anchor)) {
            *position = (struct position){.registers = found, .trust = TRUST_SCAN};
            return STEP_TAKEN;
        }
    }
    size_t left = dump_view(walker->process->dump, sp_of(walker, &position->registers)).size;
    return !anchor && left && left < THREAD_START_FRAMES_SIZE ? STEP_OUTERMOST : STEP_FAILED;
}

static enum step step_without_tables(struct walker *walker, struct position *position)
{
    struct process *process = walker->process;
    if (process->system == SYSTEM_WINDOWS)
        return guess_on_windows(walker, position);
    struct registers registers = position->registers;
    enum native_step step = code_step(process, &registers, position->interrupted);
    if (step == NATIVE_STEP_OUTERMOST)
        return STEP_OUTERMOST;
    if (step == NATIVE_STEP_TABLES && is_code(walker, registers.pc)) {
        *position = (struct position){.registers = registers, .trust = TRUST_INSTRUCTIONS};
        return STEP_TAKEN;
    }
    /* After a call through a bad pointer, or in a system call's wrapper, the return address is still at hand. */
    bool taken = (position->interrupted && try_guess(walker, leaf_step, TRUST_SCAN, position)) ||
                 try_guess(walker, frame_pointer_step, TRUST_FRAME_POINTER, position) ||
                 (!pending_anchor(walker) && try_guess(walker, scan_step, TRUST_SCAN, position));
    return taken ? STEP_TAKEN : STEP_FAILED;
}

static enum step step_native(struct walker *walker, struct position *position)
{
    switch (native_step(walker->unwinder->native, &position->registers, position->interrupted, &position->signal)) {
    case NATIVE_STEP_SIGNAL:
        arrive(position, TRUST_SIGNAL_FRAME);
        return STEP_TAKEN;
    case NATIVE_STEP_TABLES:
        arrive(position, TRUST_UNWIND_INFO);
        return position->registers.pc ? STEP_TAKEN : STEP_OUTERMOST;
    case NATIVE_STEP_RESUMED:
        arrive(position, TRUST_UNWIND_INFO);
        position->interrupted = true;
        return STEP_TAKEN;
    case NATIVE_STEP_OUTERMOST:
        return STEP_OUTERMOST;
    case NATIVE_STEP_NO_TABLES:
        return step_without_tables(walker, position);
    case NATIVE_STEP_FAILED:
        break;
    }
    return try_guess(walker, frame_pointer_step, TRUST_FRAME_POINTER, position) ? STEP_TAKEN : STEP_FAILED;
}

/* A suspension swaps one return address for the runtime's own, and keeps the real one in the Thread. */
static void undo_hijack(const struct walker *walker, const struct position *callee, struct position *position)
{
    if (!walker->managed || process_image_at(walker->process, position->registers.pc) != walker->clr->image)
        return;
    uint64_t slot = walker->process->dump->arch->id == ARCH_X64 ? sp_of(walker, &position->registers) - 8
                                                                : callee->registers.value[ARM64_FP] + 8;
    uint64_t pc = clr_thread_hijacked_return(walker->clr, walker->managed, slot);
    if (pc && is_code(walker, pc))
        position->registers.pc = pc;
}

static void leave_overflow_handler(const struct walker *walker, const struct position *from, struct position *next)
{
    uint64_t sp = sp_of(walker, &next->registers);
    if (walker->managed && !next->has_signal && !thread_stack_holds(walker->managed, sp) &&
        process_image_at(walker->process, from->registers.pc) == walker->clr->image &&
        walker->stack.frames.count < MAX_RECURSION_CYCLE &&
        clr_overflow_context(walker->clr, walker->managed, sp, &next->registers))
        *next = (struct position){
            .registers = next->registers, .trust = TRUST_FRAME_CHAIN, .interrupted = true, .has_signal = true};
}

/* Stacks grow down, so each step must go up, but for a few switches between stacks. */
static bool goes_up(struct walker *walker, const struct position *from, const struct position *to)
{
    uint64_t before = sp_of(walker, &from->registers), after = sp_of(walker, &to->registers);
    if (after > before)
        return true;
    bool switches = to->has_signal || (from->interrupted && after == before) ||
                    (thread_stack_holds(walker->managed, after) && !thread_stack_holds(walker->managed, before));
    return switches && walker->stack_switches++ < MAX_STACK_SWITCHES;
}

static bool anchor_is_better(const struct walker *walker, const struct runtime_frame *anchor,
                             const struct position *next, bool from_managed)
{
    uint64_t sp = sp_of(walker, &next->registers), anchor_sp = sp_of(walker, &anchor->caller);
    if (anchor->ends_stub)
        return thread_stack_holds(walker->managed, sp) && sp > anchor->address;
    /* The runtime handles a fault on top of a made-up frame, whose sp is wrong when the stack has overflowed. */
    if (anchor->interrupted && anchor->caller.pc == next->registers.pc && !next->has_signal)
        return sp == anchor_sp || !from_managed;
    if (!thread_stack_holds(walker->managed, sp))
        return false;
    if (next->trust > TRUST_FRAME_CHAIN)
        return sp >= anchor_sp;
    return sp > anchor_sp && !from_managed;
}

static void take_anchor(const struct walker *walker, const struct runtime_frame *anchor, struct position *next,
                        enum step step)
{
    /* On arm64, the frame pointers that lead to a helper's caller do not give its exact sp. */
    bool confirmed =
        step == STEP_TAKEN && next->trust <= TRUST_UNWIND_INFO && next->registers.pc == anchor->caller.pc &&
        (sp_of(walker, &next->registers) == sp_of(walker, &anchor->caller) || anchor->shape == FRAME_HELPER);
    if (!confirmed)
        *next =
            (struct position){.registers = anchor->caller, .trust = anchor->guessed ? TRUST_SCAN : TRUST_FRAME_CHAIN};
    else if (anchor->interrupted) /* the runtime's made-up frame does not restore what the fault left in registers */
        next->registers = anchor->caller;
    next->interrupted = anchor->interrupted;
    next->has_signal = anchor->shape == FRAME_FAULT;
}

/* A P/Invoke's Frame holds the sp from before any stackalloc, and in ReadyToRun code a pc from before the call. */
static bool is_pinvoke_from(const struct walker *walker, const struct runtime_frame *anchor,
                            const struct position *caller)
{
    return anchor->shape == FRAME_INLINED_CALL && !caller->interrupted &&
           (anchor->caller.pc == caller->registers.pc ||
            sp_of(walker, &anchor->caller) == sp_of(walker, &caller->registers));
}

static bool advance(struct walker *walker, const struct code *code, struct position *position)
{
    struct position next = *position;
    next.signal = (struct signal_frame){0};
    enum step step =
        code && code->kind != CODE_IN_PROGRAM ? step_managed(walker, code, &next) : step_native(walker, &next);
    if (step == STEP_TAKEN && code)
        undo_hijack(walker, position, &next);
    else if (step == STEP_TAKEN)
        leave_overflow_handler(walker, position, &next);
    if (step == STEP_TAKEN && !goes_up(walker, position, &next))
        step = STEP_FAILED;
    const struct runtime_frame *anchor = pending_anchor(walker);
    if (anchor && (step != STEP_TAKEN || anchor_is_better(walker, anchor, &next, code && code->kind != CODE_STUB))) {
        take_anchor(walker, anchor, &next, step);
    } else if (anchor && !code && is_pinvoke_from(walker, anchor, &next)) {
        /* SOS shows the Frame's pc, and so does a dump whose native frames cannot be unwound. */
        next.registers.pc = anchor->caller.pc;
    } else if (step == STEP_TAKEN) {
        anchor = NULL;
    } else {
        bool readable = dump_status(walker->process->dump, sp_of(walker, &position->registers)) == MEMORY_PRESENT;
        if (step == STEP_FAILED)
            walker->stack.ending = readable ? "no unwind data leads further" : "the dump lacks the rest of the stack";
        return false;
    }
    push_records(walker, &next, anchor);
    *position = next;
    return true;
}

static bool may_walk_deeply(const struct unwinder *unwinder)
{
    return unwinder->frames_walked < dump_allowance(unwinder->process->dump, MAX_FRAMES_IN_ALL);
}

static void walk(struct walker *walker, const struct registers *start)
{
    struct position position = {.registers = *start, .trust = TRUST_CONTEXT, .interrupted = true};
    const struct code *code;
    push_records(walker, &position, NULL);
    do {
        walker->unwinder->frames_walked++;
        if (walker->stack.frames.count >=
            (may_walk_deeply(walker->unwinder) ? MAX_STACK_FRAMES : MAX_RECURSION_CYCLE)) {
            walker->stack.ending = "the stack is deeper than the limit";
            return;
        }
        code = code_at(walker, &position);
        push_position(walker, &position, code);
    } while (advance(walker, code, &position));
}

/* Without the runtime's unwind data, the caller is the first managed return address above the helper's Frame. */
static void find_helpers_caller(const struct walker *walker, struct runtime_frame *frame)
{
    struct registers registers;
    if (!clr_helper_registers(walker->clr, frame, &registers))
        return;
    const struct registers captured = registers;
    for (unsigned depth = 0;
         depth < MAX_HELPER_DEPTH && pe_step(walker->process, &registers, false) == NATIVE_STEP_TABLES; depth++) {
        if (clr_code_at(walker->clr, registers.pc - 1)) {
            frame->caller = registers;
            return;
        }
    }
    registers = captured;
    registers.value[X64_RSP] = frame->address + clr_value_or_zero(walker->clr, HelperMethodFrame_m_CaptureSp);
    frame->guessed = scan_for_managed_caller(walker, &registers, UINT64_MAX);
    if (frame->guessed)
        frame->caller = registers;
}

static void prepare_on_windows(struct walker *walker, const struct dump_thread *os)
{
    if (!walker->clr)
        return;
    walker->waits_for_createdump = waits_for_createdump(walker->process, walker->clr->image, &os->registers);
    vector_each (frame, &walker->chain)
        if (frame->shape == FRAME_HELPER && may_walk_deeply(walker->unwinder)) {
            find_helpers_caller(walker, frame);
            walker->unwinder->frames_walked += MAX_HELPER_DEPTH;
        }
}

struct stack stack_walk(struct unwinder *unwinder, const struct dump_thread *os, const struct clr_thread *managed,
                        unsigned options)
{
    struct walker walker = {
        .unwinder = unwinder,
        .process = unwinder->process,
        .clr = unwinder->clr,
        .managed = managed,
        .options = options,
        .sp_register = unwinder->process->dump->arch->sp,
    };
    if (!os)
        return walker.stack;
    uint64_t sp = sp_of(&walker, &os->registers);
    process_read_ahead(unwinder->process, sp, thread_stack_holds(managed, sp) ? managed->stack_base : UINT64_MAX);
    if (managed && may_walk_deeply(unwinder))
        walker.chain = clr_frame_chain(unwinder->clr, managed);
    unwinder->frames_walked += walker.chain.count;
    if (unwinder->process->system == SYSTEM_WINDOWS)
        prepare_on_windows(&walker, os);
    walk(&walker, &os->registers);
    vector_free(&walker.chain);
    walker.stack.depth = walker.stack.frames.count;
    if (options & STACK_FOLDED)
        stack_fold(&walker.stack);
    return walker.stack;
}
