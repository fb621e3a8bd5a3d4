/* The DWARF expressions that call frame information may use. */
#pragma once

#include "image/process.h"

/* `initial`, if not NULL, is pushed first. False for absent memory, an unknown register or a runaway loop. */
bool evaluate_expression(struct process *process, const struct registers *registers, struct bytes expression,
                         const uint64_t *initial, uint64_t *result);
