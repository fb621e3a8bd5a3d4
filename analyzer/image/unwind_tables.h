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

enum {
    EH_ENCODING_FORMAT = 0x0f, /* the bits of a pointer's encoding that give its size */
};

/* `base` is the address of the cursor's first byte. */
uint64_t read_eh_pointer(struct cursor *cursor, uint8_t encoding, uint64_t base);
/* The address of the last FDE that starts at or below `pc`, or 0. */
uint64_t search_eh_frame_header(struct process *process, uint64_t header, uint64_t pc);
enum {
    MAX_UNWIND_CHAIN = 32, /* Windows' own limit */
};

/* An entry of a PE image's table of functions, in run-time addresses. A function can have several. */
struct pe_function {
    uint64_t start, end, unwind_info;
};

enum pe_function_search {
    PE_FUNCTION_FOUND,
    PE_FUNCTION_LEAF,    /* a function that leaves the stack alone needs no entry */
    PE_FUNCTION_UNKNOWN, /* neither the dump nor a file holds the table */
};

enum pe_function_search pe_function_at(struct process *process, struct image *image, uint64_t address,
                                       struct pe_function *function);
/* Moves to the entry that this one is chained to. False when it is the function's first. */
bool pe_function_parent(struct process *process, uint64_t base, struct pe_function *function);
uint64_t pe_function_entry_point(struct process *process, uint64_t base, struct pe_function function);
