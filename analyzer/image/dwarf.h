/* Unwind rows and lines from libdwarf. Its interface changed in 0.9, so none of its types appear here. */
#pragma once

#include "arch/arch.h"
#include "base/arena.h"
#include "base/cursor.h"

enum rule_kind {
    RULE_UNDEFINED,
    RULE_SAVED_AT_OFFSET, /* from the canonical frame address */
    RULE_IS_OFFSET,
    RULE_IN_REGISTER, /* plus the offset */
    RULE_SAVED_AT_EXPRESSION,
    RULE_IS_EXPRESSION,
};

struct register_rule {
    uint8_t number; /* of the register that the rule restores */
    uint8_t source;
    enum rule_kind kind;
    uint64_t offset; /* in two's complement */
    struct bytes expression;
};

/* How to leave a function from one address in it. A register without a rule keeps its value. */
struct unwind_row {
    struct register_rule frame_address;
    unsigned return_register;
    size_t rule_count;
    struct register_rule rules[MAX_REGISTERS];
};

/* Runs the one FDE in `debug_frame` up to `pc`. Expressions in the row point into `debug_frame`. */
bool run_frame_program(struct bytes debug_frame, uint64_t pc, struct unwind_row *row);

struct debug_section {
    const char *name; /* as in ELF */
    struct bytes stored;
    bool compressed;
    uint64_t size; /* when unpacked */
};

/* None when it is damaged. */
struct bytes unpack_debug_section(struct arena *arena, struct debug_section *section);

/* Borrows the sections, and reads only the units that it is asked about. */
struct line_reader *line_reader_create(struct arena *arena, struct debug_section *sections, size_t count);
void line_reader_destroy(struct line_reader *reader);
bool line_reader_find(struct line_reader *reader, uint64_t address, const char **file, uint32_t *line);
