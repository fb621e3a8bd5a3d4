#include "unwind/signal_frame.h"

#include "dump/macho_format.h"
#include "image/symbols.h"

enum {
    SIGINFO_PREFIX = 32,
    SIGINFO_ERRNO = 4,
    SIGINFO_CODE = 8,
    LOWEST_SIGNAL_CODE = -60,
    HIGHEST_SIGNAL_CODE = 128,

    X64_LINK = 8,
    X64_REGISTERS = 40,
    X64_PC = 168,
    X64_CODE_SEGMENT = 184,
    X64_FLOAT_STATE = 224,
    X64_SIGINFO = 304,
    X64_USER_CODE_SEGMENT = 0x33,
    X64_SYSCALL_OFFSET = 7,

    ARM64_REGISTERS = 312,
    ARM64_PC = 568,
    ARM64_FIRST_RECORD = 592,
    ARM64_FRAME_SIZE = 600,
    ARM64_FLOAT_MAGIC = 0x46508001,

    MACOS_SIGINFO_SIZE = 104,
    MACOS_SIGINFO_ADDRESS = 24,
    MACOS_CONTEXT_SIZE = 40,
    MACOS_CONTEXT_POINTER = 48,
    MACOS_THREAD_STATE = 16,
    MACOS_SMALLEST_CONTEXT = 512,
    MACOS_FRAME_REACH = 8192,
    MACOS_CODE_SENT = 0x10000,
};

static struct bytes read_into(struct process *process, uint64_t address, uint8_t *buffer, size_t size)
{
    return memory_readable(process_read(process, address, buffer, size)) ? (struct bytes){buffer, size}
                                                                         : (struct bytes){0};
}

bool is_signal_return(struct process *process, uint64_t address)
{
    uint8_t buffer[9];
    bool x64 = process->arch->id == ARCH_X64;
    struct bytes code = read_into(process, address, buffer, x64 ? 9 : 8);
    if (!x64)
        return bytes_start_with(code, "\x68\x11\x80\xd2\x01\x00\x00\xd4", 8);
    return bytes_start_with(code, "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", 9) ||
           bytes_start_with(code, "\xb8\x0f\x00\x00\x00\x0f\x05", 7);
}

/* Where the dump has no code, the shape of the frame must do. */
static bool may_be_trampoline(struct process *process, uint64_t pc, bool interrupted)
{
    uint64_t second_instruction = process->arch->id == ARCH_X64 ? X64_SYSCALL_OFFSET : 4;
    return !process_view(process, pc).data || is_signal_return(process, pc) ||
           (interrupted && is_signal_return(process, pc - second_instruction));
}

/* The kernel fills the siginfo only for handlers that ask for it; otherwise it is whatever the stack held. */
static struct signal_frame describe_linux_signal(struct bytes siginfo)
{
    struct signal_frame signal = {0};
    int32_t code = (int32_t)bytes_u32(siginfo, SIGINFO_CODE);
    if (bytes_u32(siginfo, SIGINFO_ERRNO) == 0 && code >= LOWEST_SIGNAL_CODE && code <= HIGHEST_SIGNAL_CODE) {
        signal.name = linux_signal_name((int)bytes_u32(siginfo, 0));
        signal.has_fault_address = linux_fault_address(siginfo, &signal.fault_address);
        signal.sent = signal.name && code == 0;
        signal.sender = linux_signal_sender(siginfo);
    }
    return signal;
}

static bool linux_x64_step(struct process *process, struct registers *registers, bool interrupted,
                           struct signal_frame *signal)
{
    static const uint8_t order[] = {X64_R8,  X64_R9,  X64_R10, X64_R11, X64_R12, X64_R13, X64_R14, X64_R15,
                                    X64_RDI, X64_RSI, X64_RBP, X64_RBX, X64_RDX, X64_RAX, X64_RCX, X64_RSP};
    uint64_t sp = registers->value[X64_RSP];
    uint32_t segments;
    if (!process_read_u32(process, sp + X64_CODE_SEGMENT, &segments) || (uint16_t)segments != X64_USER_CODE_SEGMENT)
        return false;
    uint8_t buffer[X64_SIGINFO + SIGINFO_PREFIX];
    struct bytes frame = read_into(process, sp, buffer, sizeof buffer);
    uint64_t float_state_distance = bytes_u64(frame, X64_FLOAT_STATE) - sp;
    if (bytes_u64(frame, X64_LINK) || float_state_distance < sizeof buffer || float_state_distance > 1024 ||
        !frame.data || !may_be_trampoline(process, registers->pc, interrupted))
        return false;
    for (size_t i = 0; i < sizeof order; i++)
        register_set(registers, order[i], bytes_u64(frame, X64_REGISTERS + i * sizeof sp));
    registers->pc = bytes_u64(frame, X64_PC);
    *signal = describe_linux_signal(bytes_from(frame, X64_SIGINFO));
    return true;
}

static bool linux_arm64_step(struct process *process, struct registers *registers, bool interrupted,
                             struct signal_frame *signal)
{
    uint64_t sp = registers->value[ARM64_SP];
    uint32_t magic;
    if (!process_read_u32(process, sp + ARM64_FIRST_RECORD, &magic) || magic != ARM64_FLOAT_MAGIC)
        return false;
    uint8_t buffer[ARM64_FRAME_SIZE];
    struct bytes frame = read_into(process, sp, buffer, sizeof buffer);
    if (!frame.data || !may_be_trampoline(process, registers->pc, interrupted))
        return false;
    for (unsigned i = 0; i <= ARM64_SP; i++)
        register_set(registers, i, bytes_u64(frame, ARM64_REGISTERS + i * sizeof sp));
    registers->pc = bytes_u64(frame, ARM64_PC);
    *signal = describe_linux_signal(frame);
    return true;
}

static bool may_be_in_sigtramp(struct process *process, uint64_t pc, bool interrupted)
{
    struct image *image = process_image_at(process, pc);
    if (!image || strcmp(image->name, "libsystem_platform.dylib") != 0)
        return false;
    struct symbol symbol;
    return image_symbol_at(process, image, pc - !interrupted, &symbol) ? !strcmp(symbol.name, "_sigtramp")
                                                                       : !interrupted;
}

static struct signal_frame describe_macos_signal(struct bytes siginfo)
{
    struct signal_frame signal = {.name = macos_signal_name((int)bytes_u32(siginfo, 0))};
    uint32_t code = bytes_u32(siginfo, SIGINFO_CODE);
    signal.has_fault_address = signal_is_fault(signal.name) && code && code < MACOS_CODE_SENT;
    signal.fault_address = signal.has_fault_address ? bytes_u64(siginfo, MACOS_SIGINFO_ADDRESS) : 0;
    return signal;
}

/*
 * Which register holds the ucontext depends on how _sigtramp was compiled, so it is found by its shape: the kernel puts
 * it just above the siginfo, and it points to a machine context nearby.
 */
static bool macos_step(struct process *process, struct registers *registers, bool interrupted,
                       struct signal_frame *signal)
{
    if (!may_be_in_sigtramp(process, registers->pc, interrupted))
        return false;
    uint64_t sp = registers->value[process->arch->sp];
    for (uint64_t distance = MACOS_SIGINFO_SIZE; distance < MACOS_FRAME_REACH; distance += sizeof sp) {
        uint64_t size, context;
        process_read_u64(process, sp + distance + MACOS_CONTEXT_SIZE, &size);
        process_read_u64(process, sp + distance + MACOS_CONTEXT_POINTER, &context);
        if (size < MACOS_SMALLEST_CONTEXT || size > MACOS_FRAME_REACH || context - sp > MACOS_FRAME_REACH)
            continue;
        uint8_t siginfo[SIGINFO_PREFIX], state[(MAX_REGISTERS + 1) * sizeof sp];
        struct signal_frame found =
            describe_macos_signal(read_into(process, sp + distance - MACOS_SIGINFO_SIZE, siginfo, sizeof siginfo));
        if (found.name &&
            macho_read_registers(process->arch, read_into(process, context + MACOS_THREAD_STATE, state, sizeof state),
                                 registers)) {
            registers->pc &= process->dump->code_address_mask;
            *signal = found;
            return true;
        }
    }
    return false;
}

bool signal_frame_step(struct process *process, struct registers *registers, bool interrupted,
                       struct signal_frame *signal)
{
    if (!register_known(registers, process->arch->sp))
        return false;
    if (process->system == SYSTEM_MACOS)
        return macos_step(process, registers, interrupted, signal);
    return (process->arch->id == ARCH_X64 ? linux_x64_step : linux_arm64_step)(process, registers, interrupted, signal);
}
