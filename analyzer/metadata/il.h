/* Method bodies in IL (ECMA-335 II.25.4 and III), and the exception clauses of IL and of compiled code. */
#pragma once

#include "base/cursor.h"
#include "base/vector.h"

enum clause_flag {
    CLAUSE_FILTER = 1,
    CLAUSE_FINALLY = 2,
    CLAUSE_FAULT = 4,
    CLAUSE_DUPLICATE = 8, /* in compiled code: it repeats an outer clause for a funclet */
};

struct exception_clause {
    uint32_t flags; /* without any of the first three, it catches a type */
    uint32_t try_start, try_end, handler_start, handler_end;
    uint32_t token_or_filter;
};

typedef VECTOR(struct exception_clause) clause_list;

/* Reads the six words of a clause in compiled code. */
struct exception_clause compiled_clause(struct bytes bytes);

struct il_body {
    struct bytes code;
    clause_list clauses; /* inner ones first */
};

/* `bytes` may go on past the body. The caller frees the clauses, also after a failure. */
bool il_body_read(struct bytes bytes, struct il_body *body);

enum il_operand {
    IL_NONE,
    IL_INT8,
    IL_INT32,
    IL_INT64,
    IL_UINT8,
    IL_UINT16,
    IL_FLOAT32,
    IL_FLOAT64,
    IL_SHORT_BRANCH,
    IL_BRANCH,
    IL_SWITCH,
    IL_TOKEN,
    IL_STRING,
};

struct il_instruction {
    const char *name;
    enum il_operand operand;
    int64_t integer; /* also a token, or the offset that a branch leads to */
    double real;
    struct bytes cases; /* of a switch; see il_case_target() */
    size_t end;
};

/* False at an unknown opcode, or one that the code cuts short. */
bool il_decode(struct bytes code, size_t offset, struct il_instruction *instruction);
uint32_t il_case_target(const struct il_instruction *instruction, size_t index);
