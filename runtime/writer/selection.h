/*
 * Chooses the memory to save. It looks only at mappings and at the first bytes of mapped files. No pointer of the
 * process is followed, so no damage in it can mislead or stop the writer.
 */
#pragma once

#include "writer/memory.h"

/* A mapping, or a part of one. */
struct segment {
    uint64_t start, end;
    uint64_t saved_size;  /* from `start` on */
    uint64_t core_offset; /* of the saved bytes, from the start of all saved memory */
    int protection;
    bool zero_until_touched;
};

/* Appends sorted segments that cover every mapping. */
void select_segments(const struct tracee *tracee, const struct memory *memory, struct scratch *segments);
