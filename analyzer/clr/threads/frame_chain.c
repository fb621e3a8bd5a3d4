#include "clr/threads/frame_chain.h"

#include "base/budgets.h"
#include "clr/code/code_map.h"
#include "clr/seam.h"
#include "clr/types/method.h"

enum {
    MAX_HIJACK_SLOTS = 16,
    DATUM_TAGS = 7,
    HANDLER_LOCALS_SIZE = 8 << 10,
    GUARD_SIZE = 64 << 10,
};

static void set_caller(struct clr *clr, struct runtime_frame *frame, uint64_t pc, uint64_t sp, uint64_t fp)
{
    if (!pc || !sp)
        return;
    frame->caller.pc = pc & clr->process->dump->code_address_mask;
    register_set(&frame->caller, clr->process->arch->sp, sp);
    register_set(&frame->caller, clr->process->arch->fp, fp);
}

/* A CONTEXT holds the general registers side by side, in the order of their numbers in instructions. */
static void read_general_registers(struct clr *clr, struct runtime_frame *frame, uint64_t context)
{
    const struct arch *arch = clr->process->arch;
    uint64_t first = context + clr_value_or_zero(clr, CONTEXT_Fp) - UINT64_C(8) * arch->encoded_fp, value;
    for (unsigned i = 0; frame->caller.pc && i < arch->register_count; i++)
        if (process_read_u64(clr->process, first + 8 * i, &value))
            register_set(&frame->caller, arch_register(arch, i), value);
}

static void read_context(struct clr *clr, struct runtime_frame *frame, uint64_t context)
{
    set_caller(clr, frame, clr_read_or_zero(clr, context, CONTEXT_Pc), clr_read_or_zero(clr, context, CONTEXT_Sp),
               clr_read_or_zero(clr, context, CONTEXT_Fp));
    if (clr_has(clr, CONTEXT_Lr))
        register_set(&frame->caller, ARM64_LR, clr_read_or_zero(clr, context, CONTEXT_Lr));
    if (frame->interrupted)
        read_general_registers(clr, frame, context);
}

static void read_embedded_context(struct clr *clr, struct runtime_frame *frame, enum layout_key member)
{
    if (clr_has(clr, member))
        read_context(clr, frame, frame->address + clr_value_or_zero(clr, member));
}

/* A HelperMethodFrame has the helper's own registers. Follow frame pointers from there to the managed caller. */
static void read_helper_frame(struct clr *clr, struct runtime_frame *frame)
{
    uint64_t fp = clr_read_or_zero(clr, frame->address, HelperMethodFrame_m_CaptureFp);
    frame->method = clr_fcall_method(clr, clr_read_or_zero(clr, frame->address, HelperMethodFrame_m_FCallEntry));
    if (clr->process->system == SYSTEM_WINDOWS)
        return;
    for (unsigned depth = 0; fp && depth < MAX_HELPER_DEPTH; depth++, fp = clr_pointer_or_zero(clr, fp)) {
        uint64_t pc = clr_pointer_or_zero(clr, fp + 8);
        if (clr_code_at(clr, pc - 1)) {
            set_caller(clr, frame, pc, fp + 16, clr_pointer_or_zero(clr, fp));
            return;
        }
    }
}

/* Reads what one of the runtime's stubs pushed, from `address` up. */
static void read_pushed_registers(struct clr *clr, uint64_t address, struct registers *registers)
{
    const struct arch *arch = clr->process->arch;
    uint64_t value;
    for (uint64_t i = 0; i < arch->pushed_count; i++)
        if (process_read_u64(clr->process, address + 8 * i, &value))
            register_set(registers, arch->pushed[i], value);
}

bool clr_helper_registers(struct clr *clr, const struct runtime_frame *frame, struct registers *registers)
{
    const struct arch *arch = clr->process->arch;
    uint64_t first = frame->address + clr_value_or_zero(clr, HelperMethodFrame_m_CaptureFp), sp;
    for (unsigned i = 0; i < arch->pushed_count && arch->pushed[i] != arch->fp; i++)
        first -= 8;
    *registers = (struct registers){0};
    if (!clr_read(clr, frame->address, HelperMethodFrame_m_CaptureIp, &registers->pc) ||
        !clr_read(clr, frame->address, HelperMethodFrame_m_CaptureSp, &sp))
        return false;
    register_set(registers, arch->sp, sp + 8); /* it was captured inside a call */
    read_pushed_registers(clr, first, registers);
    return true;
}

static void read_transition_frame(struct clr *clr, struct runtime_frame *frame)
{
    uint64_t block = clr_read_or_zero(clr, frame->address, FramedMethodFrame_m_pTransitionBlock);
    frame->method = clr_read_or_zero(clr, frame->address, FramedMethodFrame_m_pMD);
    set_caller(clr, frame, clr_read_or_zero(clr, block, TransitionBlock_m_ReturnAddress),
               block + clr_value_or_zero(clr, sizeof_TransitionBlock),
               clr_read_or_zero(clr, block, TransitionBlock_m_FramePointer));
}

static void read_inlined_call_frame(struct clr *clr, struct runtime_frame *frame)
{
    struct method callee;
    /* m_Datum is not always a MethodDesc: it can be a stack size or a function's address. */
    uint64_t datum = clr_read_or_zero(clr, frame->address, InlinedCallFrame_m_Datum) & ~(uint64_t)DATUM_TAGS;
    if (method_read(clr, datum, &callee) && callee.kind == METHOD_PINVOKE && method_is_valid(clr, datum))
        frame->method = datum;
    set_caller(clr, frame, clr_read_or_zero(clr, frame->address, InlinedCallFrame_m_pCallerReturnAddress),
               clr_read_or_zero(clr, frame->address, InlinedCallFrame_m_pCallSiteSP),
               clr_read_or_zero(clr, frame->address, InlinedCallFrame_m_pCalleeSavedFP));
}

/*
 * A method returned into the runtime's stub, whose unwind data on x64 is one slot off. The stub saved what the method
 * returned, then the callee-saved registers, then the true return address.
 */
static void read_hijack_frame(struct clr *clr, struct runtime_frame *frame)
{
    uint64_t words = clr->process->arch->pushed_count + clr_value_or_zero(clr, constant_hijack_spare_words);
    uint64_t pc = clr_read_or_zero(clr, frame->address, HijackFrame_m_ReturnAddress);
    uint64_t saved = clr_read_or_zero(clr, frame->address, HijackFrame_m_Args);
    if (clr->process->arch->id != ARCH_X64 || !pc || !saved)
        return;
    for (uint64_t index = words + (clr->process->system == SYSTEM_WINDOWS ? 1 : 2); index < MAX_HIJACK_SLOTS; index++) {
        uint64_t slot = saved + 8 * index;
        if (clr_pointer_or_zero(clr, slot) != pc)
            continue;
        set_caller(clr, frame, pc, slot + 8, 0);
        read_pushed_registers(clr, slot - 8 * words, &frame->caller);
        return;
    }
}

static void read_caller(struct clr *clr, struct runtime_frame *frame)
{
    frame->interrupted = frame->shape == FRAME_FAULT || frame->shape == FRAME_RESUMABLE;
    switch (frame->shape) {
    case FRAME_INLINED_CALL:
        read_inlined_call_frame(clr, frame);
        break;
    case FRAME_HELPER:
        read_helper_frame(clr, frame);
        break;
    case FRAME_FAULT:
        read_embedded_context(clr, frame, FaultingExceptionFrame_m_ctx);
        break;
    case FRAME_THROW:
        read_embedded_context(clr, frame, SoftwareExceptionFrame_m_Context);
        break;
    case FRAME_RESUMABLE:
        read_context(clr, frame, clr_read_or_zero(clr, frame->address, ResumableFrame_m_Regs));
        break;
    case FRAME_TRANSITION:
        read_transition_frame(clr, frame);
        break;
    case FRAME_HIJACK:
        read_hijack_frame(clr, frame);
        break;
    case FRAME_MARKER:
        break;
    }
}

bool clr_overflow_context(struct clr *clr, const struct clr_thread *thread, uint64_t end, struct registers *registers)
{
    /* A signal stack can lie just below the thread's own, where an overflow's sp would. */
    const struct dump_segment *handler_stack = dump_segment_at(clr->process->dump, end);
    /* A Thread that is starting or ending has no bounds. */
    for (uint64_t below = 8; thread->stack_limit && below < HANDLER_LOCALS_SIZE; below += 8) {
        uint64_t context = end - below, sp = clr_read_or_zero(clr, context, CONTEXT_Sp);
        if (clr_read_or_zero(clr, context, CONTEXT_Pc) == registers->pc &&
            sp + GUARD_SIZE - thread->stack_limit < 2 * (uint64_t)GUARD_SIZE &&
            dump_segment_at(clr->process->dump, sp) != handler_stack) {
            struct runtime_frame fault = {0};
            read_context(clr, &fault, context);
            *registers = fault.caller;
            return true;
        }
    }
    return false;
}

static bool identify(struct clr *clr, struct runtime_frame *frame)
{
    uint64_t identity = clr_pointer_or_zero(clr, frame->address);
    for (enum layout_key key = frame_InlinedCallFrame; key < LAYOUT_KEY_COUNT; key++) {
        if (clr_has(clr, key) && clr_value_or_zero(clr, key) == identity) {
            frame->name = layout_keys[key].subject;
            frame->shape = layout_keys[key].shape;
            return true;
        }
    }
    return false;
}

runtime_frames clr_frame_chain(struct clr *clr, const struct clr_thread *thread)
{
    if (clr->seam)
        return clr->seam->frame_chain(clr, thread);
    runtime_frames frames = {0};
    struct map seen = {0};
    for (uint64_t address = thread->top_frame;
         address != UINT64_MAX && seen.count < MAX_FRAME_CHAIN && clr_may_search(clr, seen.count - frames.count) &&
         map_add(&seen, address);
         address = clr_read_or_zero(clr, address, Frame_m_Next)) {
        struct runtime_frame frame = {.address = address};
        if (!identify(clr, &frame))
            continue;
        read_caller(clr, &frame);
        if (frame.caller.pc || frame.shape != FRAME_INLINED_CALL)
            vector_push(&frames, frame);
    }
    map_free(&seen);
    return frames;
}
