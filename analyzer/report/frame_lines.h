/* A stack or an exception's trace as lines, folded until it fits. */
#pragma once

#include "report/text_stack.h"

enum {
    EVERY_LINE = 0, /* as a limit on lines: fold and shorten nothing */
};

/*
 * Prints at most `most_lines`. With `of_crash`, frames at the top that only abort the process are folded. Those of the
 * host always are.
 */
void print_frames(struct printer *printer, const struct frame *frames, size_t count, size_t most_lines, bool of_crash);
