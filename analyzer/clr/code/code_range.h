/* The runtime's ranges of executable memory, and the search inside each kind of range. For code_map.c. */
#pragma once

#include "clr/code/code_map.h"

struct code_range {
    uint64_t begin, end; /* functions and unwind data are relative to `begin` */
    uint64_t code_heap;  /* or 0 */
    uint64_t module;     /* of a ReadyToRun image, or 0 */
};

struct runtime_function {
    uint64_t start, end, unwind_info;
};

bool code_range_read(struct clr *clr, uint64_t section, struct code_range *range);
bool code_range_at(struct clr *clr, uint64_t address, struct code_range *range);
bool runtime_function_read(struct clr *clr, const struct code *code, const struct code_range *range, uint64_t table,
                           uint64_t index, struct runtime_function *function);
/* Sets the function's end where the table has none, if the dump tells it. */
bool runtime_function_holds(struct clr *clr, const struct code *code, const struct code_range *range,
                            struct runtime_function *function, uint64_t address);

/* These fill in as much of `code` as they find. */
void jit_code_find(struct clr *clr, const struct code_range *range, uint64_t address, struct code *code);
void ready_to_run_code_find(struct clr *clr, const struct code_range *range, uint64_t address, struct code *code);
uint64_t ready_to_run_method_at(struct clr *clr, const struct code_range *range, uint64_t entry_point);
