/* Where the JIT keeps a method's arguments and locals, at each offset of its code. */
#pragma once

#include "metadata/debug_info.h"

struct variable_place {
    uint32_t base; /* a register, by the JIT's numbers */
    bool in_memory;
    uint64_t offset;  /* from `base`, in two's complement */
    bool is_indirect; /* the place holds the variable's address */
};

/*
 * `number` counts `this`, then the arguments, then the locals. False when the variable is dead there, split, or in a
 * floating-point register.
 */
bool variable_place(struct bytes variables, enum debug_info_format format, uint32_t number, uint32_t native_offset,
                    struct variable_place *place);
