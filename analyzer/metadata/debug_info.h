/*
 * The map from native offsets to IL offsets that the JIT leaves with each method, and that a ReadyToRun image holds for
 * each of its methods. Offsets count from the method's start, also inside its funclets. For a return address, ask about
 * the byte before it.
 */
#pragma once

#include "image/pe.h"

enum debug_info_format {
    DEBUG_INFO_NIBBLES,     /* up to .NET 9: each number is a run of nibbles */
    DEBUG_INFO_PACKED,      /* .NET 10: entries have a fixed number of bits */
    DEBUG_INFO_PACKED_WIDE, /* later: a header that lists all parts, and one more bit in each entry */
};

/* What precedes the map of JIT code in the first two formats: a byte of flags, and a record for on-stack replacement.
 */
struct debug_info_prefix {
    bool has_flags;
    uint32_t patchpoint_size, patchpoint_local_count; /* the record's fixed size, and the offset of its count */
};

/* The prolog maps to 0 and an epilog to the last IL offset, as in SOS. False for code that stands for no IL. */
bool debug_info_il_offset(struct bytes map, enum debug_info_format format, uint32_t native_offset, uint32_t *il_offset);
/* `address` is the debug info pointer of a JIT method's code header. */
bool jit_il_offset(struct process *process, uint64_t address, enum debug_info_format format,
                   const struct debug_info_prefix *prefix, uint32_t native_offset, uint32_t *il_offset);
/* `function_index` is that of the method's body in the image's function table. The image says which format it has. */
bool ready_to_run_il_offset(struct pe_image *image, uint32_t function_index, uint32_t native_offset,
                            uint32_t *il_offset);
/* What variable_place() reads. */
struct bytes jit_variables(struct process *process, uint64_t address, enum debug_info_format format,
                           const struct debug_info_prefix *prefix, struct arena *arena);
struct bytes ready_to_run_variables(struct pe_image *image, uint32_t function_index);
/* A section of a ReadyToRun image, or none. `version`, the image's major one, may be NULL. */
struct bytes ready_to_run_section(struct pe_image *image, uint32_t type, uint16_t *version);
