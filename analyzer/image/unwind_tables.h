/* Where an image's unwind tables lie. */
#pragma once

#include "image/process.h"

/* Run-time addresses; 0 for what the image does not have. */
struct unwind_tables {
    uint64_t bias; /* what to add to an address in .debug_frame */
    uint64_t eh_frame_header;
    uint64_t eh_frame, eh_frame_size; /* of an ELF image, only when it has no header */
    uint64_t compact, compact_size;
};

struct unwind_tables image_unwind_tables(struct process *process, struct image *image);
bool image_is_code(struct process *process, struct image *image, uint64_t address);
/* The start of the function at `address`, named or not; 0 when it is unknown. */
uint64_t image_function_start(struct process *process, struct image *image, uint64_t address);
