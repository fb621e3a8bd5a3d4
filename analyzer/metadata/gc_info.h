/*
 * The GC info of a compiled method, for x64 and arm64: which registers and stack slots hold references at each place
 * where a GC may stop it. Offsets in code count from the method's start, and its funclets share its GC info.
 */
#pragma once

#include "arch/arch.h"
#include "base/cursor.h"
#include "base/vector.h"

enum gc_slot_base {
    GC_SLOT_CALLER_SP,
    GC_SLOT_SP,
    GC_SLOT_FRAME_REGISTER,
    GC_SLOT_IN_REGISTER,
};

struct gc_slot {
    enum gc_slot_base base;
    int64_t offset;           /* on the stack */
    unsigned register_number; /* as arch.h numbers it */
    bool interior, pinned;
};

struct code_offsets {
    uint32_t start, end;
};

enum generic_context_kind {
    CONTEXT_NONE,
    CONTEXT_METHOD_TABLE,
    CONTEXT_METHOD,
    CONTEXT_THIS,
};

struct gc_info {
    unsigned version;
    uint32_t code_size, prolog_size;
    bool varargs, reports_only_leaf;
    bool has_cookie, has_psp, has_frame_register;
    int64_t cookie_offset;           /* of the GS cookie, from the caller's sp */
    struct code_offsets cookie_kept; /* between the prolog and the epilog */
    int64_t psp_offset, context_offset;
    const char *psp_base, *context_base; /* what those count from: caller.sp */
    enum generic_context_kind context;
    unsigned frame_register;
    unsigned return_kind;   /* before version 4 */
    uint32_t outgoing_size; /* of the arguments that it passes on the stack */

    VECTOR(uint32_t) safe_points;              /* return addresses */
    VECTOR(struct code_offsets) interruptible; /* sorted */
    VECTOR(struct gc_slot) slots;
    size_t tracked_count; /* the slots after these are live in the whole method */

    struct bytes bytes;
    uint64_t liveness_position;
    unsigned offset_shift;
};

/* Borrows `bytes`, which may go on past the GC info. Call gc_info_free() also after a failure. */
bool gc_info_read(struct bytes bytes, const struct arch *arch, unsigned version, struct gc_info *info);
void gc_info_free(struct gc_info *info);

/* These fill one flag for each tracked slot. False when the GC may not stop there, or the GC info is damaged. */
bool gc_info_live_at_safe_point(const struct gc_info *info, uint32_t offset, bool *live);
bool gc_info_live_in_range(const struct gc_info *info, uint32_t offset, bool *live);
/* For a frame that has called another, and will go on at `offset`. */
bool gc_info_live_after_call(const struct gc_info *info, uint32_t offset, bool *live);
