#include "writer/machine.h"

#include <pthread.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

static bool read_register_set(pid_t tid, uintptr_t kind, void *registers, size_t size)
{
    struct iovec vector = {registers, size};
    return ptrace(PTRACE_GETREGSET, tid, kind, &vector) == 0 && vector.iov_len == size;
}

static void append_flavor(struct scratch *out, uint32_t flavor, const void *words, size_t size)
{
    scratch_u32(out, flavor);
    scratch_u32(out, (uint32_t)(size / sizeof(uint32_t)));
    scratch_append(out, words, size);
}

#if defined(__x86_64__)

enum {
    X86_THREAD_STATE64 = 4,
    X86_EXCEPTION_STATE64 = 6,
    USER_CODE_SEGMENT = 0x33,
    USER_STACK_SEGMENT = 0x2b
};

static void read_traced_extras(pid_t tid, struct machine_state *state)
{
    (void)tid;
    state->thread_pointer = state->general.fs_base;
    state->system_call = (int64_t)state->general.orig_rax;
}

void machine_read_context(const ucontext_t *context, struct machine_state *state)
{
    uint64_t saved[NGREG];
    memcpy(saved, context->uc_mcontext.gregs, sizeof saved);
    *state = (struct machine_state){.thread_pointer = (uint64_t)pthread_self(), .system_call = -1};
    state->general = (struct user_regs_struct){
        .rax = saved[REG_RAX],
        .rbx = saved[REG_RBX],
        .rcx = saved[REG_RCX],
        .rdx = saved[REG_RDX],
        .rsi = saved[REG_RSI],
        .rdi = saved[REG_RDI],
        .rbp = saved[REG_RBP],
        .r8 = saved[REG_R8],
        .r9 = saved[REG_R9],
        .r10 = saved[REG_R10],
        .r11 = saved[REG_R11],
        .r12 = saved[REG_R12],
        .r13 = saved[REG_R13],
        .r14 = saved[REG_R14],
        .r15 = saved[REG_R15],
        .eflags = saved[REG_EFL],
        .fs_base = state->thread_pointer,
    };
    machine_set_position(state, saved[REG_RIP], saved[REG_RSP]);
    state->has_floating = context->uc_mcontext.fpregs != NULL;
    if (state->has_floating)
        memcpy(&state->floating, context->uc_mcontext.fpregs, sizeof state->floating);
}

void machine_set_position(struct machine_state *state, uint64_t pc, uint64_t sp)
{
    state->general.rip = pc;
    state->general.rsp = sp;
    state->general.cs = USER_CODE_SEGMENT;
    state->general.ss = USER_STACK_SEGMENT;
    state->general.orig_rax = (uint64_t)state->system_call;
}

uint64_t machine_stack_pointer(const struct machine_state *state)
{
    return state->general.rsp;
}

void machine_append_macho_state(struct scratch *out, const struct machine_state *state, uint64_t fault_address)
{
    const struct user_regs_struct *r = &state->general;
    const uint64_t general[] = {r->rax, r->rbx, r->rcx, r->rdx, r->rdi, r->rsi, r->rbp,    r->rsp, r->r8, r->r9, r->r10,
                                r->r11, r->r12, r->r13, r->r14, r->r15, r->rip, r->eflags, r->cs,  r->fs, r->gs};
    const uint64_t exception[] = {0, fault_address};
    append_flavor(out, X86_THREAD_STATE64, general, sizeof general);
    append_flavor(out, X86_EXCEPTION_STATE64, exception, sizeof exception);
}

#else

enum {
    ARM_THREAD_STATE64 = 6,
    ARM_EXCEPTION_STATE64 = 7
};

static void read_traced_extras(pid_t tid, struct machine_state *state)
{
    int system_call = -1;
    read_register_set(tid, NT_ARM_TLS, &state->thread_pointer, sizeof state->thread_pointer);
    read_register_set(tid, NT_ARM_SYSTEM_CALL, &system_call, sizeof system_call);
    state->system_call = system_call;
}

void machine_read_context(const ucontext_t *context, struct machine_state *state)
{
    *state = (struct machine_state){.thread_pointer = (uint64_t)__builtin_thread_pointer(), .system_call = -1};
    memcpy(state->general.regs, context->uc_mcontext.regs, sizeof state->general.regs);
    state->general.pstate = context->uc_mcontext.pstate;
    machine_set_position(state, context->uc_mcontext.pc, context->uc_mcontext.sp);
}

void machine_set_position(struct machine_state *state, uint64_t pc, uint64_t sp)
{
    state->general.pc = pc;
    state->general.sp = sp;
}

uint64_t machine_stack_pointer(const struct machine_state *state)
{
    return state->general.sp;
}

void machine_append_macho_state(struct scratch *out, const struct machine_state *state, uint64_t fault_address)
{
    /* Both systems save x0 to x30, sp, pc and the status word, in this order. */
    const uint64_t exception[] = {fault_address, 0};
    append_flavor(out, ARM_THREAD_STATE64, &state->general, sizeof state->general);
    append_flavor(out, ARM_EXCEPTION_STATE64, exception, sizeof exception);
}

#endif

bool machine_read_traced(pid_t tid, struct machine_state *state)
{
    if (!read_register_set(tid, NT_PRSTATUS, &state->general, sizeof state->general))
        return false;
    state->has_floating = read_register_set(tid, NT_PRFPREG, &state->floating, sizeof state->floating);
    read_traced_extras(tid, state);
    return true;
}
