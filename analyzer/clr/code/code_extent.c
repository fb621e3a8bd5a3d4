#include "clr/code/code_extent.h"

#include "base/budgets.h"
#include "image/unwind_tables.h"
#include "metadata/debug_info.h"

/* A ReadyToRun image's table of exception clauses. */
enum {
    SECTION_EXCEPTION_INFO = 104,
    LOOKUP_ENTRY_SIZE = 8, /* the method's RVA, then that of its clauses */
    CLAUSE_SIZE = 24,
    CLAUSE_HANDLER_END = 16,
};

enum {
    LONGEST_PADDING = 64,
};

/* How far from its start the method's handlers reach: 0 when it has none, and UINT64_MAX when the table is absent. */
static uint64_t handlers_end(const struct module *module, uint64_t method_start)
{
    struct bytes table = {0};
    if (module->image)
        table = ready_to_run_section(module->image, SECTION_EXCEPTION_INFO, NULL);
    if (!table.data)
        return module->image && pe_image_attach_file(module->image) ? 0 : UINT64_MAX;
    for (size_t offset = 0; offset + 2 * LOOKUP_ENTRY_SIZE <= table.size; offset += LOOKUP_ENTRY_SIZE) {
        if (module->base + bytes_u32(table, offset) != method_start)
            continue;
        struct pe_range range = {bytes_u32(table, offset + 4), 0};
        range.size = bytes_u32(table, offset + LOOKUP_ENTRY_SIZE + 4) - range.rva;
        struct bytes clauses = pe_image_optional_bytes(module->image, range);
        uint64_t end = clauses.data ? 0 : UINT64_MAX;
        for (size_t clause = 0; clause < clauses.size; clause += CLAUSE_SIZE)
            if (bytes_u32(clauses, clause + CLAUSE_HANDLER_END) > end)
                end = bytes_u32(clauses, clause + CLAUSE_HANDLER_END);
        return end;
    }
    return 0;
}

const struct code *clr_method_code_at(struct clr *clr, uint64_t address)
{
    const struct code *code = clr_code_at(clr, address);
    if (!code || !code->method)
        return NULL;
    if (!code->image_owner || code->start == code->method_start)
        return code;
    uint64_t end = handlers_end(code->image_owner, code->method_start);
    return end != UINT64_MAX && code->start - code->method_start < end ? code : NULL;
}

uint64_t code_method_end(struct clr *clr, const struct code *code)
{
    uint64_t end = code->end;
    for (uint64_t gap = 0; gap < LONGEST_PADDING && end - code->method_start < MAX_METHOD_SIZE; gap++) {
        const struct code *next = clr_method_code_at(clr, end + gap);
        if (next && next->method_start != code->method_start)
            break;
        if (next) {
            end = next->end;
            gap = UINT64_MAX;
        }
    }
    return end;
}

struct bytes read_code(struct process *process, struct clr *clr, uint64_t address, uint8_t *buffer, size_t size)
{
    const struct code *code = NULL;
    if (clr && !memory_readable(process_read(process, address, buffer, size)))
        code = clr_code_at(clr, address);
    for (; size; size--)
        if (code ? code_read(clr, code, address, buffer, size)
                 : memory_readable(process_read(process, address, buffer, size)))
            return (struct bytes){buffer, size};
    return (struct bytes){0};
}

bool follows_call(struct process *process, struct clr *clr, uint64_t address, struct instruction *call)
{
    struct image *image = process_image_at(process, address);
    if (image ? !image_is_code(process, image, address - 1) : !clr || !clr_method_code_at(clr, address - 1))
        return false;
    for (const uint8_t *next = process->arch->call_sizes; *next; next++) {
        uint8_t buffer[MAX_INSTRUCTION_SIZE];
        unsigned size = *next;
        struct bytes code = read_code(process, clr, address - size, buffer, size);
        if (decode_instruction(process->arch, code, address - size, call) && call->flow == FLOW_CALL &&
            call->size == size)
            return true;
    }
    return false;
}
