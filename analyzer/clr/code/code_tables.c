#include "clr/code/code_tables.h"

#include "base/budgets.h"
#include "clr/types/names.h"
#include "metadata/debug_info.h"

enum {
    SECTION_EXCEPTION_INFO = 104,
    LOOKUP_ENTRY_SIZE = 8,
    CLAUSE_SIZE = 24,
    CLAUSE_HOLDS_TYPE = 0x10000000, /* in place of its token */
    HANDLER_RVA_SIZE = 4,
};

static uint64_t x64_unwind_size(uint32_t header, uint32_t extension)
{
    (void)extension;
    return 4 + 4 * (((header >> 16 & UINT8_MAX) + UINT64_C(1)) / 2);
}

static uint64_t arm64_unwind_size(uint32_t header, uint32_t extension)
{
    bool extended = !(header >> 22), has_epilog_list = !(header >> 21 & 1);
    uint64_t epilogs = extended ? extension & UINT16_MAX : header >> 22 & 31;
    uint64_t code_words = extended ? extension >> 16 & UINT8_MAX : header >> 27;
    return 4 * (1 + extended + has_epilog_list * epilogs + code_words);
}

/* In an image, the GC info follows the main body's unwind data and the address of its exception handler. */
static uint64_t ready_to_run_gc_info(struct clr *clr, const struct code *code)
{
    static uint64_t (*const UNWIND_SIZE[])(uint32_t,
                                           uint32_t) = {[ARCH_X64] = x64_unwind_size, [ARCH_ARM64] = arm64_unwind_size};
    const struct code *body = clr_code_at(clr, code->method_start);
    uint32_t words[2];
    if (!body || !body->unwind_info || !code_read(clr, body, body->unwind_info, words, sizeof words))
        return 0;
    return body->unwind_info + UNWIND_SIZE[clr->process->dump->arch->id](words[0], words[1]) + HANDLER_RVA_SIZE;
}

uint64_t code_gc_info_address(struct clr *clr, const struct code *code)
{
    if (!code->method_start || !clr_has(clr, constant_gc_info_version))
        return 0;
    return code->kind == CODE_JIT ? clr_read_or_zero(clr, code->header, RealCodeHeader_phdrJitGCInfo)
                                  : ready_to_run_gc_info(clr, code);
}

/* For data whose size is not known: the rest of the image's section from an RVA on. */
static struct bytes rest_of_section(struct pe_image *image, uint64_t rva)
{
    const struct pe_headers *headers = image ? pe_image_headers(image) : NULL;
    for (unsigned i = 0; headers && i < headers->section_count; i++) {
        struct pe_section section = pe_section(headers, i);
        if (rva - section.rva < section.size)
            return pe_image_optional_bytes(
                image, (struct pe_range){(uint32_t)rva, (uint32_t)(section.rva + section.size - rva)});
    }
    return (struct bytes){0};
}

bool code_gc_info(struct clr *clr, const struct code *code, struct gc_info *info)
{
    uint64_t address = code_gc_info_address(clr, code);
    const struct module *owner = code->image_owner;
    struct bytes bytes = address && owner ? rest_of_section(owner->image, address - owner->base) : (struct bytes){0};
    if (address && !bytes.data)
        bytes = process_view(clr->process, address);
    return gc_info_read(bytes, clr->process->dump->arch, (unsigned)clr_value_or_zero(clr, constant_gc_info_version),
                        info);
}

static bool read_jit_clauses(struct clr *clr, const struct code *code, clause_list *clauses)
{
    uint64_t table, count = 0;
    if (!clr_read(clr, code->header, RealCodeHeader_phdrJitEHInfo, &table) ||
        (table && !process_read_u64(clr->process, table - sizeof count, &count)) || count > MAX_FUNCLETS)
        return false;
    for (uint64_t i = 0; i < count; i++) {
        uint8_t raw[CLAUSE_SIZE];
        uint64_t clause = table + clr_value_or_zero(clr, EE_ILEXCEPTION_Clauses) +
                          i * clr_value_or_zero(clr, sizeof_EE_ILEXCEPTION_CLAUSE);
        if (!memory_readable(process_read(clr->process, clause, raw, sizeof raw)))
            return false;
        vector_push(clauses, compiled_clause((struct bytes){raw, sizeof raw}));
        /* The JIT's clause has a wider last member. */
        vector_last(clauses)->token_or_filter = (uint32_t)clr_pointer_or_zero(clr, clause + CLAUSE_SIZE);
    }
    return true;
}

/* The section pairs each method's RVA with that of its clauses, which end where the next method's start. */
static bool read_ready_to_run_clauses(const struct code *code, clause_list *clauses)
{
    struct pe_image *image = code->image_owner ? code->image_owner->image : NULL;
    uint16_t version = 0;
    struct bytes lookup = image ? ready_to_run_section(image, SECTION_EXCEPTION_INFO, &version) : (struct bytes){0};
    for (size_t entry = 0; entry + LOOKUP_ENTRY_SIZE < lookup.size; entry += LOOKUP_ENTRY_SIZE) {
        if (bytes_u32(lookup, entry) != code->method_start - code->image_owner->base)
            continue;
        uint32_t start = bytes_u32(lookup, entry + 4), end = bytes_u32(lookup, entry + LOOKUP_ENTRY_SIZE + 4);
        struct bytes table = pe_image_optional_bytes(image, (struct pe_range){start, end - start});
        for (size_t i = 0; i < table.size / CLAUSE_SIZE && i < MAX_FUNCLETS; i++)
            vector_push(clauses, compiled_clause(bytes_from(table, i * CLAUSE_SIZE)));
        return table.data;
    }
    return version;
}

bool code_clauses(struct clr *clr, const struct code *code, clause_list *clauses)
{
    return code->kind == CODE_JIT ? read_jit_clauses(clr, code, clauses) : read_ready_to_run_clauses(code, clauses);
}

const char *clause_type_name(struct clr *clr, const struct code *code, const struct exception_clause *clause,
                             struct arena *arena)
{
    struct method method;
    struct text name = {0};
    struct metadata *metadata = module_metadata(clr, clr_method_module(clr, code->method));
    /* The tokens of a dynamic method mean nothing to its module. */
    bool named = metadata && method_read(clr, code->method, &method) && method.kind != METHOD_DYNAMIC &&
                 !(clause->flags & CLAUSE_HOLDS_TYPE) &&
                 metadata_append_token_name(metadata, clause->token_or_filter, &name);
    const char *spelled = text_finish(&name, arena);
    return named ? spelled : NULL;
}

bool code_is_filter(struct clr *clr, const struct code *code)
{
    clause_list clauses = {0};
    bool found = false;
    code_clauses(clr, code, &clauses);
    vector_each (clause, &clauses)
        found |= clause->flags & CLAUSE_FILTER && clause->token_or_filter == code->start - code->method_start;
    vector_free(&clauses);
    return found;
}

struct bytes method_il(struct clr *clr, uint64_t address)
{
    struct method method;
    struct method_definition definition;
    struct module *module = clr_method_module(clr, address);
    struct metadata *metadata = module_metadata(clr, module);
    if (!metadata || !method_read(clr, address, &method) || method.kind == METHOD_DYNAMIC ||
        method.kind == METHOD_ARRAY || !metadata_method(metadata, method.row, &definition) || !definition.rva)
        return (struct bytes){0};
    struct bytes bytes = rest_of_section(module->image, definition.rva);
    uint64_t loaded = module->image ? pe_image_address(module->image, definition.rva) : 0;
    return bytes.data || !loaded ? bytes : process_view(clr->process, loaded);
}
