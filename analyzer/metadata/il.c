#include "metadata/il.h"

enum {
    TINY_HEADER = 2,
    FAT_HEADER = 3,
    HAS_SECTIONS = 8,
    SECTION_OF_CLAUSES = 1,
    SECTION_IS_FAT = 0x40,
    SECTION_IS_NOT_LAST = 0x80,
    TWO_BYTE_PREFIX = 0xfe,
};

struct opcode {
    const char *name;
    enum il_operand operand;
};

// clang-format off
static const struct opcode OPCODES[] = {
    {"nop", IL_NONE}, {"break", IL_NONE}, {"ldarg.0", IL_NONE}, {"ldarg.1", IL_NONE}, {"ldarg.2", IL_NONE},
    {"ldarg.3", IL_NONE}, {"ldloc.0", IL_NONE}, {"ldloc.1", IL_NONE}, {"ldloc.2", IL_NONE}, {"ldloc.3", IL_NONE},
    {"stloc.0", IL_NONE}, {"stloc.1", IL_NONE}, {"stloc.2", IL_NONE}, {"stloc.3", IL_NONE}, {"ldarg.s", IL_UINT8},
    {"ldarga.s", IL_UINT8}, {"starg.s", IL_UINT8}, {"ldloc.s", IL_UINT8}, {"ldloca.s", IL_UINT8}, {"stloc.s", IL_UINT8},
    {"ldnull", IL_NONE}, {"ldc.i4.m1", IL_NONE}, {"ldc.i4.0", IL_NONE}, {"ldc.i4.1", IL_NONE}, {"ldc.i4.2", IL_NONE},
    {"ldc.i4.3", IL_NONE}, {"ldc.i4.4", IL_NONE}, {"ldc.i4.5", IL_NONE}, {"ldc.i4.6", IL_NONE}, {"ldc.i4.7", IL_NONE},
    {"ldc.i4.8", IL_NONE}, {"ldc.i4.s", IL_INT8}, {"ldc.i4", IL_INT32}, {"ldc.i8", IL_INT64}, {"ldc.r4", IL_FLOAT32},
    {"ldc.r8", IL_FLOAT64}, [0x25] = {"dup", IL_NONE}, {"pop", IL_NONE}, {"jmp", IL_TOKEN}, {"call", IL_TOKEN},
    {"calli", IL_TOKEN}, {"ret", IL_NONE}, {"br.s", IL_SHORT_BRANCH}, {"brfalse.s", IL_SHORT_BRANCH},
    {"brtrue.s", IL_SHORT_BRANCH}, {"beq.s", IL_SHORT_BRANCH}, {"bge.s", IL_SHORT_BRANCH}, {"bgt.s", IL_SHORT_BRANCH},
    {"ble.s", IL_SHORT_BRANCH}, {"blt.s", IL_SHORT_BRANCH}, {"bne.un.s", IL_SHORT_BRANCH},
    {"bge.un.s", IL_SHORT_BRANCH}, {"bgt.un.s", IL_SHORT_BRANCH}, {"ble.un.s", IL_SHORT_BRANCH},
    {"blt.un.s", IL_SHORT_BRANCH}, {"br", IL_BRANCH}, {"brfalse", IL_BRANCH}, {"brtrue", IL_BRANCH}, {"beq", IL_BRANCH},
    {"bge", IL_BRANCH}, {"bgt", IL_BRANCH}, {"ble", IL_BRANCH}, {"blt", IL_BRANCH}, {"bne.un", IL_BRANCH},
    {"bge.un", IL_BRANCH}, {"bgt.un", IL_BRANCH}, {"ble.un", IL_BRANCH}, {"blt.un", IL_BRANCH}, {"switch", IL_SWITCH},
    {"ldind.i1", IL_NONE}, {"ldind.u1", IL_NONE}, {"ldind.i2", IL_NONE}, {"ldind.u2", IL_NONE}, {"ldind.i4", IL_NONE},
    {"ldind.u4", IL_NONE}, {"ldind.i8", IL_NONE}, {"ldind.i", IL_NONE}, {"ldind.r4", IL_NONE}, {"ldind.r8", IL_NONE},
    {"ldind.ref", IL_NONE}, {"stind.ref", IL_NONE}, {"stind.i1", IL_NONE}, {"stind.i2", IL_NONE}, {"stind.i4", IL_NONE},
    {"stind.i8", IL_NONE}, {"stind.r4", IL_NONE}, {"stind.r8", IL_NONE}, {"add", IL_NONE}, {"sub", IL_NONE},
    {"mul", IL_NONE}, {"div", IL_NONE}, {"div.un", IL_NONE}, {"rem", IL_NONE}, {"rem.un", IL_NONE}, {"and", IL_NONE},
    {"or", IL_NONE}, {"xor", IL_NONE}, {"shl", IL_NONE}, {"shr", IL_NONE}, {"shr.un", IL_NONE}, {"neg", IL_NONE},
    {"not", IL_NONE}, {"conv.i1", IL_NONE}, {"conv.i2", IL_NONE}, {"conv.i4", IL_NONE}, {"conv.i8", IL_NONE},
    {"conv.r4", IL_NONE}, {"conv.r8", IL_NONE}, {"conv.u4", IL_NONE}, {"conv.u8", IL_NONE}, {"callvirt", IL_TOKEN},
    {"cpobj", IL_TOKEN}, {"ldobj", IL_TOKEN}, {"ldstr", IL_STRING}, {"newobj", IL_TOKEN}, {"castclass", IL_TOKEN},
    {"isinst", IL_TOKEN}, {"conv.r.un", IL_NONE}, [0x79] = {"unbox", IL_TOKEN}, {"throw", IL_NONE}, {"ldfld", IL_TOKEN},
    {"ldflda", IL_TOKEN}, {"stfld", IL_TOKEN}, {"ldsfld", IL_TOKEN}, {"ldsflda", IL_TOKEN}, {"stsfld", IL_TOKEN},
    {"stobj", IL_TOKEN}, {"conv.ovf.i1.un", IL_NONE}, {"conv.ovf.i2.un", IL_NONE}, {"conv.ovf.i4.un", IL_NONE},
    {"conv.ovf.i8.un", IL_NONE}, {"conv.ovf.u1.un", IL_NONE}, {"conv.ovf.u2.un", IL_NONE}, {"conv.ovf.u4.un", IL_NONE},
    {"conv.ovf.u8.un", IL_NONE}, {"conv.ovf.i.un", IL_NONE}, {"conv.ovf.u.un", IL_NONE}, {"box", IL_TOKEN},
    {"newarr", IL_TOKEN}, {"ldlen", IL_NONE}, {"ldelema", IL_TOKEN}, {"ldelem.i1", IL_NONE}, {"ldelem.u1", IL_NONE},
    {"ldelem.i2", IL_NONE}, {"ldelem.u2", IL_NONE}, {"ldelem.i4", IL_NONE}, {"ldelem.u4", IL_NONE},
    {"ldelem.i8", IL_NONE}, {"ldelem.i", IL_NONE}, {"ldelem.r4", IL_NONE}, {"ldelem.r8", IL_NONE},
    {"ldelem.ref", IL_NONE}, {"stelem.i", IL_NONE}, {"stelem.i1", IL_NONE}, {"stelem.i2", IL_NONE},
    {"stelem.i4", IL_NONE}, {"stelem.i8", IL_NONE}, {"stelem.r4", IL_NONE}, {"stelem.r8", IL_NONE},
    {"stelem.ref", IL_NONE}, {"ldelem", IL_TOKEN}, {"stelem", IL_TOKEN}, {"unbox.any", IL_TOKEN},
    [0xb3] = {"conv.ovf.i1", IL_NONE}, {"conv.ovf.u1", IL_NONE}, {"conv.ovf.i2", IL_NONE}, {"conv.ovf.u2", IL_NONE},
    {"conv.ovf.i4", IL_NONE}, {"conv.ovf.u4", IL_NONE}, {"conv.ovf.i8", IL_NONE}, {"conv.ovf.u8", IL_NONE},
    [0xc2] = {"refanyval", IL_TOKEN}, {"ckfinite", IL_NONE}, [0xc6] = {"mkrefany", IL_TOKEN},
    [0xd0] = {"ldtoken", IL_TOKEN}, {"conv.u2", IL_NONE}, {"conv.u1", IL_NONE}, {"conv.i", IL_NONE},
    {"conv.ovf.i", IL_NONE}, {"conv.ovf.u", IL_NONE}, {"add.ovf", IL_NONE}, {"add.ovf.un", IL_NONE},
    {"mul.ovf", IL_NONE}, {"mul.ovf.un", IL_NONE}, {"sub.ovf", IL_NONE}, {"sub.ovf.un", IL_NONE},
    {"endfinally", IL_NONE}, {"leave", IL_BRANCH}, {"leave.s", IL_SHORT_BRANCH}, {"stind.i", IL_NONE},
    {"conv.u", IL_NONE},
};

static const struct opcode PREFIXED_OPCODES[] = {
    {"arglist", IL_NONE}, {"ceq", IL_NONE}, {"cgt", IL_NONE}, {"cgt.un", IL_NONE}, {"clt", IL_NONE},
    {"clt.un", IL_NONE}, {"ldftn", IL_TOKEN}, {"ldvirtftn", IL_TOKEN}, [0x09] = {"ldarg", IL_UINT16},
    {"ldarga", IL_UINT16}, {"starg", IL_UINT16}, {"ldloc", IL_UINT16}, {"ldloca", IL_UINT16}, {"stloc", IL_UINT16},
    {"localloc", IL_NONE}, [0x11] = {"endfilter", IL_NONE}, {"unaligned.", IL_UINT8}, {"volatile.", IL_NONE},
    {"tail.", IL_NONE}, {"initobj", IL_TOKEN}, {"constrained.", IL_TOKEN}, {"cpblk", IL_NONE}, {"initblk", IL_NONE},
    {"no.", IL_UINT8}, {"rethrow", IL_NONE}, [0x1c] = {"sizeof", IL_TOKEN}, {"refanytype", IL_NONE},
    {"readonly.", IL_NONE},
};
// clang-format on

struct exception_clause compiled_clause(struct bytes bytes)
{
    return (struct exception_clause){bytes_u32(bytes, 0),  bytes_u32(bytes, 4),  bytes_u32(bytes, 8),
                                     bytes_u32(bytes, 12), bytes_u32(bytes, 16), bytes_u32(bytes, 20)};
}

static struct exception_clause read_clause(struct cursor *cursor, bool fat)
{
    struct exception_clause clause;
    clause.flags = fat ? cursor_u32(cursor) : cursor_u16(cursor);
    clause.try_start = fat ? cursor_u32(cursor) : cursor_u16(cursor);
    clause.try_end = clause.try_start + (fat ? cursor_u32(cursor) : cursor_u8(cursor));
    clause.handler_start = fat ? cursor_u32(cursor) : cursor_u16(cursor);
    clause.handler_end = clause.handler_start + (fat ? cursor_u32(cursor) : cursor_u8(cursor));
    clause.token_or_filter = cursor_u32(cursor);
    return clause;
}

bool il_body_read(struct bytes bytes, struct il_body *body)
{
    uint16_t flags = bytes_u16(bytes, 0);
    bool tiny = bytes_u8(bytes, 0) % 4 == TINY_HEADER;
    struct cursor cursor = cursor_at(bytes, tiny ? 1 : 4U * (flags >> 12));
    *body = (struct il_body){.code = cursor_bytes(&cursor, tiny ? bytes_u8(bytes, 0) / 4U : bytes_u32(bytes, 4))};
    if (!tiny && flags % 4 != FAT_HEADER)
        return false;
    for (bool more = !tiny && flags & HAS_SECTIONS; more && !cursor.failed;) {
        cursor_align(&cursor, 4);
        uint32_t header = cursor_u32(&cursor), size = header & SECTION_IS_FAT ? header >> 8 : header >> 8 & UINT8_MAX;
        struct cursor section = cursor_at(cursor_bytes(&cursor, size - sizeof header), 0);
        while (header & SECTION_OF_CLAUSES && cursor_left(&section) && !section.failed) {
            struct exception_clause clause = read_clause(&section, header & SECTION_IS_FAT);
            if (!section.failed)
                vector_push(&body->clauses, clause);
        }
        more = header & SECTION_IS_NOT_LAST;
    }
    return !cursor.failed;
}

static void read_operand(struct cursor *cursor, struct il_instruction *instruction)
{
    static const uint8_t SIZES[] = {
        [IL_INT8] = 1,    [IL_INT32] = 4,        [IL_INT64] = 8,  [IL_UINT8] = 1,  [IL_UINT16] = 2, [IL_FLOAT32] = 4,
        [IL_FLOAT64] = 8, [IL_SHORT_BRANCH] = 1, [IL_BRANCH] = 4, [IL_SWITCH] = 4, [IL_TOKEN] = 4,  [IL_STRING] = 4};
    enum il_operand operand = instruction->operand;
    unsigned size = SIZES[operand];
    uint64_t bits = bytes_integer(cursor_bytes(cursor, size), 0, size);
    bool branches = operand == IL_SHORT_BRANCH || operand == IL_BRANCH;
    if (branches || operand == IL_INT8 || operand == IL_INT32)
        bits = sign_extend(bits, 8 * size) + (branches ? cursor->offset : 0);
    if (operand == IL_SWITCH)
        instruction->cases = cursor_bytes(cursor, 4 * bits);
    float single;
    memcpy(&single, &bits, sizeof single);
    memcpy(&instruction->real, &bits, sizeof instruction->real);
    instruction->real = operand == IL_FLOAT32 ? single : instruction->real;
    instruction->integer = (int64_t)bits;
}

bool il_decode(struct bytes code, size_t offset, struct il_instruction *instruction)
{
    struct cursor cursor = cursor_at(code, offset);
    bool prefixed = bytes_u8(code, offset) == TWO_BYTE_PREFIX;
    cursor_skip(&cursor, prefixed);
    uint8_t number = cursor_u8(&cursor);
    if (number >= (prefixed ? COUNT_OF(PREFIXED_OPCODES) : COUNT_OF(OPCODES)))
        return false;
    const struct opcode *opcode = prefixed ? &PREFIXED_OPCODES[number] : &OPCODES[number];
    *instruction = (struct il_instruction){.name = opcode->name, .operand = opcode->operand};
    read_operand(&cursor, instruction);
    instruction->end = cursor.offset;
    return opcode->name && !cursor.failed;
}

uint32_t il_case_target(const struct il_instruction *instruction, size_t index)
{
    return (uint32_t)instruction->end + bytes_u32(instruction->cases, 4 * index);
}
