#include "metadata/il_steps.h"

#include "metadata/il.h"

enum {
    FORMAT_MASK = 3,
    TINY_FORMAT = 2,
    FAT_FORMAT = 3,
    FAT_HEADER_SIZE = 12,
    FAT_CODE_SIZE = 4,
};

struct bytes il_code(struct pe_image *image, const struct metadata *metadata, uint32_t method_row)
{
    struct method_definition method;
    if (!image || !metadata || !metadata_method(metadata, method_row, &method) || !method.rva)
        return (struct bytes){0};
    uint8_t first = bytes_u8(pe_image_optional_bytes(image, (struct pe_range){method.rva, 1}), 0);
    if ((first & FORMAT_MASK) == TINY_FORMAT)
        return pe_image_optional_bytes(image, (struct pe_range){method.rva + 1, first >> 2});
    if ((first & FORMAT_MASK) != FAT_FORMAT)
        return (struct bytes){0};
    struct bytes header = pe_image_optional_bytes(image, (struct pe_range){method.rva, FAT_HEADER_SIZE});
    return pe_image_optional_bytes(image,
                                   (struct pe_range){method.rva + FAT_HEADER_SIZE, bytes_u32(header, FAT_CODE_SIZE)});
}

bool il_next(struct bytes code, struct il_step *step)
{
    struct il_instruction decoded;
    uint32_t offset = step->offset + step->size;
    if (!il_decode(code, offset, &decoded))
        return false;
    *step = (struct il_step){offset, (uint32_t)decoded.end - offset, bytes_u8(code, offset), (uint32_t)decoded.integer};
    return true;
}

static bool loads_constant(const struct il_step *step, int32_t value)
{
    if (step->opcode >= IL_LDC_I4_M1 && step->opcode <= IL_LDC_I4_8)
        return step->opcode - IL_LDC_I4_M1 - 1 == value;
    return (step->opcode == IL_LDC_I4_S && (int8_t)step->operand == value) ||
           (step->opcode == IL_LDC_I4 && (int32_t)step->operand == value);
}

/* The compiler stores each new state both in a local and in the machine: ldc, dup, stloc, stfld. */
bool il_await_offset(struct bytes code, int32_t state, uint32_t *offset)
{
    struct il_step last[4] = {0};
    for (struct il_step next = {0}; il_next(code, &next);) {
        memmove(last, last + 1, sizeof last - sizeof *last);
        last[3] = next;
        bool stores_local =
            last[2].opcode == IL_STLOC_S || (last[2].opcode >= IL_STLOC_0 && last[2].opcode < IL_LDARG_S);
        if (loads_constant(&last[0], state) && last[1].opcode == IL_DUP && stores_local && last[3].opcode == IL_STFLD) {
            *offset = last[0].offset;
            return true;
        }
    }
    return false;
}

uint32_t il_method_named(const struct metadata *metadata, uint32_t type_row, const char *wanted)
{
    struct type_definition type;
    if (!metadata || !metadata_type(metadata, type_row, &type))
        return 0;
    for (uint32_t row = type.methods.first; row < type.methods.end; row++) {
        const char *name = metadata_method_name(metadata, row);
        if (name && strcmp(name, wanted) == 0)
            return row;
    }
    return 0;
}
