/*
 * The runtime uses Windows' .xdata on every system. Each unwind code stands for one instruction of a prolog or epilog,
 * so a function that is stopped inside one is unwound by leaving out some of the codes.
 */
#include "unwind/managed.h"

enum {
    INSTRUCTION_SIZE = 4,
    MAX_CODE_BYTES = 255 * 4,
    MAX_EPILOGS = 4096,
};

/* The first value of each code's first byte. */
enum opcode {
    ALLOCATE_SMALL = 0x00,
    PUSH_X19_X20 = 0x20,
    SAVE_FP_LR = 0x40,
    PUSH_FP_LR = 0x80,
    ALLOCATE_MEDIUM = 0xc0,
    SAVE_PAIR = 0xc8,
    PUSH_PAIR = 0xcc,
    SAVE_REGISTER = 0xd0,
    PUSH_REGISTER = 0xd4,
    SAVE_WITH_LR = 0xd6,
    SAVE_FLOAT_PAIR = 0xd8,
    PUSH_FLOAT_PAIR = 0xda,
    SAVE_FLOAT = 0xdc,
    PUSH_FLOAT = 0xde,
    ALLOCATE_VECTORS = 0xdf,
    ALLOCATE_LARGE = 0xe0,
    SET_FP = 0xe1,
    ADD_FP = 0xe2,
    NOP = 0xe3,
    END = 0xe4,
    END_OF_FRAGMENT = 0xe5, /* the codes of the prolog that ran in an earlier fragment follow */
    SAVE_NEXT_PAIR = 0xe6,
    SIGN_LR = 0xfc,
};

struct xdata {
    uint32_t length; /* in instructions */
    bool single_epilog;
    uint32_t epilogs; /* their count, or where the codes of the single one start */
    uint64_t epilog_table;
    struct bytes codes;
    uint8_t buffer[MAX_CODE_BYTES];
};

struct unwinding {
    struct clr *clr;
    struct registers *registers;
    unsigned extra_pairs; /* that the next store is followed by */
};

static uint32_t bits(uint32_t word, unsigned first, unsigned count)
{
    return word >> first & ((1U << count) - 1);
}

static bool read_xdata(struct clr *clr, const struct code *code, struct xdata *xdata)
{
    uint32_t header, extension;
    if (!code->unwind_info || !code_read(clr, code, code->unwind_info, &header, sizeof header) || bits(header, 18, 2))
        return false;
    xdata->length = bits(header, 0, 18);
    xdata->single_epilog = bits(header, 21, 1);
    xdata->epilogs = bits(header, 22, 5);
    xdata->epilog_table = code->unwind_info + sizeof header;
    size_t words = bits(header, 27, 5);
    if (!words && !xdata->epilogs) {
        if (!code_read(clr, code, xdata->epilog_table, &extension, sizeof extension))
            return false;
        xdata->epilogs = bits(extension, 0, 16);
        xdata->epilog_table += sizeof extension;
        words = bits(extension, 16, 8);
    }
    xdata->codes = (struct bytes){xdata->buffer, 4 * words};
    uint64_t codes = xdata->epilog_table + (xdata->single_epilog ? 0 : 4 * (uint64_t)xdata->epilogs);
    return words && code_read(clr, code, codes, xdata->buffer, xdata->codes.size);
}

static size_t code_size(uint8_t first)
{
    return first == ALLOCATE_LARGE                                                   ? 4
           : (first >= ALLOCATE_MEDIUM && first < ALLOCATE_LARGE) || first == ADD_FP ? 2
                                                                                     : 1;
}

static bool ends_sequence(struct bytes codes, size_t offset)
{
    return offset >= codes.size || codes.data[offset] == END || codes.data[offset] == END_OF_FRAGMENT;
}

static uint64_t count_instructions(struct bytes codes, size_t offset)
{
    uint64_t count = 0;
    for (; !ends_sequence(codes, offset); offset += code_size(codes.data[offset]))
        count++;
    return count;
}

static size_t skip_instructions(struct bytes codes, size_t offset, uint64_t count)
{
    for (; count && !ends_sequence(codes, offset); count--)
        offset += code_size(codes.data[offset]);
    return offset;
}

/* The first code that is still to be undone when `done` instructions of the function lie behind. */
static size_t first_pending_code(struct clr *clr, const struct code *code, const struct xdata *xdata, uint64_t done,
                                 bool interrupted)
{
    uint64_t prolog = count_instructions(xdata->codes, 0);
    if (done < prolog)
        return skip_instructions(xdata->codes, 0, prolog - done);
    uint32_t count = xdata->single_epilog ? 1 : xdata->epilogs, scope = 0;
    for (uint64_t i = 0; interrupted && i < count && i < MAX_EPILOGS; i++) {
        if (!xdata->single_epilog && !code_read(clr, code, xdata->epilog_table + 4 * i, &scope, sizeof scope))
            break;
        size_t first = xdata->single_epilog ? xdata->epilogs : bits(scope, 22, 10);
        uint64_t length = count_instructions(xdata->codes, first) + 1; /* with its return */
        uint64_t start = xdata->single_epilog ? xdata->length - length : bits(scope, 0, 18);
        if (done - start < length)
            return skip_instructions(xdata->codes, first, done - start);
    }
    return 0;
}

/* Loads `count` neighbouring registers from sp + 8 * slot. Floating-point registers are of no interest. */
static bool load(struct unwinding *state, unsigned first, unsigned count, uint64_t slot)
{
    count += 2 * state->extra_pairs;
    state->extra_pairs = 0;
    for (unsigned i = 0; i < count && first + i <= ARM64_LR; i++) {
        uint64_t value;
        if (!process_read_u64(state->clr->process, state->registers->value[ARM64_SP] + 8 * (slot + i), &value))
            return false;
        register_set(state->registers, first + i, value);
    }
    return true;
}

static bool release(struct unwinding *state, uint64_t slots)
{
    state->registers->value[ARM64_SP] += 8 * slots;
    return true;
}

static bool undo_long_code(struct unwinding *state, uint8_t first, uint32_t word)
{
    if (first < SAVE_PAIR)
        return release(state, 2 * (uint64_t)bits(word, 0, 11));
    if (first < PUSH_PAIR)
        return load(state, ARM64_X19 + bits(word, 6, 4), 2, bits(word, 0, 6));
    if (first < SAVE_REGISTER)
        return load(state, ARM64_X19 + bits(word, 6, 4), 2, 0) && release(state, bits(word, 0, 6) + 1);
    if (first < PUSH_REGISTER)
        return load(state, ARM64_X19 + bits(word, 6, 4), 1, bits(word, 0, 6));
    if (first < SAVE_WITH_LR)
        return load(state, ARM64_X19 + bits(word, 5, 4), 1, 0) && release(state, bits(word, 0, 5) + 1);
    if (first < SAVE_FLOAT_PAIR)
        return load(state, ARM64_X19 + 2 * bits(word, 6, 3), 1, bits(word, 0, 6)) &&
               load(state, ARM64_LR, 1, bits(word, 0, 6) + 1);
    state->extra_pairs = 0;
    if (first >= PUSH_FLOAT_PAIR && first < SAVE_FLOAT)
        return release(state, bits(word, 0, 6) + 1);
    return first == PUSH_FLOAT ? release(state, bits(word, 0, 5) + 1) : first != ALLOCATE_VECTORS;
}

static bool undo(struct unwinding *state, struct bytes code)
{
    struct registers *registers = state->registers;
    uint32_t word = 0;
    for (size_t i = 0; i < code.size; i++)
        word = word << 8 | code.data[i];
    uint8_t first = code.data[0];
    if (first < PUSH_X19_X20)
        return release(state, 2 * (uint64_t)word);
    if (first < SAVE_FP_LR)
        return load(state, ARM64_X19, 2, 0) && release(state, bits(word, 0, 5));
    if (first < PUSH_FP_LR)
        return load(state, ARM64_FP, 2, bits(word, 0, 6));
    if (first < ALLOCATE_MEDIUM)
        return load(state, ARM64_FP, 2, 0) && release(state, bits(word, 0, 6) + 1);
    if (first < ALLOCATE_LARGE)
        return undo_long_code(state, first, word);
    if (first == ALLOCATE_LARGE)
        return release(state, 2 * (uint64_t)bits(word, 0, 24));
    if (first == SET_FP || first == ADD_FP) {
        registers->value[ARM64_SP] = registers->value[ARM64_FP] - (first == ADD_FP ? 8 * bits(word, 0, 8) : 0);
        return register_known(registers, ARM64_FP);
    }
    state->extra_pairs += first == SAVE_NEXT_PAIR;
    return first == NOP || first == END_OF_FRAGMENT || first == SAVE_NEXT_PAIR || first == SIGN_LR;
}

bool managed_step_arm64(struct clr *clr, const struct code *code, struct registers *registers, bool interrupted)
{
    struct xdata xdata;
    if (!read_xdata(clr, code, &xdata))
        return false;
    struct unwinding state = {.clr = clr, .registers = registers};
    /* A call has overwritten the link register. */
    if (!interrupted)
        registers->known &= ~(UINT32_C(1) << ARM64_LR);
    uint64_t done = (registers->pc - code->start) / INSTRUCTION_SIZE;
    for (size_t offset = first_pending_code(clr, code, &xdata, done, interrupted);
         offset < xdata.codes.size && xdata.codes.data[offset] != END;) {
        struct bytes next = bytes_slice(xdata.codes, offset, code_size(xdata.codes.data[offset]));
        if (!next.data || !undo(&state, next))
            return false;
        offset += next.size;
    }
    bool returns = register_known(registers, ARM64_LR);
    registers->pc = registers->value[ARM64_LR];
    registers->known &= clr->process->arch->callee_saved;
    return returns;
}
