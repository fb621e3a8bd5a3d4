/*
 * What differs between processors, as one table for each. Registers are numbered as DWARF numbers them.
 *
 * A new processor needs a table in arch.c, an instruction decoder, a reader of its registers in each container of
 * dump/, a step through managed frames and one through signal frames in unwind/, and layouts.
 */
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

/* How Linux numbers the system calls that say what a thread waits for, and where their arguments are. */
struct linux_calls {
    int64_t futex, wait4, restart_syscall;
    uint8_t arguments[4];
    bool always_recorded; /* a core names the call of each thread that is in one, so a thread without is running */
};

struct arch {
    enum arch_id id;
    const char *name; /* x64 or arm64 */
    unsigned register_count;
    const char *const *register_names;
    const char *pc_name;
    unsigned sp, fp;
    unsigned encoded_fp; /* see arch_register() */
    unsigned shortest_instruction;
    const uint8_t *call_sizes; /* in the order to try them before a return address; ends in 0 */
    uint16_t elf_machine;
    struct linux_calls linux_calls;
    uint32_t callee_saved; /* as bits of `known`, sp included */
    /* The registers that the runtime's stubs push, from the lowest address up; none on arm64. */
    unsigned pushed_count;
    uint8_t pushed[8];
};

const struct arch *arch_get(enum arch_id id);
/* The same processor as ARCH_X64, with Windows' calling convention. */
const struct arch *arch_get_windows_x64(void);

/* Instructions, unwind codes, the JIT and CONTEXT number x64's first eight registers differently from DWARF. */
unsigned x64_register(unsigned encoded);
unsigned arch_register(const struct arch *arch, unsigned encoded);
