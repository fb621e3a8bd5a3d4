/* From an instruction of managed code to its IL offset and source line. For a return address, pass it minus one. */
#pragma once

#include "clr/code/code_map.h"

struct source_line {
    const char *file; /* as the compiler recorded it */
    uint32_t line;
};

bool clr_il_offset(struct clr *clr, const struct code *code, uint64_t address, uint32_t *il_offset);
/* For variable_place(); or none. */
struct bytes clr_variable_places(struct clr *clr, const struct code *code, struct arena *arena);
/* False without the assembly's portable PDB. */
bool clr_source_line(struct clr *clr, const struct code *code, uint64_t address, struct source_line *place);
/* The same for a place in the IL. */
bool clr_il_source_line(struct clr *clr, struct module *module, uint32_t method_row, uint32_t il_offset,
                        struct source_line *place);
