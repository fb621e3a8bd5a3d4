/* DWARF call frame information: finds the FDE of an address, in the dump's memory or in a file, and gives its row. */
#pragma once

#include "image/dwarf.h"
#include "image/unwind_tables.h"

struct fde_entry {
    uint64_t start, size, position;
};

/* The FDEs of a section that has no search table, listed on first use. */
struct fde_index {
    bool built;
    VECTOR(struct fde_entry) entries;
};

/* The tables of one image. */
struct image_frames {
    struct process *process;
    struct image *image;
    struct arena *arena; /* rows point into it */
    struct unwind_tables tables;
    struct bytes debug_frame, compact;
    struct fde_index eh_frame_index, debug_frame_index;
};

bool cfi_find_row(struct image_frames *frames, uint64_t pc, struct unwind_row *row);
/* From the FDE that lies at `address`. */
bool cfi_row_of_fde(struct image_frames *frames, uint64_t address, uint64_t pc, struct unwind_row *row);
void image_frames_release(struct image_frames *frames);
