/* A buffer on the stack was overrun: a cookie's check failed, or a return address leads nowhere. */
#include "checks/death/death.h"
#include "clr/code/code_extent.h"
#include "clr/code/code_tables.h"
#include "clr/code/method_slots.h"

enum {
    USER_ADDRESS_BITS = 48,
    LARGEST_BRANCH_SIZE = 4,
    LARGEST_LIBRARY_SIZE = 256 << 20,
};

struct smash {
    const struct frame *victim; /* NULL when it has returned already */
    const char *what;           /* cookie or return address */
    uint64_t address, found;    /* of that word; the address is 0 when it is unknown */
};

static bool decode_at(struct check *check, uint64_t address, struct instruction *instruction)
{
    uint8_t buffer[MAX_INSTRUCTION_SIZE];
    struct bytes code = read_code(check->target->process, check->clr, address, buffer, sizeof buffer);
    return decode_instruction(check->target->dump->arch, code, address, instruction);
}

static const struct frame *caller_of(const struct death *death, const struct frame *frame)
{
    while (++frame <= vector_last(&death->stack->frames))
        if (!frame->record)
            return frame;
    return NULL;
}

static bool failed_stack_protector(const struct death *death, struct smash *smash)
{
    const struct frame *call = frame_calling(death, "__stack_chk_fail");
    if (!call && !death_words(death, LAST_WORDS_STACK_SMASHED))
        return false;
    *smash = (struct smash){.victim = find_culprit(death, call ? call + 1 : death_top(death)).frame, .what = "cookie"};
    return true;
}

/* MSVC's check, and the JIT's helper in the runtime, raise this from a function of their own. */
static bool failed_fast_for_cookie(const struct death *death, struct smash *smash)
{
    const struct windows_exception *exception = &death->crash.exception;
    if (exception->code != EXCEPTION_FAIL_FAST || exception->parameters[0] != FAIL_FAST_STACK_COOKIE)
        return false;
    const struct frame *frame = caller_of(death, death_top(death));
    for (const struct frame *outer = frame; outer; outer = caller_of(death, outer)) {
        frame = outer->kind == FRAME_MANAGED ? outer : frame;
        if (process_image_at(death->check->target->process, outer->ip) != death->check->target->runtime_image ||
            outer->kind != FRAME_NATIVE)
            break;
    }
    *smash = (struct smash){.victim = frame, .what = "cookie"};
    return true;
}

/* The JIT compares the cookie, and branches over a call of the runtime's helper if it is intact. */
static bool branches_over_call(struct check *check, uint64_t return_address)
{
    struct instruction call, branch;
    if (!follows_call(check->target->process, check->clr, return_address, &call))
        return false;
    for (unsigned size = 2; size <= LARGEST_BRANCH_SIZE; size += 2)
        if (decode_at(check, return_address - call.size - size, &branch) && branch.flow == FLOW_BRANCH &&
            branch.size == size && branch.target == return_address)
            return true;
    return false;
}

/* That helper aborts without a word, and without the exception that marks other fatal errors. */
static bool failed_cookie_check(const struct death *death, struct smash *smash)
{
    struct check *check = death->check;
    const struct frame *top = death_top(death), *frame = find_culprit(death, top).frame;
    const struct frame *helper = frame;
    while (frame < vector_last(&death->stack->frames) && frame->kind == FRAME_NATIVE &&
           process_image_at(check->target->process, frame->ip) == check->target->runtime_image)
        frame++;
    if (strcmp(death->crash.signal, "SIGABRT") != 0 || frame == helper || frame->kind != FRAME_MANAGED ||
        frame->interrupted || death_is_marked(death, MARK_EXECUTION_ENGINE) || is_dying_of_exception(death) ||
        !branches_over_call(check, frame->ip))
        return false;
    struct gc_info info;
    const struct frame *caller = caller_of(death, frame);
    bool known = code_gc_info(check->clr, frame->code, &info), has_cookie = !known || info.has_cookie;
    uint64_t slot =
        known && caller && caller->trust == TRUST_UNWIND_INFO ? caller->sp + (uint64_t)info.cookie_offset : 0;
    gc_info_free(&info);
    *smash = (struct smash){.victim = frame, .what = "GS cookie"};
    if (slot && process_read_u64(check->target->process, slot, &smash->found))
        smash->address = slot;
    return has_cookie;
}

static bool is_code(struct check *check, uint64_t address)
{
    const struct dump_segment *segment = dump_segment_at(check->target->dump, address);
    return segment
               ? segment->executable || (!segment->writable && process_image_at(check->target->process, address))
               : process_image_at(check->target->process, address) || (check->clr && clr_code_at(check->clr, address));
}

/* A library leaves a hole beside other mappings, which need not be libraries. */
static bool is_in_hole(const struct dump *dump, uint64_t address)
{
    const struct dump_segment *segments = dump->segments.items;
    size_t next = dump_segment_index(dump, address);
    return dump_status(dump, address) == MEMORY_UNMAPPED &&
           ((next < dump->segments.count && segments[next].start - address < LARGEST_LIBRARY_SIZE) ||
            (next && address - segments[next - 1].end < LARGEST_LIBRARY_SIZE));
}

bool returned_to_unloaded_code(const struct death *death)
{
    struct process *process = death->check->target->process;
    const struct frame *top = death_top(death);
    uint64_t popped, before;
    return process->arch->id == ARCH_X64 && is_in_hole(process->dump, top->ip) &&
           process_read_u64(process, top->sp - 8, &popped) && popped == top->ip &&
           process_read_u64(process, top->sp - 16, &before) && before != popped &&
           !describe_as_text(death->check, before);
}

/* x64 faults at the ret if its target cannot be an address. Otherwise it returns, and faults at the target. */
static bool faulted_on_return(const struct death *death, struct smash *smash)
{
    struct check *check = death->check;
    const struct frame *top = death_top(death);
    struct signal_frame fault = death_fault(death);
    bool x64 = check->target->dump->arch->id == ARCH_X64;
    struct instruction instruction;
    uint64_t popped, next;
    if (!fault.name)
        return false;
    if (x64 && process_read_u64(check->target->process, top->sp, &next) && next >> USER_ADDRESS_BITS &&
        decode_at(check, top->ip, &instruction) && instruction.flow == FLOW_RETURN) {
        *smash = (struct smash){top, "return address", top->sp, next};
        return true;
    }
    if (!is_nowhere(check, top) || is_code(check, top->ip) || returned_to_unloaded_code(death) ||
        (x64 && !(fault.has_fault_address && fault.fault_address == top->ip)))
        return false;
    *smash = (struct smash){NULL, "return address", x64 ? top->sp - 8 : 0, top->ip};
    /* A call leaves a return address that leads to code. */
    if (x64)
        return process_read_u64(check->target->process, top->sp - 8, &popped) && popped == top->ip &&
               process_read_u64(check->target->process, top->sp, &next) &&
               !follows_call(check->target->process, check->clr, next, &instruction) && !is_code(check, next);
    struct registers registers = death_registers(death, death->first);
    return register_known(&registers, ARM64_LR) &&
           (registers.value[ARM64_LR] & check->target->dump->code_address_mask) ==
               (top->ip & check->target->dump->code_address_mask);
}

/* The overrun may kill the thread before any function returns. Faulty unwind data gives odd addresses, but no text. */
static bool unwinds_into_text(const struct death *death, struct smash *smash)
{
    const struct frame *frame = death_top(death);
    for (const struct frame *caller; (caller = caller_of(death, frame)) && caller->trust <= TRUST_FRAME_CHAIN;
         frame = caller) {
        uint64_t before;
        if (!is_nowhere(death->check, caller))
            continue;
        bool x64 = death->check->target->dump->arch->id == ARCH_X64;
        bool repeats =
            x64 && process_read_u64(death->check->target->process, caller->sp - 16, &before) && before == caller->ip;
        if (!(caller->ip >> USER_ADDRESS_BITS) || !(repeats || describe_as_text(death->check, caller->ip)))
            return false;
        *smash = (struct smash){frame, "return address", x64 ? caller->sp - 8 : 0, caller->ip};
        return true;
    }
    return false;
}

/* The frame whose return address was lost is missing from the stack, but its own caller's instruction names it. */
static const char *lost_caller(const struct death *death, const struct frame *victim)
{
    struct check *check = death->check;
    const struct frame *wild = victim ? caller_of(death, victim) : death_top(death);
    const struct frame *next = wild && is_nowhere(check, wild) ? caller_of(death, wild) : NULL;
    struct instruction call;
    if (!next || next->kind != FRAME_MANAGED || next->trust != TRUST_FRAME_POINTER ||
        !follows_call(check->target->process, check->clr, next->ip, &call))
        return NULL;
    uint64_t method =
        call.slot ? clr_method_called_through(check->clr, call.slot) : clr_method_entered_at(check->clr, call.target);
    return method && is_user_method(check, method) && (!victim || victim->method != method)
               ? describe_method(check, method)
               : NULL;
}

bool report_stack_smashed(const struct death *death)
{
    struct check *check = death->check;
    struct smash smash;
    if (!failed_fast_for_cookie(death, &smash) && !failed_stack_protector(death, &smash) &&
        !failed_cookie_check(death, &smash) && !faulted_on_return(death, &smash) && !unwinds_into_text(death, &smash))
        return false;
    struct culprit culprit = find_culprit(death, smash.victim ? smash.victim : death_top(death));
    const char *caller = lost_caller(death, smash.victim);
    if (caller && (!smash.victim || smash.victim->kind == FRAME_NATIVE))
        culprit.method = caller;
    if (!smash.victim) {
        culprit.subject = culprit.method ? culprit.method : culprit.function;
        culprit.function = arena_format(&check->analysis->arena, "a function under %s", culprit.subject);
    }
    struct finding *finding = death_blame(
        death, add_finding(check, FINDING_STACK_SMASHED, "stack buffer overrun: the %s of %s was overwritten, on %s",
                           smash.what, culprit.function, describe_thread(check, death->thread)));
    add_evidence(finding, "overwritten", json_string(smash.what));
    add_evidence(finding, "address", smash.address ? json_address(smash.address) : json_null());
    if (smash.address)
        add_bad_pointer(check, finding, smash.address, smash.found, 0);
    else
        add_evidence(finding, "found", smash.found ? json_address(smash.found) : json_null());
    if (smash.victim)
        add_culprit(death, finding, &culprit);
    else
        add_evidence(finding, "method", json_text(culprit.method));
    finding->subject = culprit.subject;
    return true;
}
