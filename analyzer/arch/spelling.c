#include "arch/spelling.h"

#include <capstone/capstone.h>
#include <stdio.h>

#include "arch/instruction.h"
#include "base/arena.h"
#include "base/late_library.h"

#define CAPSTONE_FUNCTIONS(FUNCTION)                                                                                   \
    FUNCTION(cs_open) FUNCTION(cs_close) FUNCTION(cs_option) FUNCTION(cs_disasm) FUNCTION(cs_free) FUNCTION(cs_reg_name)
#define NUMBER_STRING(number) LATE_STRING(number)

struct capstone {
    CAPSTONE_FUNCTIONS(LATE_POINTER)
};

struct speller {
    struct capstone capstone;
    const struct arch *arch;
    csh handle;
};

struct speller *speller_open(const struct arch *arch, struct error *error)
{
    /* Only the release that the header describes: the layout of an instruction differs between them. */
    static const char *const files[] = {"libcapstone.so." NUMBER_STRING(CS_API_MAJOR), NULL};
    static const char *const names[] = {CAPSTONE_FUNCTIONS(LATE_NAME) NULL};
    struct speller speller = {.arch = arch};
    bool x64 = arch->id == ARCH_X64;
    if (!late_library_load(files, names, &speller.capstone, error))
        return NULL;
    if (speller.capstone.cs_open(x64 ? CS_ARCH_X86 : CS_ARCH_ARM64, x64 ? CS_MODE_64 : CS_MODE_ARM, &speller.handle)) {
        fail(error, "capstone was built without this processor");
        return NULL;
    }
    speller.capstone.cs_option(speller.handle, CS_OPT_DETAIL, CS_OPT_ON);
    return memcpy(allocate(1, sizeof speller), &speller, sizeof speller);
}

void speller_close(struct speller *speller)
{
    if (speller)
        speller->capstone.cs_close(&speller->handle);
    free(speller);
}

static uint32_t register_bit(const struct speller *speller, unsigned capstone_number)
{
    const char *name = speller->capstone.cs_reg_name(speller->handle, capstone_number);
    for (unsigned number = 0; name && number < speller->arch->register_count; number++)
        if (strcmp(name, speller->arch->register_names[number]) == 0)
            return UINT32_C(1) << number;
    return 0;
}

static uint32_t address_registers(const struct speller *speller, const cs_detail *detail, bool jumps)
{
    uint32_t bits = 0;
    for (unsigned i = 0; speller->arch->id == ARCH_X64 && i < detail->x86.op_count; i++) {
        const cs_x86_op *operand = &detail->x86.operands[i];
        if (operand->type == X86_OP_MEM)
            bits |= register_bit(speller, operand->mem.base) | register_bit(speller, operand->mem.index);
        else if (operand->type == X86_OP_REG && jumps)
            bits |= register_bit(speller, operand->reg);
    }
    for (unsigned i = 0; speller->arch->id == ARCH_ARM64 && i < detail->arm64.op_count; i++) {
        const cs_arm64_op *operand = &detail->arm64.operands[i];
        if (operand->type == ARM64_OP_MEM)
            bits |= register_bit(speller, operand->mem.base) | register_bit(speller, operand->mem.index);
        else if (operand->type == ARM64_OP_REG && jumps)
            bits |= register_bit(speller, operand->reg);
    }
    return bits;
}

bool spell_instruction(struct speller *speller, struct bytes code, uint64_t address,
                       struct spelled_instruction *spelled)
{
    cs_insn *found = NULL;
    if (!code.size || !speller->capstone.cs_disasm(speller->handle, code.data, code.size, address, 1, &found))
        return false;
    struct instruction decoded;
    bool jumps = decode_instruction(speller->arch, code, address, &decoded) &&
                 (decoded.flow == FLOW_CALL || decoded.flow == FLOW_JUMP);
    spelled->size = found->size;
    snprintf(spelled->mnemonic, sizeof spelled->mnemonic, "%s", found->mnemonic);
    snprintf(spelled->operands, sizeof spelled->operands, "%s", found->op_str);
    spelled->address_registers = address_registers(speller, found->detail, jumps);
    speller->capstone.cs_free(found, 1);
    return true;
}
