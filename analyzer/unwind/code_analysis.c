/*
 * Unwinding without tables. A function's instructions are followed, not run: only their effect on the stack and on
 * the preserved registers is tracked. Following them from the function's start to pc shows the frame that has been
 * built; when the start is unknown, following them from pc to a return takes the frame apart.
 */
#include "arch/instruction.h"
#include "base/budgets.h"
#include "base/map.h"
#include "image/unwind_tables.h"
#include "unwind/signal_frame.h"

enum {
    WORD = 8,
    LONGEST_X64_CALL = 7,
    CONVINCING_CHAIN = 3,
    LARGEST_FUNCTION = 8192, /* assumed when no symbol says where a function starts */
};

static const uint64_t entry_sp = UINT64_C(1) << 62; /* made up, for following a function from its start */

/* One way through the code. */
struct path {
    struct registers registers;
    uint64_t saved_at[MAX_REGISTERS];    /* where this path itself saved a register, or 0 */
    uint64_t saved_value[MAX_REGISTERS]; /* kept here, because the dump's stack does not hold these simulated stores */
    uint32_t saved_known;
    bool frame_set;
};

struct exploration {
    struct process *process;
    uint64_t goal; /* the pc to reach, or 0 to reach a return */
    VECTOR(struct path) pending;
    struct map visited;
    unsigned steps;
};

static bool decode_at(struct process *process, uint64_t address, struct instruction *instruction)
{
    uint8_t buffer[MAX_INSTRUCTION_SIZE];
    struct bytes code = process_view(process, address);
    if (code.size >= sizeof buffer || memory_readable(process_read(process, address, buffer, sizeof buffer)))
        code = (struct bytes){code.size >= sizeof buffer ? code.data : buffer, sizeof buffer};
    return decode_instruction(process->arch, code, address, instruction);
}

static bool may_be_code(struct process *process, uint64_t address)
{
    struct image *image = process_image_at(process, address);
    if (image)
        return image_is_code(process, image, address);
    const struct dump_segment *segment = dump_segment_at(process->dump, address);
    return segment ? segment->executable : dump_mapping_at(process->dump, address) != NULL;
}

static bool call_before(struct process *process, uint64_t address, struct instruction *call)
{
    bool x64 = process->arch->id == ARCH_X64;
    static const uint8_t x64_sizes[] = {5, 6, 2, 3, 4, LONGEST_X64_CALL};
    for (size_t i = 0; i < (x64 ? sizeof x64_sizes : 1); i++) {
        unsigned size = x64 ? x64_sizes[i] : 4;
        if (decode_at(process, address - size, call) && call->size == size && call->flow == FLOW_CALL)
            return true;
    }
    return false;
}

static bool may_be_return_address(struct process *process, uint64_t address)
{
    struct instruction call;
    return may_be_code(process, address) &&
           (!process_view(process, address - 1).data || call_before(process, address, &call) ||
            is_signal_return(process, address));
}

static void forget(struct registers *registers, unsigned number)
{
    registers->known &= ~(UINT32_C(1) << number);
}

static void copy_register(struct registers *registers, unsigned target, unsigned source, uint64_t offset)
{
    bool known = register_known(registers, source);
    register_set(registers, target, registers->value[source] + offset);
    if (!known)
        forget(registers, target);
}

static bool is_followed(const struct arch *arch, unsigned number)
{
    return number != arch->sp && (arch->callee_saved >> number & 1 || number == ARM64_LR);
}

static void save(const struct arch *arch, struct path *path, unsigned number, uint64_t address)
{
    if (!is_followed(arch, number) || path->saved_at[number])
        return;
    path->saved_at[number] = address;
    path->saved_value[number] = path->registers.value[number];
    path->saved_known =
        (path->saved_known & ~(UINT32_C(1) << number)) | (path->registers.known & UINT32_C(1) << number);
}

static void restore(struct process *process, struct path *path, unsigned number, uint64_t address)
{
    if (!is_followed(process->arch, number))
        return;
    uint64_t value = path->saved_value[number];
    bool known = path->saved_known >> number & 1;
    if (path->saved_at[number] != address) {
        known = process_read_u64(process, address, &value);
    } else {
        path->saved_at[number] = 0;
        path->frame_set = path->frame_set && number != process->arch->fp;
    }
    register_set(&path->registers, number, value);
    if (!known)
        forget(&path->registers, number);
}

static void apply_effect(struct process *process, struct path *path, const struct instruction *instruction)
{
    const struct arch *arch = process->arch;
    struct registers *registers = &path->registers;
    uint64_t address = registers->value[arch->sp] + instruction->offset;
    switch (instruction->effect) {
    case STACK_SAVE:
    case STACK_RESTORE:
        for (unsigned i = 0; i < instruction->register_count && register_known(registers, arch->sp);
             i++, address += WORD) {
            if (instruction->effect == STACK_SAVE)
                save(arch, path, instruction->registers[i], address);
            else
                restore(process, path, instruction->registers[i], address);
        }
        break;
    case STACK_SET_FRAME:
        copy_register(registers, arch->fp, arch->sp, instruction->offset);
        path->frame_set = true;
        break;
    case STACK_FROM_FRAME:
        copy_register(registers, arch->sp, arch->fp, instruction->offset);
        break;
    case STACK_LEAVE:
        copy_register(registers, arch->sp, arch->fp, WORD);
        restore(process, path, arch->fp, registers->value[arch->fp]);
        break;
    case STACK_LOST:
        forget(registers, arch->sp);
        break;
    default:
        break;
    }
    registers->value[arch->sp] += instruction->sp_change;
    if (instruction->flow == FLOW_CALL)
        forget(registers, ARM64_LR);
}

/* Returns from a function whose frame is gone, if that leads to something that looks like its caller. */
static bool try_return(struct process *process, struct registers *registers)
{
    struct registers caller = *registers;
    if (!leaf_step(process, &caller) || !may_be_return_address(process, caller.pc))
        return false;
    *registers = caller;
    return true;
}

/* An indirect jump is a tail call or a switch; only after a tail call is the return address on top. */
static bool follow(struct exploration *exploration, struct path *path)
{
    uint64_t *pc = &path->registers.pc;
    struct instruction instruction;
    while (exploration->steps++ < MAX_EPILOGUE_STEPS && map_add(&exploration->visited, *pc)) {
        if (*pc == exploration->goal)
            return true;
        if (!decode_at(exploration->process, *pc, &instruction) || instruction.flow == FLOW_TRAP)
            return false;
        if (instruction.flow == FLOW_RETURN || (instruction.flow == FLOW_JUMP && !instruction.target))
            return !exploration->goal && try_return(exploration->process, &path->registers);
        apply_effect(exploration->process, path, &instruction);
        uint64_t next = *pc + instruction.size;
        *pc = instruction.target;
        if (instruction.flow == FLOW_BRANCH)
            vector_push(&exploration->pending, *path);
        if (instruction.flow != FLOW_JUMP)
            *pc = next;
    }
    return false;
}

static bool explore(struct process *process, struct path *path, uint64_t goal)
{
    struct exploration exploration = {.process = process, .goal = goal};
    bool found = follow(&exploration, path);
    for (size_t i = 0; !found && i < exploration.pending.count; i++) {
        *path = exploration.pending.items[i];
        found = follow(&exploration, path);
    }
    vector_free(&exploration.pending);
    map_free(&exploration.visited);
    return found;
}

static bool step_by_prologue(struct process *process, struct registers *registers, uint64_t function)
{
    const struct arch *arch = process->arch;
    struct path path = {.registers.pc = function};
    register_set(&path.registers, arch->sp, entry_sp);
    if (!function || !explore(process, &path, registers->pc))
        return false;
    unsigned base = register_known(&path.registers, arch->sp) ? arch->sp : arch->fp;
    if (!register_known(registers, base) || (base == arch->fp && !path.frame_set))
        return false;
    uint64_t shift = registers->value[base] - path.registers.value[base];
    struct registers entry = *registers;
    entry.value[arch->sp] = entry_sp + shift;
    for (unsigned i = 0; i < MAX_REGISTERS; i++) {
        uint64_t value;
        if (path.saved_at[i] && process_read_u64(process, path.saved_at[i] + shift, &value))
            register_set(&entry, i, value);
        else if (path.saved_at[i])
            forget(&entry, i);
    }
    if (!try_return(process, &entry))
        return false;
    *registers = entry;
    return true;
}

static bool step_by_epilogue(struct process *process, struct registers *registers)
{
    struct path path = {.registers = *registers};
    unsigned sp = process->arch->sp;
    if (!explore(process, &path, 0) || path.registers.value[sp] < registers->value[sp])
        return false;
    *registers = path.registers;
    return true;
}

/* The first code of a thread clears the frame pointer just before its only call. */
static bool starts_thread(struct process *process, uint64_t pc)
{
    uint8_t code[6];
    return process->arch->id == ARCH_X64 &&
           memory_readable(process_read(process, pc - sizeof code, code, sizeof code)) &&
           memcmp(code, "\x31\xed\x5f\x41\xff\xd1", sizeof code) == 0;
}

static uint64_t function_start(struct process *process, uint64_t address)
{
    struct image *image = process_image_at(process, address);
    return image ? image_function_start(process, image, address) : 0;
}

enum native_step code_step(struct process *process, struct registers *registers, bool interrupted)
{
    if (!interrupted && starts_thread(process, registers->pc))
        return NATIVE_STEP_OUTERMOST;
    bool stepped = step_by_prologue(process, registers, function_start(process, registers->pc - !interrupted)) ||
                   step_by_epilogue(process, registers);
    return stepped ? NATIVE_STEP_TABLES : NATIVE_STEP_FAILED;
}

/* Where a call arrives, through a stub of the procedure linkage table if need be; 0 when that cannot be told. */
static uint64_t destination(struct process *process, struct instruction call)
{
    struct instruction stub;
    if (call.target && decode_at(process, call.target, &stub) && stub.flow == FLOW_JUMP)
        call = stub;
    if (call.slot)
        process_read_u64(process, call.slot, &call.target);
    return call.target;
}

static bool may_lead_to(struct process *process, uint64_t return_address, uint64_t pc)
{
    struct instruction call;
    if (!may_be_code(process, return_address))
        return false;
    if (is_signal_return(process, return_address))
        return true;
    if (!call_before(process, return_address, &call))
        return false;
    uint64_t target = destination(process, call), start = function_start(process, pc - 1);
    if (!target || process_image_at(process, target) != process_image_at(process, pc))
        return !target || process->arch->id == ARCH_ARM64; /* destination() cannot follow arm64's stubs */
    return start ? target == start : pc - target < LARGEST_FUNCTION;
}

static bool starts_frame_chain(struct process *process, struct registers registers)
{
    for (unsigned links = 0; links < CONVINCING_CHAIN; links++)
        if (!frame_pointer_step(process, &registers) || !may_be_code(process, registers.pc))
            return false;
    return true;
}

/* Without code, a return address cannot be checked, so look for a saved frame pointer instead. This can skip frames. */
static bool scan_for_frame_chain(struct process *process, struct registers *registers)
{
    const struct arch *arch = process->arch;
    struct registers guess = *registers;
    uint64_t frame = registers->value[arch->fp];
    for (size_t i = 0; i < MAX_RETURN_SCAN_WORDS; i++) {
        register_set(&guess, arch->fp, frame);
        if (starts_frame_chain(process, guess)) {
            *registers = guess;
            return frame_pointer_step(process, registers);
        }
        if (!process_read_u64(process, registers->value[arch->sp] + i * WORD, &frame))
            break;
    }
    return false;
}

bool scan_step(struct process *process, struct registers *registers)
{
    if (!process_view(process, registers->pc - 1).data)
        return scan_for_frame_chain(process, registers);
    unsigned sp = process->arch->sp;
    uint64_t address = registers->value[sp], word;
    for (size_t i = 0; i < MAX_RETURN_SCAN_WORDS && process_read_u64(process, address, &word); i++) {
        address += WORD;
        word &= process->dump->code_address_mask;
        if (may_lead_to(process, word, registers->pc)) {
            registers->pc = word;
            registers->value[sp] = address;
            registers->known &= process->arch->callee_saved;
            return true;
        }
    }
    return false;
}
