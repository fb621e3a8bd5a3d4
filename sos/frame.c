/* One frame in detail: frame, and the references that clrstack -gc shows. */
#include "clr/objects/object.h"
#include "heap/neighbours.h"
#include "sos/marks.h"
#include "sos/stacks.h"
#include "target/stacks.h"

enum {
    LONGEST_TEXT_SHOWN = 80,
};

static void print_live_slot(struct sos *sos, const struct live_slot *live)
{
    struct arena arena = {0};
    bool is_object = live->value && !live->slot.interior;
    const char *type = is_object ? object_type_name(sos->clr, live->value) : NULL;
    const char *text = type ? clr_string(sos->clr, live->value) : NULL;
    const char *problem = is_object && gc_heap_segment_at(heap_shape(sos->target->heap), live->value)
                              ? reference_problem(sos->target->heap, live->value)
                              : NULL;
    sos_begin_object(sos, NULL);
    sos_show(sos, "    ", "slot", as_string(gc_slot_name(live->base, &live->slot, &arena)));
    sos_show(sos, ": ", "address", live->address ? as_pointer(live->address) : as_unknown(""));
    sos_show(sos, live->address ? " -> " : "", "value", marked(as_pointer(live->value), problem));
    sos_show(sos, "", "pinned", shown_as(as_boolean(live->slot.pinned), live->slot.pinned ? " (pinned)" : ""));
    sos_show(sos, "", "interior", shown_as(as_boolean(live->slot.interior), live->slot.interior ? " (interior)" : ""));
    sos_show(sos, type ? " - " : "", "type", as_string(type));
    if (text)
        sos_text(sos, ": \"%.*s\"%s", LONGEST_TEXT_SHOWN, text, strlen(text) > LONGEST_TEXT_SHOWN ? "..." : "");
    sos_end_line(sos);
    sos_end(sos);
    arena_free(&arena);
}

void print_live_slots(struct sos *sos, const struct stack *stack, const struct stack_slots *slots, size_t frame,
                      size_t *next)
{
    if (stack->frames.items[frame].kind != FRAME_MANAGED)
        return;
    sos_begin_list(sos, "references");
    for (; *next < slots->live.count && slots->live.items[*next].frame <= frame; ++*next)
        if (slots->live.items[*next].frame == frame)
            print_live_slot(sos, &slots->live.items[*next]);
    sos_end(sos);
    sos_put(sos, "references_complete", as_boolean(slots->known[frame]));
    if (!slots->known[frame])
        sos_line(sos, "    <not all references are known: no GC could stop here, or GC info or a register is missing>");
}

/* As bt numbers them. Gives the count of frames when there is none. */
static size_t numbered_frame(const struct stack *stack, uint64_t number)
{
    size_t index = 0;
    while (index < stack->frames.count && (!frame_is_informative(&stack->frames.items[index]) || number--))
        index++;
    return index;
}

bool sos_frame(struct sos *sos)
{
    uint64_t number = 0;
    if (!sos_parse(sos, NULL, 0, 0, 2) || !need_os_thread(sos))
        return false;
    if (sos->operands.count == 2 && strcmp(sos->operands.items[0], "select") != 0)
        return sos_fail(sos, "it takes one number, as bt shows them");
    if (sos->operands.count && !sos_number(sos, *vector_last(&sos->operands), &number))
        return false;
    struct stack stack = thread_walk_stack(sos->target, sos->thread, STACK_REGISTERS | STACK_FOLDED);
    size_t index = numbered_frame(&stack, number);
    bool done =
        index < stack.frames.count || sos_fail(sos, "the thread has no frame %" PRIu64 "; bt lists them", number);
    if (done) {
        const struct frame *frame = &stack.frames.items[index];
        sos_show(sos, "frame #", "number", as_number(number));
        sos_show(sos, ": 0x", "ip", as_pointer(frame->ip));
        sos_show(sos, frame->record ? " [" : " ", "frame", as_string(frame->record));
        sos_text(sos, "%s", frame->record ? "] " : "");
        print_call_site(sos, frame, "`", true);
        print_registers(sos, &stack.registers.items[index]);
        done = frame->record || print_code_around(sos, frame);
    }
    stack_free(&stack);
    return done;
}
