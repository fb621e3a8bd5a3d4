/* The runtime uses Windows' UNWIND_INFO on every system. It describes prologs; epilogs must be read from the code. */
#include "unwind/managed.h"

enum {
    HEADER_SIZE = 4,
    MAX_CODES = 255,
    MAX_EPILOG_SIZE = 48,
};

enum operation {
    PUSH_REGISTER = 0,
    ALLOCATE_LARGE = 1,
    ALLOCATE_SMALL = 2,
    SET_FRAME_REGISTER = 3,
    SAVE_REGISTER = 4,
    SAVE_REGISTER_FAR = 5,
    SAVE_VECTOR = 8,
    SAVE_VECTOR_FAR = 9,
    SET_FRAME_REGISTER_LARGE = 11,
};

static bool restore(struct clr *clr, struct registers *registers, unsigned number, uint64_t address)
{
    uint64_t value;
    bool read = process_read_u64(clr->process, address, &value);
    register_set(registers, number, value);
    return read;
}

static bool pop(struct clr *clr, struct registers *registers, unsigned number)
{
    registers->value[X64_RSP] += 8;
    return restore(clr, registers, number, registers->value[X64_RSP] - 8);
}

static bool return_to_caller(struct clr *clr, struct registers *registers)
{
    registers->known &= clr->process->arch->callee_saved;
    registers->value[X64_RSP] += 8;
    return process_read_u64(clr->process, registers->value[X64_RSP] - 8, &registers->pc);
}

static bool take(struct cursor *cursor, const char *bytes)
{
    size_t size = strlen(bytes);
    bool matches = bytes_start_with(bytes_from(cursor->bytes, cursor->offset), bytes, size);
    cursor_skip(cursor, matches ? size : 0);
    return matches;
}

/* A return, or a tail call: the JIT marks an indirect one with REX.W. */
static bool leaves_function(struct cursor *cursor, const struct code *code, uint64_t pc)
{
    if (take(cursor, "\xc3") || take(cursor, "\xff\x25"))
        return true;
    if (take(cursor, "\xe9")) {
        uint64_t target = sign_extend(cursor_u32(cursor), 32);
        target += pc + cursor->offset;
        return target < code->start || target >= code->end;
    }
    return (cursor_u8(cursor) & 0xf8) == 0x48 && cursor_u8(cursor) == 0xff && (cursor_u8(cursor) & 0x38) == 0x20;
}

/* Runs the rest of an epilog on `registers`. False when pc is not in one. */
static bool finish_epilog(struct clr *clr, const struct code *code, struct registers *registers)
{
    uint8_t bytes[MAX_EPILOG_SIZE];
    size_t size = code->end - registers->pc < sizeof bytes ? code->end - registers->pc : sizeof bytes;
    if (!code_read(clr, code, registers->pc, bytes, size))
        return false;
    struct cursor cursor = cursor_at((struct bytes){bytes, size}, 0);
    uint64_t *rsp = &registers->value[X64_RSP];
    if (take(&cursor, "\x48\x83\xc4"))
        *rsp += sign_extend(cursor_u8(&cursor), 8);
    else if (take(&cursor, "\x48\x81\xc4"))
        *rsp += sign_extend(cursor_u32(&cursor), 32);
    else if (take(&cursor, "\x48\x8d\x65"))
        *rsp = registers->value[X64_RBP] + sign_extend(cursor_u8(&cursor), 8);
    else if (take(&cursor, "\x48\x8d\xa5"))
        *rsp = registers->value[X64_RBP] + sign_extend(cursor_u32(&cursor), 32);
    for (;;) {
        unsigned prefix = bytes_u8(cursor.bytes, cursor.offset) == 0x41;
        uint8_t opcode = bytes_u8(cursor.bytes, cursor.offset + prefix);
        if (cursor.failed || (opcode & 0xf8) != 0x58)
            break;
        cursor_skip(&cursor, prefix + 1);
        if (!pop(clr, registers, x64_register(8 * prefix + opcode % 8)))
            return false;
    }
    return leaves_function(&cursor, code, registers->pc) && !cursor.failed;
}

struct unwind_code {
    enum operation operation;
    unsigned info;
    uint8_t prolog_offset; /* of the end of its instruction */
    uint64_t operand;
};

static struct unwind_code next_code(struct cursor *codes)
{
    struct unwind_code code = {.prolog_offset = cursor_u8(codes)};
    uint8_t packed = cursor_u8(codes);
    code.operation = packed % 16;
    code.info = packed / 16;
    if (code.operation == SAVE_REGISTER || code.operation == SAVE_VECTOR ||
        (code.operation == ALLOCATE_LARGE && !code.info))
        code.operand = 8 * (uint64_t)cursor_u16(codes);
    else if (code.operation == SAVE_REGISTER_FAR || code.operation == SAVE_VECTOR_FAR ||
             code.operation == ALLOCATE_LARGE || code.operation == SET_FRAME_REGISTER_LARGE)
        code.operand = cursor_u32(codes);
    return code;
}

static bool undo(struct clr *clr, struct unwind_code code, uint8_t frame, struct registers *registers)
{
    uint64_t *rsp = &registers->value[X64_RSP];
    switch (code.operation) {
    case PUSH_REGISTER:
        return pop(clr, registers, x64_register(code.info));
    case ALLOCATE_LARGE:
        *rsp += code.operand;
        return true;
    case ALLOCATE_SMALL:
        *rsp += 8 * (uint64_t)(code.info + 1);
        return true;
    case SET_FRAME_REGISTER:
    case SET_FRAME_REGISTER_LARGE:
        *rsp = registers->value[x64_register(frame % 16)] -
               16 * (code.operation == SET_FRAME_REGISTER ? frame / 16U : code.operand);
        return register_known(registers, x64_register(frame % 16));
    case SAVE_REGISTER:
    case SAVE_REGISTER_FAR:
        return restore(clr, registers, x64_register(code.info), *rsp + code.operand);
    case SAVE_VECTOR:
    case SAVE_VECTOR_FAR:
        return true;
    }
    return false;
}

bool managed_step_x64(struct clr *clr, const struct code *code, struct registers *registers, bool interrupted)
{
    uint8_t header[HEADER_SIZE], bytes[2 * MAX_CODES];
    if (!code->unwind_info || !code_read(clr, code, code->unwind_info, header, sizeof header) || header[0] % 8 != 1)
        return false;
    uint8_t prolog_size = header[1], frame = header[3];
    size_t size = 2 * (size_t)header[2];
    if (size && !code_read(clr, code, code->unwind_info + sizeof header, bytes, size))
        return false;
    uint64_t offset = registers->pc - code->start;
    if (interrupted && offset >= prolog_size) {
        struct registers after_epilog = *registers;
        if (finish_epilog(clr, code, &after_epilog)) {
            *registers = after_epilog;
            return return_to_caller(clr, registers);
        }
    }
    for (struct cursor codes = cursor_at((struct bytes){bytes, size}, 0); cursor_left(&codes);) {
        struct unwind_code next = next_code(&codes);
        if (codes.failed || (next.prolog_offset <= offset && !undo(clr, next, frame, registers)))
            return false;
    }
    return return_to_caller(clr, registers);
}
