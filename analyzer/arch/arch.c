#include "arch/arch.h"

#include "base/error.h"

#define BIT(number) (UINT32_C(1) << (number))

static const char *const x64_names[] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp",
                                        "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"};

static const char *const arm64_names[] = {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
                                          "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
                                          "x22", "x23", "x24", "x25", "x26", "x27", "x28", "fp",  "lr",  "sp"};

static const struct arch architectures[] = {
    [ARCH_X64] =
        {
            .id = ARCH_X64,
            .name = "x64",
            .register_count = COUNT_OF(x64_names),
            .register_names = x64_names,
            .sp = X64_RSP,
            .fp = X64_RBP,
            .callee_saved =
                BIT(X64_RBX) | BIT(X64_RBP) | BIT(X64_RSP) | BIT(X64_R12) | BIT(X64_R13) | BIT(X64_R14) | BIT(X64_R15),
        },
    [ARCH_ARM64] =
        {
            .id = ARCH_ARM64,
            .name = "arm64",
            .register_count = COUNT_OF(arm64_names),
            .register_names = arm64_names,
            .sp = ARM64_SP,
            .fp = ARM64_FP,
            .callee_saved = (BIT(ARM64_LR) - BIT(ARM64_X19)) | BIT(ARM64_SP),
        },
};

const struct arch *arch_get(enum arch_id id)
{
    return &architectures[id];
}
