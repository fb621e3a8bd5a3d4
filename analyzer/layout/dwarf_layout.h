/* A layout from the runtime's own debug information, for builds whose offsets no built-in layout has. */
#pragma once

#include "layout/layout.h"

/* Both tests are cheap: they look only at the names in the image's DWARF. */
bool dwarf_names_a_runtime(struct process *process, struct image *image);
bool dwarf_names_a_checked_build(struct process *process, struct image *image);

struct dwarf_layout {
    struct layout found;                    /* what the DWARF states; globals and vtables are addresses */
    bool type_is_defined[LAYOUT_KEY_COUNT]; /* whether the DWARF defines the member's type */
};

bool dwarf_layout_read(struct process *process, struct image *image, struct dwarf_layout *dwarf);

/* DWARF has no flag bits or other constants, so they come from the built-in layout that has most of its members. */
bool dwarf_layout_closest_builtin(const struct dwarf_layout *dwarf, const struct process *process, struct layout *base);
/* Drops the members that the DWARF does not name, of each type that it shows to have changed. */
void dwarf_layout_drop_stale(const struct dwarf_layout *dwarf, struct layout *layout);
void dwarf_layout_apply(const struct dwarf_layout *dwarf, struct layout *layout);
