#include "unwind/stack.h"

#include "clr/names.h"
#include "clr/source_line.h"
#include "image/symbols.h"
#include "unwind/crash.h"

const struct stack *thread_stack(struct target *target, struct thread *thread)
{
    if (thread->stack)
        return thread->stack;
    struct stack walked = stack_walk(target, thread, STACK_FOLDED);
    struct stack *stack = thread->stack = arena_copy(&target->arena, &walked, 1, sizeof walked);
    stack->frames.items = arena_copy(&target->arena, walked.frames.items, walked.frames.count, sizeof(struct frame));
    stack->interruptions.items =
        arena_copy(&target->arena, walked.interruptions.items, walked.interruptions.count, sizeof(struct interruption));
    stack_free(&walked);
    const struct interruption *site = crash_site(target, thread, stack);
    stack->first = site ? site->frame : 0;
    return stack;
}

/* The runtime has already moved each return address back into its call. */
struct frame exception_trace_frame(struct target *target, const struct exception_frame *entry)
{
    return (struct frame){
        .ip = entry->ip,
        .sp = entry->sp,
        .method = entry->method,
        .code = clr_code_at(target->clr, entry->ip),
        .repeat = 1,
        .kind = FRAME_MANAGED,
        .trust = TRUST_CONTEXT,
        .interrupted = true,
    };
}

struct native_place {
    struct place place;
    bool has_line;
};

static struct place native_place(struct target *target, const struct frame *frame, bool with_line)
{
    uint64_t address = frame_instruction(frame);
    struct image *image = process_image_at(target->process, address);
    if (!image)
        return (struct place){0};
    struct native_place *known = map_get(&target->native_place, address);
    if (!known) {
        struct symbol symbol;
        known = arena_new(&target->arena, struct native_place);
        known->place.module = image->name;
        known->place.name = image_symbol_at(target->process, image, address, &symbol) ? symbol.name : NULL;
        map_put(&target->native_place, address, known);
    }
    if (with_line && !known->has_line) {
        known->has_line = true;
        if (!image_source_line(target->process, image, address, &known->place.file, &known->place.line))
            known->place.file = NULL;
    }
    struct place place = known->place;
    place.module_offset = frame->ip - image->start;
    return place;
}

struct place frame_place(struct target *target, const struct frame *frame, bool with_line)
{
    if (frame->kind == FRAME_NATIVE)
        return native_place(target, frame, with_line);
    const struct module *module = clr_method_module(target->clr, frame->method);
    if (!module && frame->code)
        module = frame->code->image_owner;
    struct place place = {
        .name = frame->method ? clr_method_name(target->clr, frame->method) : NULL,
        .module = module ? module->file_name : NULL,
    };
    if (frame->code && frame->code->image_owner)
        place.module_offset = frame->ip - frame->code->image_owner->base;
    struct source_line source;
    if (with_line && frame->kind == FRAME_MANAGED && frame->code &&
        clr_source_line(target->clr, frame->code, frame_instruction(frame), &source)) {
        place.file = source.file;
        place.line = source.line;
    }
    if (frame->kind == FRAME_RUNTIME)
        place.name = arena_format(&target->arena, "[%s]%s%s", frame->record ? frame->record : "stub",
                                  place.name ? " " : "", place.name ? place.name : "");
    return place;
}

const char *frame_kind_name(enum frame_kind kind)
{
    return kind == FRAME_MANAGED ? "managed" : kind == FRAME_NATIVE ? "native" : "runtime";
}

const char *frame_trust_name(enum frame_trust trust)
{
    static const char *const names[] = {
        [TRUST_CONTEXT] = "context",
        [TRUST_SIGNAL_FRAME] = "signal-frame",
        [TRUST_UNWIND_INFO] = "unwind-info",
        [TRUST_FRAME_CHAIN] = "frame-chain",
        [TRUST_INSTRUCTIONS] = "instructions",
        [TRUST_FRAME_POINTER] = "frame-pointer",
        [TRUST_SCAN] = "scan",
    };
    return names[trust];
}

bool frame_is_informative(const struct frame *frame)
{
    return !frame->record || frame->method;
}
