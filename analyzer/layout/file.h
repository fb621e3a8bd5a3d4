/* Layout files: the built-in ones, and the parser that also reads a user's. */
#pragma once

#include "layout/layout.h"

struct builtin_layout {
    const char *name; /* 10-linux-x64 */
    const char *text;
};

/* Generated from data/; ends with a NULL name. */
extern const struct builtin_layout builtin_layouts[];

bool layout_parse(struct layout *layout, struct bytes text, struct error *error);
bool layout_load_builtin(struct layout *layout, const char *name, struct error *error);
/* It is of the process's processor. Other systems differ only in offsets, but Windows also in its conventions. */
bool builtin_may_fit(const struct builtin_layout *builtin, const struct process *process);
