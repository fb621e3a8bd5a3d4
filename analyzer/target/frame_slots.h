/* The references in a thread's managed frames, as the GC would find them through each method's GC info. */
#pragma once

#include "metadata/gc_info.h"
#include "target/target.h"

struct live_slot {
    size_t frame;
    const char *base; /* the register that holds it, or from which it is addressed */
    struct gc_slot slot;
    uint64_t address; /* 0 in a register */
    uint64_t value;
};

struct stack_slots {
    VECTOR(struct live_slot) live; /* innermost frame first */
    bool *known; /* for each frame; false where it has no GC info, or stands where no GC could stop it */
};

/* `stack` must have its registers, and must not be folded. */
struct stack_slots stack_live_slots(struct target *target, const struct stack *stack);
void stack_slots_free(struct stack_slots *slots);
/* rbx, or rbp-28 */
const char *gc_slot_name(const char *base, const struct gc_slot *slot, struct arena *arena);
const char *gc_slot_base_name(const struct arch *arch, const struct gc_info *info, const struct gc_slot *slot);
