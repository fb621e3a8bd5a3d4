/*
 * A thread's roots as the GC finds them: through GC info in managed frames, and through the list of locals that the
 * runtime protects. Any other part of the stack in which the GC may find one is searched word by word.
 */
#include "target/roots.h"

#include "base/budgets.h"
#include "target/frame_slots.h"
#include "target/stacks.h"

enum {
    THREAD_SEARCH_SIZE = 2048,
    STACK_ARGUMENTS_SIZE = 128,
};

static bool is_gc_frame(struct clr *clr, const struct clr_thread *thread, uint64_t address)
{
    return thread_stack_holds(thread, address) &&
           clr_read_or_zero(clr, address, GCFrame_m_pCurThread) == thread->address;
}

/* Older releases do not publish where a Thread keeps its first GCFrame, so search for it. */
static void add_protected_locals(struct target *target, struct thread *thread, root_list *roots)
{
    struct clr *clr = target->clr;
    const struct clr_thread *managed = thread->managed;
    uint64_t frame = 0;
    for (uint64_t offset = 0; offset < THREAD_SEARCH_SIZE && !is_gc_frame(clr, managed, frame); offset += 8)
        frame = clr_pointer_or_zero(clr, managed->address + offset);
    for (uint64_t steps = 0; is_gc_frame(clr, managed, frame) && steps < MAX_LIST_LENGTH;
         frame = clr_read_or_zero(clr, frame, GCFrame_m_Next), steps++) {
        uint64_t slot = clr_read_or_zero(clr, frame, GCFrame_m_pObjRefs);
        for (uint64_t left = clr_read_or_zero(clr, frame, GCFrame_m_numObjRefs); left && steps < MAX_LIST_LENGTH;
             left--, steps++, slot += 8) {
            uint64_t value = clr_pointer_or_zero(clr, slot);
            if (gc_heap_segment_at(heap_shape(target->heap), value))
                vector_push(roots, (struct root){ROOT_STACK, .place = slot, .value = value, .thread = thread,
                                                 .slot = "protected by the runtime"});
        }
    }
}

/* Such a frame holds no reference that the GC would look for. */
static bool is_quiet(const struct frame *frame)
{
    return frame->kind != FRAME_MANAGED && frame->trust < TRUST_FRAME_POINTER &&
           (!frame->record || strcmp(frame->record, "InlinedCallFrame") == 0 ||
            strcmp(frame->record, "HelperMethodFrame") == 0);
}

/* The frames from `first` to before `end` have no GC info, or none that could be used. */
static void search_frames(struct target *target, struct thread *thread, const struct stack *stack, size_t first,
                          size_t end, root_list *roots)
{
    const struct frame *frames = stack->frames.items;
    bool is_last = end == stack->frames.count;
    bool quiet = !(is_last && stack->ending) && (first || first == end || !thread->managed->cooperative);
    uint64_t start = 0;
    for (size_t i = first; i < end; i++) {
        quiet = quiet && is_quiet(&frames[i]);
        start = !start && thread_stack_holds(thread->managed, frames[i].sp) ? frames[i].sp : start;
    }
    if (quiet)
        return;
    if (!first)
        add_register_words(target, thread, roots);
    if (start)
        add_stack_words(target, thread, start,
                        is_last ? thread->managed->stack_base
                                : frames[end].sp + (frames[end - 1].record ? STACK_ARGUMENTS_SIZE : 0),
                        roots);
}

static void add_slot(struct target *target, struct thread *thread, const struct stack *stack,
                     const struct live_slot *live, root_list *roots)
{
    if (!gc_heap_segment_at(heap_shape(target->heap), live->value))
        return;
    vector_push(roots,
                (struct root){
                    .kind = live->address ? ROOT_STACK : ROOT_REGISTER,
                    .place = live->address ? live->address : live->slot.register_number,
                    .value = live->value,
                    .thread = thread,
                    .slot = gc_slot_name(live->base, &live->slot, &target->arena),
                    .frame = arena_copy(&target->arena, &stack->frames.items[live->frame], 1, sizeof(struct frame)),
                });
}

void thread_gc_roots(struct target *target, struct thread *thread, root_list *roots)
{
    if (!thread->os || !clr_has(target->clr, GCFrame_m_Next)) {
        thread_roots(target, thread, 0, 0, roots);
        return;
    }
    struct stack stack = thread_walk_stack(target, thread, STACK_REGISTERS);
    struct stack_slots slots = stack_live_slots(target, &stack);
    add_protected_locals(target, thread, roots);
    for (size_t i = 0, first = 0, next = 0; i <= stack.frames.count; i++) {
        if (i == stack.frames.count || slots.known[i]) {
            search_frames(target, thread, &stack, first, i, roots);
            first = i + 1;
        }
        for (; next < slots.live.count && slots.live.items[next].frame == i; next++)
            add_slot(target, thread, &stack, &slots.live.items[next], roots);
    }
    stack_slots_free(&slots);
    stack_free(&stack);
}
