#include "clr/code/patched_precode.h"

/*
 * FixupPrecode:  call or jmp rel32; type; the method's place after the base; the count of precodes up to that base
 * StubPrecode:   mov r10, MethodDesc; type; jmp rel32
 */
enum {
    CALL = 0xe8,
    JUMP = 0xe9,
    JUMP_SIZE = 5,
    FIXUP_SIZE = 8,
    FIXUP_TYPE = 5,
    FIXUP_METHOD_INDEX = 6,
    FIXUP_PRECODE_INDEX = 7,
    FIXUP_UNPREPARED = 0x5e,
    FIXUP_PREPARED = 0x5f,
    STUB_SIZE = 16,
    STUB_METHOD = 2,
    STUB_TYPE = 10,
    STUB_JUMP = 11,
    JUMP_STUB_SIZE = 12,
    JUMP_STUB_TARGET = 2,
    METHOD_ALIGNMENT = 8,
};

static struct bytes read_code(struct clr *clr, uint64_t address, uint8_t *buffer, size_t size)
{
    return memory_readable(process_read(clr->process, address, buffer, size)) ? (struct bytes){buffer, size}
                                                                              : (struct bytes){0};
}

/* A target beyond 2 GiB is reached through a jump stub: mov rax, target; jmp rax. */
static void read_target(struct clr *clr, struct precode *precode, struct bytes code, size_t jump)
{
    uint8_t buffer[JUMP_STUB_SIZE];
    precode->target_slot = precode->address + jump + 1;
    precode->target = precode->address + jump + JUMP_SIZE + sign_extend(bytes_u32(code, jump + 1), 32);
    struct bytes stub = read_code(clr, precode->target, buffer, sizeof buffer);
    if (bytes_start_with(stub, "\x48\xb8", 2) && bytes_start_with(bytes_from(stub, JUMP_STUB_SIZE - 2), "\xff\xe0", 2))
        precode->target = bytes_u64(stub, JUMP_STUB_TARGET);
}

static bool read_fixup(struct clr *clr, struct precode *precode)
{
    uint8_t buffer[FIXUP_SIZE];
    struct bytes code = read_code(clr, precode->address, buffer, sizeof buffer);
    uint8_t opcode = bytes_u8(code, 0), type = bytes_u8(code, FIXUP_TYPE);
    uint64_t base, base_slot = precode->address + FIXUP_SIZE * (bytes_u8(code, FIXUP_PRECODE_INDEX) + UINT64_C(1));
    if ((opcode != CALL && opcode != JUMP) || (type != FIXUP_UNPREPARED && type != FIXUP_PREPARED) ||
        !process_read_u64(clr->process, base_slot, &base))
        return false;
    precode->calls_fixup_thunk = opcode == CALL;
    precode->method = base + METHOD_ALIGNMENT * (uint64_t)bytes_u8(code, FIXUP_METHOD_INDEX);
    precode->method_slot = precode->address + FIXUP_METHOD_INDEX;
    read_target(clr, precode, code, 0);
    return true;
}

static bool read_stub(struct clr *clr, struct precode *precode)
{
    uint8_t buffer[STUB_SIZE];
    struct bytes code = read_code(clr, precode->address, buffer, sizeof buffer);
    bool is_import = bytes_u8(code, STUB_TYPE) == clr_value_or_zero(clr, constant_import_precode_type);
    if (!bytes_start_with(code, "\x49\xba", 2) || bytes_u8(code, STUB_JUMP) != JUMP ||
        (!is_import && bytes_u8(code, STUB_TYPE) != clr_value_or_zero(clr, constant_stub_precode_type)))
        return false;
    precode->kind = is_import ? PRECODE_IMPORT : PRECODE_STUB;
    precode->method = bytes_u64(code, STUB_METHOD);
    precode->method_slot = precode->address + STUB_METHOD;
    read_target(clr, precode, code, STUB_JUMP);
    return true;
}

bool patched_precode_read(struct clr *clr, struct precode *precode)
{
    return precode->address % FIXUP_SIZE == 0 && (read_fixup(clr, precode) || read_stub(clr, precode));
}
