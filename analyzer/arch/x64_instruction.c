#include "arch/instruction.h"

/*
 * What follows each opcode. m: ModRM. b, w, d: an immediate of 1, 2 or 4 bytes. z: of 2 or 4, by the operand size.
 * v: of 2, 4 or 8. q: an address. B, Z: ModRM, then b or z. t: ModRM, and an immediate only for test. p: it is a
 * prefix. x: invalid, or handled apart.
 */
static const char one_byte_operands[] = "mmmmbzxxmmmmbzxx"
                                        "mmmmbzxxmmmmbzxx"
                                        "mmmmbzpxmmmmbzpx"
                                        "mmmmbzpxmmmmbzpx"
                                        "xxxxxxxxxxxxxxxx"
                                        "................"
                                        "xxxmppppzZbB...."
                                        "bbbbbbbbbbbbbbbb"
                                        "BZxBmmmmmmmmmmmm"
                                        "..........x....."
                                        "qqqq....bz......"
                                        "bbbbbbbbvvvvvvvv"
                                        "BBw.xxBZx.w..bx."
                                        "mmmmxxx.mmmmmmmm"
                                        "bbbbbbbbddxb...."
                                        "p.pp..tt......mm";

static const char two_byte_operands[] = "mmmmx.....x.xm.B"
                                        "mmmmmmmmmmmmmmmm"
                                        "mmmmxxxxmmmmmmmm"
                                        "........xxxxxxxx"
                                        "mmmmmmmmmmmmmmmm"
                                        "mmmmmmmmmmmmmmmm"
                                        "mmmmmmmmmmmmmmmm"
                                        "BBBBmmm.mmxxmmmm"
                                        "dddddddddddddddd"
                                        "mmmmmmmmmmmmmmmm"
                                        "...mBmxx...mBmmm"
                                        "mmmmmmmmmmBmmmmm"
                                        "mmBmBBBm........"
                                        "mmmmmmmmmmmmmmmm"
                                        "mmmmmmmmmmmmmmmm"
                                        "mmmmmmmmmmmmmmmm";

enum {
    REX_B = 1,
    REX_R = 4,
    REX_W = 8,
    MAP_0F = 1,
    MAP_0F38 = 2,
    MAP_0F3A = 3,
    CODE_RSP = 4,
    CODE_RBP = 5,
    NO_BASE = 16,
    BASE_PC = 17,
    WORD = 8,
};

/* Registers are numbered as the processor encodes them. */
struct fields {
    unsigned map, opcode, rex;
    bool short_operand;
    bool direct; /* `base` is the operand itself, not its address */
    unsigned reg, base;
    uint64_t displacement, immediate;
};

static uint64_t signed_field(struct cursor *code, unsigned size)
{
    return size ? sign_extend(bytes_integer(cursor_bytes(code, size), 0, size), size * 8) : 0;
}

static void read_opcode(struct cursor *code, struct fields *fields)
{
    uint8_t byte = cursor_u8(code);
    for (; one_byte_operands[byte] == 'p' || byte >> 4 == 4; byte = cursor_u8(code)) {
        fields->short_operand |= byte == 0x66;
        fields->rex = byte >> 4 == 4 ? byte : 0;
    }
    if (byte == 0x0f) {
        byte = cursor_u8(code);
        fields->map = byte == 0x38 ? MAP_0F38 : byte == 0x3a ? MAP_0F3A : MAP_0F;
        byte = fields->map == MAP_0F ? byte : cursor_u8(code);
    } else if (byte == 0xc5 || byte == 0xc4 || byte == 0x62) { /* VEX and EVEX */
        struct bytes prefix = cursor_bytes(code, byte == 0xc5 ? 1 : byte == 0xc4 ? 2 : 3);
        fields->map = byte == 0xc5 ? MAP_0F : bytes_u8(prefix, 0) & 7;
        byte = cursor_u8(code);
    }
    fields->opcode = byte;
}

static void read_modrm(struct cursor *code, struct fields *fields)
{
    unsigned modrm = cursor_u8(code), mode = modrm >> 6, base = modrm & 7;
    fields->reg = (modrm >> 3 & 7) | (fields->rex & REX_R ? 8 : 0);
    fields->direct = mode == 3;
    bool has_index_byte = !fields->direct && base == CODE_RSP, indexed = false;
    if (has_index_byte) {
        unsigned index = cursor_u8(code);
        base = index & 7;
        indexed = (index >> 3 & 7) != CODE_RSP;
    }
    bool absolute = mode == 0 && base == CODE_RBP;
    fields->displacement = signed_field(code, mode == 1 ? 1 : mode == 2 || absolute ? 4 : 0);
    if (absolute || indexed)
        fields->base = has_index_byte ? NO_BASE : BASE_PC;
    else
        fields->base = base | (fields->rex & REX_B ? 8 : 0);
}

static bool read_operands(struct cursor *code, struct fields *fields)
{
    const char *table = fields->map ? two_byte_operands : one_byte_operands;
    int kind = fields->map == MAP_0F3A ? 'B' : fields->map > MAP_0F ? 'm' : table[fields->opcode];
    if (strchr("mBZt", kind))
        read_modrm(code, fields);
    if (kind == 't' && fields->reg % 8 < 2)
        kind = fields->opcode & 1 ? 'z' : 'b';
    unsigned size = 0;
    if (kind == 'b' || kind == 'B')
        size = 1;
    else if (kind == 'q' || (kind == 'v' && fields->rex & REX_W))
        size = 8;
    else if (strchr("wdzZv", kind))
        size = kind == 'w' || (kind != 'd' && fields->short_operand && !(fields->rex & REX_W)) ? 2 : 4;
    fields->immediate = signed_field(code, size);
    return kind != 'x' && !code->failed;
}

static void find_flow(const struct fields *fields, uint64_t next, struct instruction *instruction)
{
    unsigned opcode = fields->map << 8 | fields->opcode, extension = fields->reg % 8;
    if (opcode >> 4 == 0x7 || opcode >> 4 == 0x18 || (opcode >= 0xe0 && opcode <= 0xe3))
        instruction->flow = FLOW_BRANCH;
    else if (opcode == 0xe8 || (opcode == 0xff && extension == 2))
        instruction->flow = FLOW_CALL;
    else if (opcode == 0xe9 || opcode == 0xeb || (opcode == 0xff && extension == 4))
        instruction->flow = FLOW_JUMP;
    else if (opcode == 0xc3)
        instruction->flow = FLOW_RETURN;
    else if (opcode == 0xcc || opcode == 0xf4 || opcode == 0xc2 || opcode == 0x10b)
        instruction->flow = FLOW_TRAP;
    if (opcode == 0xff)
        instruction->slot = fields->base == BASE_PC ? next + fields->displacement : 0;
    else if (instruction->flow >= FLOW_CALL && instruction->flow <= FLOW_BRANCH)
        instruction->target = next + fields->immediate;
}

static void set_effect(struct instruction *instruction, enum stack_effect effect, uint64_t offset)
{
    instruction->effect = effect;
    instruction->offset = offset;
}

static void push_or_pop(const struct fields *fields, struct instruction *instruction)
{
    bool push = fields->opcode < 0x58;
    instruction->sp_change = push ? (uint64_t)-WORD : WORD;
    set_effect(instruction, push ? STACK_SAVE : STACK_RESTORE, push ? instruction->sp_change : 0);
    instruction->register_count = 1;
    instruction->registers[0] = x64_register((fields->rex & REX_B ? 8U : 0U) + fields->opcode % 8);
}

/* mov and lea */
static void move(unsigned target, unsigned source, uint64_t offset, struct instruction *instruction)
{
    if (target == CODE_RBP && source == CODE_RSP)
        set_effect(instruction, STACK_SET_FRAME, offset);
    else if (target == CODE_RSP && source == CODE_RSP)
        instruction->sp_change = offset;
    else if (target == CODE_RSP)
        set_effect(instruction, source == CODE_RBP ? STACK_FROM_FRAME : STACK_LOST, offset);
}

static void find_stack_effect(const struct fields *fields, struct instruction *instruction)
{
    unsigned opcode = fields->opcode, extension = fields->reg % 8;
    bool on_sp = fields->direct && fields->base == CODE_RSP;
    if (opcode >> 4 == 5)
        push_or_pop(fields, instruction);
    else if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c || (opcode == 0xff && extension == 6))
        instruction->sp_change = (uint64_t)-WORD;
    else if (opcode == 0x8f || opcode == 0x9d)
        instruction->sp_change = WORD;
    else if (opcode == 0xc9)
        instruction->effect = STACK_LEAVE;
    else if ((opcode == 0x81 || opcode == 0x83) && on_sp && (extension == 0 || extension == 5))
        instruction->sp_change = extension ? -fields->immediate : fields->immediate;
    else if (on_sp && (opcode == 0x01 || opcode == 0x29 || ((opcode == 0x81 || opcode == 0x83) && extension != 7)))
        instruction->effect = STACK_LOST;
    else if (opcode == 0x89 && fields->direct)
        move(fields->base, fields->reg, 0, instruction);
    else if (opcode == 0x8d || opcode == 0x8b)
        move(fields->reg, opcode == 0x8d || fields->direct ? fields->base : NO_BASE, fields->displacement, instruction);
}

bool decode_x64(struct bytes code, uint64_t address, struct instruction *instruction)
{
    struct cursor cursor = cursor_at(code, 0);
    struct fields fields = {.base = NO_BASE};
    read_opcode(&cursor, &fields);
    if (!read_operands(&cursor, &fields))
        return false;
    *instruction = (struct instruction){.size = (unsigned)cursor.offset};
    find_flow(&fields, address + cursor.offset, instruction);
    if (!fields.map)
        find_stack_effect(&fields, instruction);
    return true;
}
