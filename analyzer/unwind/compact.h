/* Apple's compact unwind encodings. They describe a function's body, not its prologue or its epilogue. */
#pragma once

#include "unwind/cfi.h"

/* `body_only` says whether the row came from an encoding, rather than from the FDE that one names. */
bool compact_find_row(struct image_frames *frames, uint64_t pc, struct unwind_row *row, bool *body_only);
