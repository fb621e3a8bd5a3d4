/* Steps through a method's IL, to find its awaits and its calls. */
#pragma once

#include "image/pe.h"
#include "metadata/metadata.h"

enum il_opcode {
    IL_STLOC_0 = 0x0a,
    IL_LDARG_S = 0x0e,
    IL_STLOC_S = 0x13,
    IL_LDC_I4_M1 = 0x15,
    IL_LDC_I4_8 = 0x1e,
    IL_LDC_I4_S = 0x1f,
    IL_LDC_I4 = 0x20,
    IL_DUP = 0x25,
    IL_CALL = 0x28,
    IL_CALLVIRT = 0x6f,
    IL_LDFLD = 0x7b,
    IL_STFLD = 0x7d,
    IL_LDSFLD = 0x7e,
};

struct il_step {
    uint32_t offset, size;
    uint8_t opcode; /* its first byte */
    uint32_t operand;
};

/* The row of the type's first method of that name, or 0. `metadata` may be NULL. */
uint32_t il_method_named(const struct metadata *metadata, uint32_t type_row, const char *wanted);
/* The code of a method, without its header; none when it has no IL or that is absent. */
struct bytes il_code(struct pe_image *image, const struct metadata *metadata, uint32_t method_row);
/* Start with a zeroed step. False after the last one. */
bool il_next(struct bytes code, struct il_step *step);
/* Where the MoveNext of an async method suspends in that state. False when it never does. */
bool il_await_offset(struct bytes code, int32_t state, uint32_t *offset);
