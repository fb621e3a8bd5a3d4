#include "target/frame_slots.h"

#include "clr/code/code_tables.h"
#include "clr/types/names.h"
#include "target/user_code.h"

enum {
    FIRST_VERSION_STOPPED_AT_SAFE_POINTS = 3,
};

const char *gc_slot_base_name(const struct arch *arch, const struct gc_info *info, const struct gc_slot *slot)
{
    return slot->base == GC_SLOT_CALLER_SP ? "caller.sp"
           : slot->base == GC_SLOT_SP
               ? "sp"
               : arch->register_names[slot->base == GC_SLOT_IN_REGISTER ? slot->register_number : info->frame_register];
}

const char *gc_slot_name(const char *base, const struct gc_slot *slot, struct arena *arena)
{
    if (slot->base == GC_SLOT_IN_REGISTER)
        return base;
    return arena_format(arena, "%s%c%llx", base, slot->offset < 0 ? '-' : '+', llabs(slot->offset));
}

/* 0 when the walk ended there. */
static uint64_t caller_sp(const struct stack *stack, size_t index)
{
    for (size_t i = index + 1; i < stack->frames.count; i++)
        if (!stack->frames.items[i].record)
            return stack->frames.items[i].trust < TRUST_FRAME_POINTER ? stack->frames.items[i].sp : 0;
    return 0;
}

/* False when a register that it needs is not known, or the dump lacks the slot. */
static bool read_slot(const struct dump *dump, const struct stack *stack, const struct gc_info *info,
                      struct live_slot *live)
{
    const struct registers *registers = &stack->registers.items[live->frame];
    const struct gc_slot *slot = &live->slot;
    live->base = gc_slot_base_name(dump->arch, info, slot);
    if (slot->base == GC_SLOT_IN_REGISTER) {
        live->value = registers->value[slot->register_number];
        return register_known(registers, slot->register_number);
    }
    uint64_t base = slot->base == GC_SLOT_CALLER_SP                   ? caller_sp(stack, live->frame)
                    : slot->base == GC_SLOT_SP                        ? stack->frames.items[live->frame].sp
                    : register_known(registers, info->frame_register) ? registers->value[info->frame_register]
                                                                      : 0;
    live->address = base + (uint64_t)slot->offset;
    return base && dump_read(dump, live->address, &live->value, sizeof live->value);
}

/* A call destroys the registers that it need not preserve, and owns its arguments on the stack. */
static bool is_lost_in_call(const struct arch *arch, const struct frame *frame, const struct gc_info *info,
                            const struct live_slot *live)
{
    return live->slot.base == GC_SLOT_IN_REGISTER ? !(arch->callee_saved >> live->slot.register_number & 1)
                                                  : live->address - frame->sp < info->outgoing_size;
}

static bool find_liveness(const struct frame *frame, const struct gc_info *info, bool *live)
{
    uint32_t offset = (uint32_t)(frame->ip - frame->code->method_start);
    if (!frame->interrupted)
        return gc_info_live_after_call(info, offset, live);
    return gc_info_live_in_range(info, offset, live) ||
           (info->version >= FIRST_VERSION_STOPPED_AT_SAFE_POINTS && gc_info_live_at_safe_point(info, offset, live));
}

static bool add_frame(struct target *target, const struct stack *stack, size_t index, const struct gc_info *info,
                      struct stack_slots *slots)
{
    const struct frame *frame = &stack->frames.items[index];
    bool *is_live = allocate(info->tracked_count + 1, sizeof *is_live), placed = find_liveness(frame, info, is_live);
    bool whole = placed;
    /* A filter runs while its method's own frame is still live, and that frame reports the untracked slots. */
    bool is_filter = frame->code->start != frame->code->method_start && code_is_filter(target->clr, frame->code);
    for (size_t i = 0; placed && i < (is_filter ? info->tracked_count : info->slots.count); i++) {
        struct live_slot live = {.frame = index, .slot = info->slots.items[i]};
        if (i < info->tracked_count && !is_live[i])
            continue;
        bool read = read_slot(target->dump, stack, info, &live);
        if (!frame->interrupted && is_lost_in_call(target->dump->arch, frame, info, &live))
            continue;
        whole &= read;
        if (read)
            vector_push(&slots->live, live);
    }
    free(is_live);
    return whole;
}

/* The frame of the method in which a catch or finally funclet runs; else `index`. They share a frame pointer. */
static size_t parent_of_funclet(struct target *target, const struct stack *stack, size_t index)
{
    const struct code *funclet = stack->frames.items[index].code;
    const struct registers *registers = stack->registers.items;
    unsigned fp = target->dump->arch->fp;
    if (funclet->start == funclet->method_start || !register_known(&registers[index], fp) ||
        code_is_filter(target->clr, funclet))
        return index;
    for (size_t i = index + 1; i < stack->frames.count && stack->frames.items[i].sp <= registers[index].value[fp];
         i++) {
        const struct code *code = stack->frames.items[i].kind == FRAME_MANAGED ? stack->frames.items[i].code : NULL;
        if (code && code->start == funclet->method_start && register_known(&registers[i], fp) &&
            registers[i].value[fp] == registers[index].value[fp])
            return i;
    }
    return index;
}

struct stack_slots stack_live_slots(struct target *target, const struct stack *stack)
{
    struct stack_slots slots = {.known = allocate(stack->frames.count + 1, sizeof *slots.known)};
    const struct code *decoded = NULL;
    struct gc_info info = {0};
    bool has_info = false;
    for (size_t i = 0; i < stack->frames.count; i++) {
        const struct frame *frame = &stack->frames.items[i];
        if (frame->kind != FRAME_MANAGED || !frame->code || slots.known[i] || frame->trust >= TRUST_FRAME_POINTER)
            continue;
        if (frame->code != decoded) {
            gc_info_free(&info);
            has_info = code_gc_info(target->clr, decoded = frame->code, &info);
        }
        slots.known[i] = has_info && add_frame(target, stack, i, &info, &slots);
        /* The funclet reports its method's slots, and the exception has ended the frames between them. */
        for (size_t ended = slots.known[i] ? parent_of_funclet(target, stack, i) : i; ended > i; ended--)
            slots.known[ended] = stack->frames.items[ended].kind == FRAME_MANAGED &&
                                 !dispatches_exceptions(target->clr, stack->frames.items[ended].method);
    }
    gc_info_free(&info);
    return slots;
}

void stack_slots_free(struct stack_slots *slots)
{
    vector_free(&slots->live);
    free(slots->known);
}
