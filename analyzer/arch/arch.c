#include "arch/arch.h"

#include <elf.h>

#include "base/error.h"

#define BIT(number) (UINT32_C(1) << (number))

static const char *const x64_names[] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp",
                                        "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"};

static const char *const arm64_names[] = {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
                                          "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
                                          "x22", "x23", "x24", "x25", "x26", "x27", "x28", "fp",  "lr",  "sp"};

/* A direct call comes first, since its last bytes can look like a shorter call. */
static const uint8_t x64_call_sizes[] = {5, 6, 2, 3, 4, 7, 8, 0};
static const uint8_t arm64_call_sizes[] = {4, 0};

#define X64_PROCESSOR                                                                                                  \
    .id = ARCH_X64, .name = "x64", .register_count = COUNT_OF(x64_names), .register_names = x64_names,                 \
    .pc_name = "rip", .sp = X64_RSP, .fp = X64_RBP, .encoded_fp = 5, .shortest_instruction = 1,                        \
    .call_sizes = x64_call_sizes, .elf_machine = EM_X86_64
#define X64_ALWAYS_SAVED                                                                                               \
    (BIT(X64_RBX) | BIT(X64_RBP) | BIT(X64_RSP) | BIT(X64_R12) | BIT(X64_R13) | BIT(X64_R14) | BIT(X64_R15))

static const struct arch windows_x64 = {
    X64_PROCESSOR,
    .callee_saved = X64_ALWAYS_SAVED | BIT(X64_RDI) | BIT(X64_RSI),
    .pushed_count = 8,
    .pushed = {X64_RDI, X64_RSI, X64_RBX, X64_RBP, X64_R12, X64_R13, X64_R14, X64_R15},
};

static const struct arch architectures[] = {
    [ARCH_X64] =
        {
            X64_PROCESSOR,
            .linux_calls = {.futex = 202,
                            .wait4 = 61,
                            .restart_syscall = 219,
                            .arguments = {X64_RDI, X64_RSI, X64_RDX, X64_R10},
                            .always_recorded = true},
            .callee_saved = X64_ALWAYS_SAVED,
            .pushed_count = 6,
            .pushed = {X64_R12, X64_R13, X64_R14, X64_R15, X64_RBX, X64_RBP},
        },
    [ARCH_ARM64] =
        {
            .id = ARCH_ARM64,
            .name = "arm64",
            .register_count = COUNT_OF(arm64_names),
            .register_names = arm64_names,
            .pc_name = "pc",
            .sp = ARM64_SP,
            .fp = ARM64_FP,
            .encoded_fp = ARM64_FP,
            .shortest_instruction = 4,
            .call_sizes = arm64_call_sizes,
            .elf_machine = EM_AARCH64,
            .linux_calls = {.futex = 98, .wait4 = 260, .restart_syscall = 128, .arguments = {0, 1, 2, 3}},
            .callee_saved = (BIT(ARM64_LR) - BIT(ARM64_X19)) | BIT(ARM64_SP),
        },
};

const struct arch *arch_get(enum arch_id id)
{
    return &architectures[id];
}

const struct arch *arch_get_windows_x64(void)
{
    return &windows_x64;
}

unsigned x64_register(unsigned encoded)
{
    static const uint8_t numbers[] = {X64_RAX, X64_RCX, X64_RDX, X64_RBX, X64_RSP, X64_RBP, X64_RSI, X64_RDI};
    return encoded < COUNT_OF(numbers) ? numbers[encoded] : encoded;
}

unsigned arch_register(const struct arch *arch, unsigned encoded)
{
    return arch->id == ARCH_X64 ? x64_register(encoded) : encoded;
}
