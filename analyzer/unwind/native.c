#include "unwind/native.h"

#include "base/map.h"
#include "unwind/compact.h"
#include "unwind/expression.h"
#include "unwind/signal_frame.h"
#include "unwind/windows_frames.h"

struct known_row {
    bool body_only;
    struct unwind_row row;
};

struct native_unwinder {
    struct process *process;
    struct arena arena;
    struct map rows_by_pc, frames_by_image;
    VECTOR(struct image_frames *) frames;
};

struct native_unwinder *native_unwinder_create(struct process *process)
{
    struct native_unwinder *unwinder = allocate(1, sizeof *unwinder);
    unwinder->process = process;
    return unwinder;
}

void native_unwinder_destroy(struct native_unwinder *unwinder)
{
    if (!unwinder)
        return;
    vector_each (frames, &unwinder->frames)
        image_frames_release(*frames);
    vector_free(&unwinder->frames);
    map_free(&unwinder->rows_by_pc);
    map_free(&unwinder->frames_by_image);
    arena_free(&unwinder->arena);
    free(unwinder);
}

static struct image_frames *frames_of(struct native_unwinder *unwinder, struct image *image)
{
    struct image_frames *frames = map_get(&unwinder->frames_by_image, image->end);
    if (frames)
        return frames;
    frames = arena_new(&unwinder->arena, struct image_frames);
    *frames = (struct image_frames){.process = unwinder->process,
                                    .image = image,
                                    .arena = &unwinder->arena,
                                    .tables = image_unwind_tables(unwinder->process, image)};
    map_put(&unwinder->frames_by_image, image->end, frames);
    vector_push(&unwinder->frames, frames);
    return frames;
}

static const struct known_row *find_row(struct native_unwinder *unwinder, uint64_t pc)
{
    struct known_row *known = map_get(&unwinder->rows_by_pc, pc);
    struct image *image = known ? NULL : process_image_at(unwinder->process, pc);
    if (!image || map_has(&unwinder->rows_by_pc, pc))
        return known;
    struct image_frames *frames = frames_of(unwinder, image);
    struct known_row found = {0};
    if (compact_find_row(frames, pc, &found.row, &found.body_only) || cfi_find_row(frames, pc, &found.row))
        known = arena_copy(&unwinder->arena, &found, 1, sizeof found);
    map_put(&unwinder->rows_by_pc, pc, known);
    return known;
}

static bool apply_rule(struct process *process, const struct registers *registers, const struct register_rule *rule,
                       const uint64_t *frame_address, uint64_t *value)
{
    switch (rule->kind) {
    case RULE_SAVED_AT_OFFSET:
        return frame_address && process_read_u64(process, *frame_address + rule->offset, value);
    case RULE_IS_OFFSET:
        *value = frame_address ? *frame_address + rule->offset : 0;
        return frame_address != NULL;
    case RULE_IN_REGISTER:
        *value = registers->value[rule->source] + rule->offset;
        return register_known(registers, rule->source);
    case RULE_SAVED_AT_EXPRESSION:
        return evaluate_expression(process, registers, rule->expression, frame_address, value) &&
               process_read_u64(process, *value, value);
    case RULE_IS_EXPRESSION:
        return evaluate_expression(process, registers, rule->expression, frame_address, value);
    default:
        return false;
    }
}

static enum native_step apply_row(struct process *process, const struct unwind_row *row, struct registers *registers)
{
    const struct arch *arch = process->arch;
    for (size_t i = 0; i < row->rule_count; i++)
        if (row->rules[i].number == row->return_register && row->rules[i].kind == RULE_UNDEFINED)
            return NATIVE_STEP_OUTERMOST;
    uint64_t frame_address;
    if (!apply_rule(process, registers, &row->frame_address, NULL, &frame_address))
        return NATIVE_STEP_FAILED;
    struct registers caller = *registers;
    register_set(&caller, arch->sp, frame_address);
    for (size_t i = 0; i < row->rule_count; i++) {
        const struct register_rule *rule = &row->rules[i];
        uint64_t value;
        if (apply_rule(process, registers, rule, &frame_address, &value))
            register_set(&caller, rule->number, value);
        else if (rule->number != arch->sp)
            caller.known &= ~(UINT32_C(1) << rule->number);
    }
    if (!register_known(&caller, row->return_register))
        return NATIVE_STEP_FAILED;
    caller.pc = caller.value[row->return_register] & process->dump->code_address_mask;
    caller.known &= arch->callee_saved;
    if (!caller.pc)
        return NATIVE_STEP_OUTERMOST;
    if (caller.pc == registers->pc && caller.value[arch->sp] == registers->value[arch->sp])
        return NATIVE_STEP_FAILED;
    *registers = caller;
    return NATIVE_STEP_TABLES;
}

enum native_step native_step(struct native_unwinder *unwinder, struct registers *registers, bool interrupted,
                             struct signal_frame *signal)
{
    struct process *process = unwinder->process;
    if (process->system == SYSTEM_WINDOWS)
        return !interrupted && dispatcher_step(process, registers, signal) ? NATIVE_STEP_SIGNAL
                                                                           : pe_step(process, registers, interrupted);
    if (signal_frame_step(process, registers, interrupted, signal))
        return NATIVE_STEP_SIGNAL;
    /* A call can be a function's last instruction, so a return address is looked up one byte earlier. */
    const struct known_row *known = find_row(unwinder, registers->pc - !interrupted);
    if (!known)
        return NATIVE_STEP_NO_TABLES;
    /* Only an interrupted function can be in its prologue or its epilogue. */
    if (known->body_only && interrupted && code_step(process, registers, true) == NATIVE_STEP_TABLES)
        return NATIVE_STEP_TABLES;
    return apply_row(process, &known->row, registers);
}

bool frame_pointer_step(struct process *process, struct registers *registers)
{
    const struct arch *arch = process->arch;
    uint64_t frame = registers->value[arch->fp], saved_frame, pc;
    /* On Windows, rbp points anywhere in a frame. */
    if (process->system == SYSTEM_WINDOWS || !register_known(registers, arch->fp) || frame % sizeof frame ||
        frame < registers->value[arch->sp] || !process_read_u64(process, frame, &saved_frame) ||
        !process_read_u64(process, frame + sizeof frame, &pc) || !pc)
        return false;
    registers->known = 0;
    registers->pc = pc & process->dump->code_address_mask;
    register_set(registers, arch->fp, saved_frame);
    register_set(registers, arch->sp, frame + 2 * sizeof frame);
    return true;
}

bool leaf_step(struct process *process, struct registers *registers)
{
    const struct arch *arch = process->arch;
    uint64_t pc = register_known(registers, ARM64_LR) ? registers->value[ARM64_LR] : 0;
    if (arch->id == ARCH_X64)
        process_read_u64(process, registers->value[X64_RSP], &pc);
    if (!pc || !register_known(registers, arch->sp))
        return false;
    registers->pc = pc & process->dump->code_address_mask;
    registers->value[arch->sp] += arch->id == ARCH_X64 ? sizeof pc : 0;
    registers->known &= arch->callee_saved;
    return true;
}
