/* The layout of a build that no built-in one fits, such as a checked build or a release that we have never seen. */
#pragma once

#include "layout/dac_table.h"
#include "layout/descriptor.h"

struct layout_sources {
    struct process *process;
    struct image *image;
    const dac_tables *tables;
    const struct descriptor *descriptor; /* or NULL */
    bool reads_dwarf;
};

/*
 * Takes what the DWARF, the descriptor and the symbol table state, finds more in the dump, and completes that from a
 * built-in layout. `calibrated` gets what the dump alone showed. The result has yet to be validated.
 */
bool layout_of_own_build(const struct layout_sources *sources, struct layout *layout, struct layout *calibrated);
/* What the dump alone shows, with the globals as indices in g_dacTable. */
void layout_of_dump_alone(struct process *process, const dac_tables *tables, struct layout *layout);
