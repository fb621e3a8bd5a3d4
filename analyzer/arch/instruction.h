/* As much of an instruction as unwinding needs: its size, where control goes, and what it does to the stack. */
#pragma once

#include "arch/arch.h"
#include "base/cursor.h"

enum {
    MAX_INSTRUCTION_SIZE = 15,
};

enum control_flow {
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_JUMP,
    FLOW_BRANCH, /* conditional: to the target, or to the next instruction */
    FLOW_RETURN,
    FLOW_TRAP,
};

enum stack_effect {
    STACK_NONE,
    STACK_SAVE,       /* registers go to sp + offset */
    STACK_RESTORE,    /* registers come from sp + offset */
    STACK_SET_FRAME,  /* fp = sp + offset */
    STACK_FROM_FRAME, /* sp = fp + offset */
    STACK_LEAVE,      /* x64's leave */
    STACK_LOST,       /* sp changes by an unknown amount */
};

/* Distances are in two's complement. */
struct instruction {
    unsigned size;
    enum control_flow flow;
    uint64_t target; /* 0 when it is indirect */
    uint64_t slot;   /* where an x64 call or jump through memory finds its target, if that is fixed */
    enum stack_effect effect;
    uint64_t offset;
    uint64_t sp_change; /* applied after the effect */
    unsigned register_count, registers[2];
};

/* False for what is not an instruction, or is cut short. */
bool decode_x64(struct bytes code, uint64_t address, struct instruction *instruction);
bool decode_arm64(struct bytes code, uint64_t address, struct instruction *instruction);

static inline bool decode_instruction(const struct arch *arch, struct bytes code, uint64_t address,
                                      struct instruction *instruction)
{
    return arch->id == ARCH_X64 ? decode_x64(code, address, instruction) : decode_arm64(code, address, instruction);
}

enum {
    X64_SYSTEM_CALL_SIZE = 2,
};

/* `around` holds the two bytes before pc and the two at pc. The kernel moves pc back onto a call that it restarts. */
static inline bool is_beside_x64_system_call(uint32_t around)
{
    return (uint16_t)around == 0x050f || around >> 16 == 0x050f;
}
