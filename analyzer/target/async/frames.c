#include "target/async/frames.h"

#include "base/budgets.h"
#include "clr/code/source_line.h"
#include "clr/types/names.h"
#include "clr/types/type_lookup.h"
#include "metadata/il_steps.h"
#include "target/callee.h"

enum {
    RESUME_INFO_IP = 8,
};

/* The compiler wraps the method's name in angle brackets: <Save>d__3, <Main>b__0_1, <<Main>g__Local|0_0>d. */
static void append_source_name(struct text *text, const char *generated)
{
    const char *name = generated + strspn(generated, "<"), *local = strstr(generated, ">g__");
    text_append_bytes(text, name, strcspn(name, ">"));
    if (strstr(generated, ">b__"))
        text_append(text, ".lambda");
    if (local) {
        local += strlen(">g__");
        text_format(text, ".%.*s", (int)strcspn(local, "|>"), local);
    }
}

static const char *spell(struct target *target, const char *type, const char *method)
{
    struct text text = {0};
    const char *generated = strstr(type, "+<"), *last = strrchr(type, '+');
    text_append_bytes(&text, type, generated ? (size_t)(generated - type) : strlen(type));
    text_append(&text, *type ? "." : "");
    if (generated && last[1] == '<' && last[2] != '>')
        append_source_name(&text, last + 1);
    else if (*method == '<')
        append_source_name(&text, method);
    else
        text_append(&text, method);
    return text_finish(&text, &target->arena);
}

const char *source_method_name(struct target *target, uint64_t method)
{
    const char *name = map_get(&target->source_names, method);
    if (!name) {
        const struct callee *callee = method_callee(target, method);
        name =
            callee_is_known(callee) ? spell(target, callee->type, callee->name) : clr_method_name(target->clr, method);
        map_put(&target->source_names, method, name ? arena_string(&target->arena, name) : NULL);
    }
    return name ? name : "an unknown method";
}

static struct async_frame *machine_frame(struct target *target, const struct task *task)
{
    uint64_t key = task->type ^ (uint64_t)(uint16_t)task->state << 48;
    struct async_frame *frame = map_get(&target->async_frames, key);
    struct method_table table = {0};
    if (frame)
        return frame;
    frame = arena_new(&target->arena, struct async_frame);
    map_put(&target->async_frames, key, frame);
    const char *type = type_definition_name(target, task->type);
    frame->name = *type ? spell(target, type, "MoveNext") : "an unknown async method";
    frame->state = task->state;
    frame->module =
        method_table_read(target->clr, task->type, &table) ? method_table_module(target->clr, &table) : NULL;
    frame->origin = module_origin(frame->module);
    const struct metadata *metadata = module_metadata(target->clr, frame->module);
    frame->method_row = il_method_named(metadata, table.row, "MoveNext");
    frame->has_offset =
        frame->module && frame->method_row && frame->origin != ORIGIN_CORE_LIBRARY && task->state >= 0 &&
        il_await_offset(il_code(frame->module->image, metadata, frame->method_row), task->state, &frame->il_offset);
    return frame;
}

/* NULL for a continuation of the library's own, which stands for no method. */
static struct async_frame *continuation_frame(struct target *target, uint64_t ip)
{
    struct async_frame *frame = map_get(&target->async_frames, ip);
    const struct code *code = frame || !ip ? NULL : clr_code_at(target->clr, ip);
    struct method method;
    if (!code || !method_read(target->clr, code->method, &method))
        return frame;
    frame = arena_new(&target->arena, struct async_frame);
    *frame = (struct async_frame){
        .name = source_method_name(target, code->method),
        .origin = method_origin(target, code->method),
        .module = clr_method_module(target->clr, code->method),
        .method_row = method.row,
    };
    frame->has_offset = clr_il_offset(target->clr, code, ip, &frame->il_offset);
    map_put(&target->async_frames, ip, frame);
    return frame;
}

/* For precompiled code the record lies in the assembly, whose relocated data createdump leaves out. */
static uint64_t resume_address(struct clr *clr, uint64_t info)
{
    uint64_t ip = 0;
    if (!info || dump_read(clr->process->dump, info + RESUME_INFO_IP, &ip, sizeof ip))
        return ip;
    vector_each (entry, clr_modules(clr)) {
        struct module *module = *entry;
        const struct pe_headers *headers =
            module->image && info - module->base < module->size ? pe_image_headers(module->image) : NULL;
        if (headers)
            ip = bytes_u64(
                pe_image_optional_bytes(module->image,
                                        (struct pe_range){(uint32_t)(info - module->base) + RESUME_INFO_IP, sizeof ip}),
                0);
        if (headers && ip)
            return ip - headers->preferred_base + module->base;
    }
    return 0;
}

/* The runtime makes the types of continuations without metadata, so their fields are those of the base type. */
static bool add_continuations(struct target *target, const struct task *task, async_steps *steps)
{
    struct clr *clr = target->clr;
    uint64_t base = clr_core_type(clr, "System.Runtime.CompilerServices.Continuation");
    struct field *next = clr_field_named(clr, base, "Next"), *resume = clr_field_named(clr, base, "ResumeInfo");
    uint64_t continuation = value_or_zero(clr, object_field(clr, task->address, "m_stateObject")), info;
    struct map seen = {0};
    struct method_table table;
    while (next && resume && seen.count < MAX_ASYNC_DEPTH && map_add(&seen, continuation) &&
           method_table_read(clr, object_method_table(clr, continuation), &table) &&
           value_read(clr, field_value(clr, resume, object_data(continuation)), &info)) {
        struct async_frame *frame = continuation_frame(target, resume_address(clr, info));
        if (frame)
            vector_push(steps,
                        (struct async_step){frame, object_data(continuation), continuation + table.base_size - 8});
        continuation = value_or_zero(clr, field_value(clr, next, object_data(continuation)));
    }
    map_free(&seen);
    return !continuation;
}

bool task_steps(struct target *target, const struct task *task, async_steps *steps)
{
    if (task->is_runtime_async)
        return add_continuations(target, task, steps);
    struct method_table table;
    if (task->state_machine.address && method_table_read(target->clr, task->type, &table)) {
        uint64_t data = task_data(target->clr, task);
        vector_push(steps, (struct async_step){machine_frame(target, task), data, data + table.base_size - 16});
    }
    return true;
}

uint64_t step_variable(struct target *target, const struct async_step *step, const char *type, const char *field)
{
    for (uint64_t slot = step->locals; slot < step->locals_end && slot - step->locals < MAX_STACK_SEARCH; slot += 8) {
        uint64_t object = dump_u64_or_zero(target->dump, slot);
        const char *name = object_definition_name(target, object);
        if (*name && (!type || strcmp(name, type) == 0) && (!field || object_field(target->clr, object, field).address))
            return object;
    }
    return 0;
}

struct async_frame *async_frame_locate(struct target *target, struct async_frame *frame)
{
    struct source_line place;
    if (!frame->located && frame->has_offset &&
        clr_il_source_line(target->clr, frame->module, frame->method_row, frame->il_offset, &place)) {
        frame->file = place.file;
        frame->line = place.line;
    }
    frame->located = true;
    return frame;
}

bool is_test_harness(const struct module *module)
{
    static const char *const PREFIXES[] = {"xunit.", "nunit.", "NUnit3.", "testhost", "MSTest.", "TUnit.", "vstest."};
    for (size_t i = 0; module && module->simple_name && i < COUNT_OF(PREFIXES); i++)
        if (starts_with(module->simple_name, PREFIXES[i]))
            return true;
    return false;
}
