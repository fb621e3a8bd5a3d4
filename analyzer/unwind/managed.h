/* One step up through a managed frame, by the unwind data that the JIT or the ReadyToRun compiler wrote. */
#pragma once

#include "clr/code/code_map.h"

/* Turns `registers` into the caller's; on failure they are undefined. `interrupted` is as for native_step(). */
bool managed_step_x64(struct clr *clr, const struct code *code, struct registers *registers, bool interrupted);
bool managed_step_arm64(struct clr *clr, const struct code *code, struct registers *registers, bool interrupted);
