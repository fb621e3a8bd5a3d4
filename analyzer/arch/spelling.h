/* Instructions as text. Capstone spells them, and is loaded on first use. */
#pragma once

#include "arch/arch.h"
#include "base/cursor.h"
#include "base/error.h"

struct spelled_instruction {
    unsigned size;
    char mnemonic[32], operands[160];
    uint32_t address_registers; /* a bit for each register that forms an address in memory, or a jump's target */
};

struct speller *speller_open(const struct arch *arch, struct error *error);
void speller_close(struct speller *speller);
/* False for what capstone does not know. */
bool spell_instruction(struct speller *speller, struct bytes code, uint64_t address,
                       struct spelled_instruction *spelled);
