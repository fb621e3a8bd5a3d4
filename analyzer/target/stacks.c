#include "target/stacks.h"

#include "clr/code/source_line.h"
#include "clr/types/names.h"
#include "image/symbols.h"
#include "target/crash.h"

struct stack thread_walk_stack(struct target *target, const struct thread *thread, unsigned options)
{
    return stack_walk(&target->unwinder, thread->os, thread->managed, options);
}

const struct stack *thread_stack(struct target *target, struct thread *thread)
{
    if (thread->stack)
        return thread->stack;
    struct stack walked = thread_walk_stack(target, thread, STACK_FOLDED);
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

/* Many threads stand in the same few places. */
struct known_place {
    struct place place;
    uint64_t base; /* of its module, or 0 */
    bool has_line;
    /* Of the frame that it was made for. */
    uint8_t kind;
    uint64_t method;
    const char *record;
};

static void name_native_place(struct target *target, uint64_t address, struct known_place *known)
{
    struct image *image = process_image_at(target->process, address);
    struct symbol symbol;
    if (!image)
        return;
    known->base = image->start;
    known->place.module = image->name;
    known->place.name = image_symbol_at(target->process, image, address, &symbol) ? symbol.name : NULL;
}

static void name_runtime_place(struct target *target, const struct frame *frame, struct known_place *known)
{
    const struct module *owner = frame->code ? frame->code->image_owner : NULL;
    const struct module *module = clr_method_module(target->clr, frame->method);
    const char *name = frame->method ? clr_method_name(target->clr, frame->method) : NULL;
    if (frame->kind == FRAME_RUNTIME)
        name = arena_format(&target->arena, "[%s]%s%s", frame->record ? frame->record : "stub", name ? " " : "",
                            name ? name : "");
    module = module ? module : owner;
    known->base = owner ? owner->base : 0;
    known->place.module = module ? module->file_name : NULL;
    known->place.name = name;
}

static void find_line(struct target *target, const struct frame *frame, struct place *place)
{
    uint64_t address = frame_instruction(frame);
    struct image *image = frame->kind == FRAME_NATIVE ? process_image_at(target->process, address) : NULL;
    struct source_line source;
    if (image ? image_source_line(target->process, image, address, &source.file, &source.line)
              : frame->kind == FRAME_MANAGED && frame->code &&
                    clr_source_line(target->clr, frame->code, address, &source)) {
        place->file = source.file;
        place->line = source.line;
    }
}

static struct known_place *know_place(struct target *target, const struct frame *frame)
{
    /* A runtime Frame has the ip of its caller. */
    struct map *places = frame->record ? &target->record_places : &target->places;
    struct known_place *known = map_get(places, frame_instruction(frame));
    if (known && known->method == frame->method && known->kind == frame->kind && known->record == frame->record)
        return known;
    if (!known) {
        known = arena_new(&target->arena, struct known_place);
        map_put(places, frame_instruction(frame), known);
    }
    *known = (struct known_place){.method = frame->method, .record = frame->record, .kind = frame->kind};
    if (frame->kind == FRAME_NATIVE)
        name_native_place(target, frame_instruction(frame), known);
    else
        name_runtime_place(target, frame, known);
    return known;
}

struct place frame_place(struct target *target, const struct frame *frame, bool with_line)
{
    struct known_place *known = know_place(target, frame);
    if (with_line && !known->has_line) {
        known->has_line = true;
        find_line(target, frame, &known->place);
    }
    struct place place = known->place;
    place.module_offset = known->base ? frame->ip - known->base : 0;
    return place;
}
