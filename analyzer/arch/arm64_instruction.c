#include "arch/instruction.h"

enum {
    INDEX_AFTER = 1,
    INDEX_BEFORE = 3,
};

static uint32_t field(uint32_t word, unsigned first, unsigned count)
{
    return word >> first & ((UINT32_C(1) << count) - 1);
}

static uint64_t signed_field(uint32_t word, unsigned first, unsigned count)
{
    return sign_extend(field(word, first, count), count);
}

static void set_flow(struct instruction *instruction, enum control_flow flow, uint64_t target)
{
    instruction->flow = flow;
    instruction->target = target;
}

/* The masks for br, blr and ret also match their forms with pointer authentication. */
static void find_flow(uint32_t word, uint64_t address, struct instruction *instruction)
{
    if ((word & 0x7c000000) == 0x14000000) /* b, bl */
        set_flow(instruction, word >> 31 ? FLOW_CALL : FLOW_JUMP, address + signed_field(word, 0, 26) * 4);
    else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) /* b.cond, cbz, cbnz */
        set_flow(instruction, FLOW_BRANCH, address + signed_field(word, 5, 19) * 4);
    else if ((word & 0x7e000000) == 0x36000000) /* tbz, tbnz */
        set_flow(instruction, FLOW_BRANCH, address + signed_field(word, 5, 14) * 4);
    else if ((word & 0xfedff000) == 0xd61f0000) /* br, blr */
        instruction->flow = field(word, 21, 1) ? FLOW_CALL : FLOW_JUMP;
    else if ((word & 0xfffff000) == 0xd65f0000)
        instruction->flow = FLOW_RETURN;
    else if ((word & 0xffe0001f) == 0xd4200000 || word >> 16 == 0) /* brk, udf */
        instruction->flow = FLOW_TRAP;
}

static void add_immediate(uint32_t word, struct instruction *instruction)
{
    uint64_t amount = (uint64_t)field(word, 10, 12) << (field(word, 22, 1) * 12);
    unsigned target = field(word, 0, 5), source = field(word, 5, 5);
    instruction->offset = field(word, 30, 1) ? -amount : amount;
    if (target == ARM64_SP && source == ARM64_SP)
        instruction->sp_change = instruction->offset;
    else if (target == ARM64_SP)
        instruction->effect = source == ARM64_FP ? STACK_FROM_FRAME : STACK_LOST;
    else if (target == ARM64_FP && source == ARM64_SP)
        instruction->effect = STACK_SET_FRAME;
}

/* A load or store at sp. A `count` of 0 is for registers that unwinding does not follow. */
static void transfer(uint32_t word, unsigned count, unsigned indexing, uint64_t distance,
                     struct instruction *instruction)
{
    instruction->effect = field(word, 22, 1) ? STACK_RESTORE : STACK_SAVE;
    instruction->offset = indexing == INDEX_AFTER ? 0 : distance;
    instruction->sp_change = indexing == INDEX_AFTER || indexing == INDEX_BEFORE ? distance : 0;
    instruction->register_count = count;
    instruction->registers[0] = field(word, 0, 5);
    instruction->registers[1] = field(word, 10, 5);
}

static void find_stack_effect(uint32_t word, struct instruction *instruction)
{
    bool at_sp = field(word, 5, 5) == ARM64_SP, vector = field(word, 26, 1);
    unsigned width = word >> 30;
    if ((word & 0xbf800000) == 0x91000000)
        add_immediate(word, instruction);
    else if ((word & 0xbfe0001f) == 0x8b20001f || (word & 0xff80001f) == 0x9200001f) /* add, sub or and, into sp */
        instruction->effect = STACK_LOST;
    else if (at_sp && (word & 0x3a000000) == 0x28000000) /* ldp, stp */
        transfer(word, !vector && width == 2 ? 2 : 0, field(word, 23, 2),
                 signed_field(word, 15, 7) << (2 + (vector ? width : width / 2)), instruction);
    else if (at_sp && (word & 0x3b200000) == 0x38000000) /* ldr, str with a signed offset */
        transfer(word, !vector && width == 3 && !field(word, 23, 1), field(word, 10, 2), signed_field(word, 12, 9),
                 instruction);
    else if (at_sp && (word & 0xff800000) == 0xf9000000) /* ldr, str with a scaled offset */
        transfer(word, 1, 0, (uint64_t)field(word, 10, 12) * 8, instruction);
}

bool decode_arm64(struct bytes code, uint64_t address, struct instruction *instruction)
{
    *instruction = (struct instruction){.size = 4};
    find_flow(bytes_u32(code, 0), address, instruction);
    find_stack_effect(bytes_u32(code, 0), instruction);
    return code.size >= 4 && address % 4 == 0;
}
