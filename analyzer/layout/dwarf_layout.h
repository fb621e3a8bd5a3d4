/* A layout from the runtime's own debug information, for builds whose offsets no built-in layout has. */
#pragma once

#include "layout/layout.h"

/* Both tests are cheap: they look only at the names in the image's DWARF. */
bool dwarf_names_a_runtime(struct process *process, struct image *image);
bool dwarf_names_a_checked_build(struct process *process, struct image *image);

struct dwarf_layout {
    struct layout found;                    /* what the DWARF states; globals are addresses */
    bool type_is_defined[LAYOUT_KEY_COUNT]; /* whether the DWARF defines the member's type */
};

bool dwarf_layout_read(struct process *process, struct image *image, struct dwarf_layout *dwarf);
