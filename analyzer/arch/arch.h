/* What differs between processors, as one table for each. Registers are numbered as DWARF numbers them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum arch_id {
    ARCH_X64,
    ARCH_ARM64,
};

enum {
    X64_RAX,
    X64_RDX,
    X64_RCX,
    X64_RBX,
    X64_RSI,
    X64_RDI,
    X64_RBP,
    X64_RSP,
    X64_R8,
    X64_R9,
    X64_R10,
    X64_R11,
    X64_R12,
    X64_R13,
    X64_R14,
    X64_R15,
};

enum {
    ARM64_X19 = 19,
    ARM64_FP = 29,
    ARM64_LR,
    ARM64_SP,
};

enum {
    MAX_REGISTERS = 32,
};

struct registers {
    uint64_t pc;
    uint64_t value[MAX_REGISTERS];
    uint32_t known; /* one bit for each value; unwinding loses the registers that a call does not preserve */
};

static inline bool register_known(const struct registers *registers, unsigned number)
{
    return number < MAX_REGISTERS && (registers->known >> number & 1);
}

static inline void register_set(struct registers *registers, unsigned number, uint64_t value)
{
    if (number < MAX_REGISTERS) {
        registers->value[number] = value;
        registers->known |= UINT32_C(1) << number;
    }
}

struct arch {
    enum arch_id id;
    const char *name; /* x64 or arm64 */
    unsigned register_count;
    const char *const *register_names;
    unsigned sp, fp;
    uint32_t callee_saved; /* as bits of `known`, sp included */
};

const struct arch *arch_get(enum arch_id id);
