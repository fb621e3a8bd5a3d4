/*
 * Windows' UNWIND_INFO, which native PE images have, and which the runtime uses for managed code on every system.
 * It describes prologs; epilogs must be read from the code.
 */
#include "base/budgets.h"
#include "image/unwind_tables.h"
#include "unwind/managed.h"
#include "unwind/native.h"

enum {
    HEADER_SIZE = 4,
    MAX_CODES = 255,
    MAX_EPILOG_SIZE = 48,
    MACHINE_FRAME_SP = 24,
};

enum operation {
    PUSH_REGISTER = 0,
    ALLOCATE_LARGE = 1,
    ALLOCATE_SMALL = 2,
    SET_FRAME_REGISTER = 3,
    SAVE_REGISTER = 4,
    SAVE_REGISTER_FAR = 5,
    EPILOG_PLACE = 6,
    SAVE_VECTOR = 8,
    SAVE_VECTOR_FAR = 9,
    PUSH_MACHINE_FRAME = 10,
    SET_FRAME_REGISTER_LARGE = 11,
};

/* One step out of a function, which is either managed code or lies in a native image. */
struct step {
    struct process *process;
    struct clr *clr;
    const struct code *code;
    struct image *image;
    struct pe_function function;
    struct registers *registers;
    bool left_machine_frame; /* which gave the caller's pc and sp */
};

struct unwind_info {
    uint8_t prolog_size, frame;
    size_t size;
    uint8_t codes[2 * MAX_CODES];
};

static bool read_bytes(const struct step *step, uint64_t address, void *buffer, size_t size)
{
    return step->code ? code_read(step->clr, step->code, address, buffer, size)
                      : memory_readable(process_read(step->process, address, buffer, size));
}

static bool restore(struct step *step, unsigned number, uint64_t address)
{
    uint64_t value;
    bool read = process_read_u64(step->process, address, &value);
    register_set(step->registers, number, value);
    return read;
}

static bool pop(struct step *step, unsigned number)
{
    step->registers->value[X64_RSP] += 8;
    return restore(step, number, step->registers->value[X64_RSP] - 8);
}

static bool return_to_caller(struct step *step)
{
    struct registers *registers = step->registers;
    if (step->left_machine_frame)
        return true;
    registers->known &= step->process->arch->callee_saved;
    registers->value[X64_RSP] += 8;
    return process_read_u64(step->process, registers->value[X64_RSP] - 8, &registers->pc);
}

static bool take(struct cursor *cursor, const char *bytes)
{
    size_t size = strlen(bytes);
    bool matches = bytes_start_with(bytes_from(cursor->bytes, cursor->offset), bytes, size);
    cursor_skip(cursor, matches ? size : 0);
    return matches;
}

/* A native compiler splits a function into pieces, and a jump between those is no tail call. */
static bool is_in_other_function(const struct step *step, uint64_t target)
{
    struct pe_function other;
    if (target >= step->function.start && target < step->function.end)
        return false;
    return !step->image || pe_function_at(step->process, step->image, target, &other) != PE_FUNCTION_FOUND ||
           pe_function_entry_point(step->process, step->image->start, other) == target;
}

/* A return, or a tail call: compilers mark an indirect one with REX.W. */
static bool leaves_function(const struct step *step, struct cursor *cursor)
{
    if (take(cursor, "\xc3") || take(cursor, "\xf3\xc3") || take(cursor, "\xc2") || take(cursor, "\xff\x25"))
        return true;
    bool is_near = take(cursor, "\xe9");
    if (is_near || (step->image && take(cursor, "\xeb"))) {
        uint64_t distance = is_near ? sign_extend(cursor_u32(cursor), 32) : sign_extend(cursor_u8(cursor), 8);
        return is_in_other_function(step, step->registers->pc + cursor->offset + distance);
    }
    return (cursor_u8(cursor) & 0xf8) == 0x48 && cursor_u8(cursor) == 0xff && (cursor_u8(cursor) & 0x38) == 0x20;
}

/* Runs the rest of an epilog on the registers. False when pc is not in one. */
static bool run_epilog(struct step *step)
{
    struct registers *registers = step->registers;
    uint8_t bytes[MAX_EPILOG_SIZE];
    size_t size = step->function.end - registers->pc < sizeof bytes ? step->function.end - registers->pc : sizeof bytes;
    if (!read_bytes(step, registers->pc, bytes, size))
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
        if (!pop(step, x64_register(8 * prefix + opcode % 8)))
            return false;
    }
    return leaves_function(step, &cursor) && !cursor.failed;
}

static bool finish_epilog(struct step *step)
{
    const struct registers before = *step->registers;
    if (run_epilog(step))
        return true;
    *step->registers = before;
    return false;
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

static uint64_t sp_by_frame_register(const struct step *step, uint8_t frame, struct unwind_code code)
{
    return step->registers->value[x64_register(frame % 16)] -
           16 * (code.operation == SET_FRAME_REGISTER_LARGE ? code.operand : frame / 16U);
}

/* `locals` is where sp was at the end of the prolog. */
static bool undo(struct step *step, struct unwind_code code, uint8_t frame, uint64_t locals)
{
    uint64_t *rsp = &step->registers->value[X64_RSP];
    switch (code.operation) {
    case PUSH_REGISTER:
        return pop(step, x64_register(code.info));
    case ALLOCATE_LARGE:
        *rsp += code.operand;
        return true;
    case ALLOCATE_SMALL:
        *rsp += 8 * (uint64_t)(code.info + 1);
        return true;
    case SET_FRAME_REGISTER:
    case SET_FRAME_REGISTER_LARGE:
        *rsp = sp_by_frame_register(step, frame, code);
        return register_known(step->registers, x64_register(frame % 16));
    case SAVE_REGISTER:
    case SAVE_REGISTER_FAR:
        return restore(step, x64_register(code.info), (step->image ? locals : *rsp) + code.operand);
    case PUSH_MACHINE_FRAME:
        *rsp += code.info ? 8 : 0; /* an error code */
        step->left_machine_frame = true;
        return process_read_u64(step->process, *rsp, &step->registers->pc) &&
               process_read_u64(step->process, *rsp + MACHINE_FRAME_SP, rsp);
    case EPILOG_PLACE:
    case SAVE_VECTOR:
    case SAVE_VECTOR_FAR:
        return true;
    }
    return false;
}

static bool read_unwind_info(const struct step *step, struct unwind_info *info)
{
    uint64_t address = step->function.unwind_info;
    uint8_t header[HEADER_SIZE] = {1};
    /* An entry that only leads to another has no codes. */
    bool has_header = !step->image || address % 2 == 0;
    if (!address || (has_header && !read_bytes(step, address, header, sizeof header)))
        return false;
    info->prolog_size = header[1];
    info->size = 2 * (size_t)header[2];
    info->frame = header[3];
    unsigned version = header[0] % 8;
    return (version == 1 || version == 2) &&
           (!info->size || read_bytes(step, address + sizeof header, info->codes, info->size));
}

/* Undoes the part of the prolog that lies within `offset` bytes of the function's start. */
static bool undo_prolog(struct step *step, const struct unwind_info *info, uint64_t offset)
{
    const struct cursor first = cursor_at((struct bytes){info->codes, info->size}, 0);
    bool frame_is_set = info->frame && step->image;
    for (struct cursor codes = first; frame_is_set && cursor_left(&codes) && !codes.failed;) {
        struct unwind_code next = next_code(&codes);
        frame_is_set = next.operation != SET_FRAME_REGISTER || next.prolog_offset <= offset;
    }
    uint64_t locals = frame_is_set ? sp_by_frame_register(step, info->frame, (struct unwind_code){0})
                                   : step->registers->value[X64_RSP];
    for (struct cursor codes = first; cursor_left(&codes);) {
        struct unwind_code next = next_code(&codes);
        if (codes.failed || (next.prolog_offset <= offset && !undo(step, next, info->frame, locals)))
            return false;
    }
    return true;
}

static bool step_out(struct step *step, bool interrupted)
{
    struct unwind_info info;
    uint64_t offset = step->registers->pc - step->function.start;
    if (!read_unwind_info(step, &info))
        return false;
    if (interrupted && offset >= info.prolog_size && finish_epilog(step))
        return return_to_caller(step);
    if (!undo_prolog(step, &info, offset))
        return false;
    /* A later piece of a function runs on top of the whole prolog of the piece that it is chained to. */
    for (unsigned links = 0; step->image && pe_function_parent(step->process, step->image->start, &step->function);)
        if (++links > MAX_UNWIND_CHAIN || !read_unwind_info(step, &info) || !undo_prolog(step, &info, UINT64_MAX))
            return false;
    return return_to_caller(step);
}

bool managed_step_x64(struct clr *clr, const struct code *code, struct registers *registers, bool interrupted)
{
    struct step step = {clr->process, clr, code, NULL, {code->start, code->end, code->unwind_info}, registers, false};
    return step_out(&step, interrupted);
}

enum native_step pe_step(struct process *process, struct registers *registers, bool interrupted)
{
    struct registers caller = *registers;
    uint64_t pc = registers->pc - !interrupted;
    struct step step = {.process = process, .image = process_image_at(process, pc), .registers = &caller};
    enum pe_function_search search =
        step.image ? pe_function_at(process, step.image, pc, &step.function) : PE_FUNCTION_UNKNOWN;
    if (search == PE_FUNCTION_UNKNOWN || (search == PE_FUNCTION_LEAF && !interrupted))
        return NATIVE_STEP_NO_TABLES;
    if (!(search == PE_FUNCTION_LEAF ? return_to_caller(&step) : step_out(&step, interrupted)))
        return NATIVE_STEP_FAILED;
    if (!caller.pc)
        return NATIVE_STEP_OUTERMOST;
    *registers = caller;
    return step.left_machine_frame ? NATIVE_STEP_RESUMED : NATIVE_STEP_TABLES;
}
