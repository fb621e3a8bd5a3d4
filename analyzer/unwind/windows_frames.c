#include "unwind/windows_frames.h"

#include "arch/instruction.h"
#include "base/budgets.h"
#include "image/symbols.h"

enum {
    WORD = 8,
    CONTEXT_ALIGNMENT = 16,
    CONTEXT_CODE_SEGMENT = 56,
    USER_CODE_SEGMENT = 0x33,
    DISPATCHER_RECORD = 0x4f0, /* from the CONTEXT, which lies at the dispatcher's stack pointer */
    DISPATCHER_FRAME_REACH = 64 << 10,
    STARTUP_INFO_SIZE = 104,
    WAIT_FRAMES_SIZE = 1024,
    FUNCTION_ALIGNMENT = 16,
};

static bool read_record(struct process *process, uint64_t address, struct windows_exception *exception)
{
    uint8_t record[EXCEPTION_RECORD_SIZE];
    bool read = dump_read(process->dump, address, record, sizeof record);
    *exception = read_exception_record((struct bytes){record, read ? sizeof record : 0});
    return exception->code;
}

/* Of code that was stopped a little further up this stack. */
static bool read_context(struct process *process, uint64_t address, struct registers *registers)
{
    uint8_t context[X64_CONTEXT_SIZE];
    uint32_t segments;
    return address % CONTEXT_ALIGNMENT == 0 && process_read_u32(process, address + CONTEXT_CODE_SEGMENT, &segments) &&
           (uint16_t)segments == USER_CODE_SEGMENT && dump_read(process->dump, address, context, sizeof context) &&
           read_x64_context((struct bytes){context, sizeof context}, registers) &&
           registers->value[X64_RSP] - address < DISPATCHER_FRAME_REACH;
}

bool dispatcher_step(struct process *process, struct registers *registers, struct signal_frame *signal)
{
    uint64_t sp = registers->value[X64_RSP];
    struct registers fault;
    struct windows_exception exception;
    if (!read_context(process, sp, &fault) || !read_record(process, sp + DISPATCHER_RECORD, &exception) ||
        exception.address - fault.pc + 1 > 2) /* a breakpoint's two addresses can differ by one */
        return false;
    *registers = fault;
    *signal = (struct signal_frame){.name = windows_exception_signal(exception.code), .exception = exception};
    signal->has_fault_address = windows_fault_address(&exception, &signal->fault_address);
    return true;
}

bool find_dispatcher_frame(struct process *process, struct registers *registers, uint64_t end,
                           struct signal_frame *signal)
{
    uint64_t start = registers->value[X64_RSP], return_address;
    for (uint64_t slot = start;
         slot < end && slot - start < MAX_STACK_SEARCH && process_read_u64(process, slot, &return_address);
         slot += WORD) {
        struct registers found = {0};
        register_set(&found, X64_RSP, slot + WORD);
        if (dispatcher_step(process, &found, signal) && process_image_at(process, return_address)) {
            *registers = found;
            return true;
        }
    }
    return false;
}

static bool is_blank_startup_info(struct process *process, uint64_t address)
{
    uint64_t word;
    for (uint64_t offset = 0; offset < STARTUP_INFO_SIZE; offset += WORD)
        if (!process_read_u64(process, address + offset, &word) || word != (offset ? 0 : STARTUP_INFO_SIZE))
            return false;
    return true;
}

/* Just above the frames of the wait lie a return address into the runtime, and then the argument of CreateProcess. */
bool waits_for_createdump(struct process *process, const struct image *runtime, const struct registers *registers)
{
    bool in_runtime = false;
    uint64_t sp = registers->value[X64_RSP], word;
    for (uint64_t offset = 0; runtime && offset < WAIT_FRAMES_SIZE && process_read_u64(process, sp + offset, &word);
         offset += WORD) {
        in_runtime |= word >= runtime->start && word < runtime->end;
        if (in_runtime && word == STARTUP_INFO_SIZE && is_blank_startup_info(process, sp + offset))
            return true;
    }
    return false;
}

/* A handler is given two pointers side by side, to the record and to the CONTEXT. */
struct windows_exception find_raised_exception(struct process *process, const struct registers *registers)
{
    uint64_t start = registers->value[X64_RSP], record, context;
    for (uint64_t slot = start; slot - start < MAX_STACK_SEARCH && process_read_u64(process, slot, &record) &&
                                process_read_u64(process, slot + WORD, &context);
         slot += WORD) {
        struct registers thrower;
        struct windows_exception exception;
        if (record - slot < MAX_STACK_SEARCH && context - slot < MAX_STACK_SEARCH &&
            read_context(process, context, &thrower) && read_record(process, record, &exception) &&
            process_image_at(process, exception.address) && process_image_at(process, thrower.pc))
            return exception;
    }
    return (struct windows_exception){0};
}

static bool may_be_return_address(struct process *process, uint64_t address)
{
    struct image *image = process_image_at(process, address);
    const struct dump_segment *segment = image ? dump_segment_at(process->dump, address) : NULL;
    if (!image || (process->dump->lists_all_mappings && (!segment || !segment->executable)))
        return false;
    uint8_t code[MAX_INSTRUCTION_SIZE];
    /* Without the code, at least leave out most pointers to functions and to data, which are aligned. */
    if (!dump_read(process->dump, address - sizeof code, code, sizeof code) &&
        (!image_file(process, image)->contents.data ||
         !memory_readable(process_read(process, address - sizeof code, code, sizeof code))))
        return address % (process->dump->lists_all_mappings ? FUNCTION_ALIGNMENT : WORD);
    struct instruction call;
    for (const uint8_t *size = process->arch->call_sizes; *size; size++)
        if (decode_x64((struct bytes){code + sizeof code - *size, *size}, address - *size, &call) &&
            call.flow == FLOW_CALL && call.size == *size)
            return true;
    return false;
}

bool windows_scan_step(struct process *process, struct registers *registers, uint64_t end)
{
    uint64_t slot = registers->value[X64_RSP], word;
    for (size_t i = 0; i < MAX_RETURN_SCAN_WORDS && slot < end && process_read_u64(process, slot, &word); i++) {
        slot += WORD;
        /* The calling convention aligns the stack at each call. */
        if (slot % CONTEXT_ALIGNMENT == 0 && may_be_return_address(process, word)) {
            registers->pc = word;
            registers->value[X64_RSP] = slot;
            registers->known &= process->arch->callee_saved;
            return true;
        }
    }
    return false;
}
