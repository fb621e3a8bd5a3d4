/* Managed code at addresses that come from a user or from a search, and not from a stack. */
#pragma once

#include "arch/instruction.h"
#include "clr/code/code_map.h"

/*
 * Like clr_code_at(), but NULL unless the address lies in a known method. ReadyToRun code that was never prepared has
 * no MethodDesc, and clr_code_at() takes it for a funclet of the method before it.
 */
const struct code *clr_method_code_at(struct clr *clr, uint64_t address);
/* Where the method's last funclet ends. */
uint64_t code_method_end(struct clr *clr, const struct code *code);
/* Whether a call instruction ends there, in managed or native code. `call` is then that instruction. */
bool follows_call(struct process *process, struct clr *clr, uint64_t address, struct instruction *call);
/* Up to `size` bytes of code, from a ReadyToRun image's file if need be. `clr` may be NULL. */
struct bytes read_code(struct process *process, struct clr *clr, uint64_t address, uint8_t *buffer, size_t size);
