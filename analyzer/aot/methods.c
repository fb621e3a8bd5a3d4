/* From an address to its method, by the unwind tables, and from a method to its name. */
#include "aot/program.h"
#include "base/budgets.h"
#include "image/symbols.h"
#include "image/unwind_tables.h"

enum {
    /* The compiler's unwind entries all have one form, with relative pointers of four bytes. */
    ENTRY_START = 8,
    ENTRY_SIZE = 12,
    ENTRY_LANGUAGE_DATA = 17,
    DATA_KIND_MASK = 3, /* 0 for a method's main body */
    DATA_DISTANCE_TO_METHOD = 5,

    CELL_NAME = 8,
    CELL_LIBRARY = 16,
    /* lea REGISTER, [rip + DISTANCE] */
    LEA_MASK = 0xc7fffb,
    LEA_RIP_RELATIVE = 0x058d48,
    LEA_DISTANCE = 3,
    LEA_SIZE = 7,

    /* Flags of an entry of the reflection table. */
    HAS_METADATA_HANDLE = 0x4,
    HAS_ENTRY_POINT = 0x20,
};

struct method_map {
    native_method_list methods; /* sorted */
};

static void add_reflected_methods(struct program *program, native_method_list *methods)
{
    struct section references = program_section(program, SECTION_REFERENCES);
    struct native_table_walk walk = native_table_start(program_section_bytes(program, SECTION_REFLECTED_METHODS));
    uint32_t needed = HAS_ENTRY_POINT | (program->release->marks_metadata_handles ? HAS_METADATA_HANDLE : 0);
    for (struct cursor entry; methods->count < MAX_AOT_METHODS && native_table_next(&walk, &entry);) {
        struct native_method method = {0};
        if ((native_unsigned(&entry) & needed) != needed)
            continue;
        uint32_t record = native_token(&program->metadata, native_unsigned(&entry)).offset;
        method.owner = aot_type_record(program, program_reference(program, references, native_unsigned(&entry)));
        method.address = program_reference(program, references, native_unsigned(&entry));
        if (!entry.failed && method.owner.kind && native_method_read(&program->metadata, record, &method))
            vector_push(methods, method);
    }
}

/* The compiler folds equal bodies into one. Any order of their names would do, as long as it is always the same. */
static int compare_methods(const void *left, const void *right)
{
    const struct native_method *one = left, *other = right;
    if (one->address != other->address)
        return compare_u64(one->address, other->address);
    return one->owner.offset != other->owner.offset ? compare_u64(one->owner.offset, other->owner.offset)
                                                    : compare_u64(one->name, other->name);
}

/* The stack trace table leaves out the methods that are open to reflection. */
const native_method_list *aot_methods(struct program *program)
{
    if (!program->method_map) {
        program->method_map = arena_new(&program->clr->arena, struct method_map);
        native_method_list *methods = &program->method_map->methods;
        native_stack_trace_methods(&program->metadata, program_section_bytes(program, SECTION_STACK_TRACE),
                                   program_section(program, SECTION_STACK_TRACE).start, methods);
        add_reflected_methods(program, methods);
        vector_sort(methods, compare_methods);
    }
    return &program->method_map->methods;
}

static const struct native_method *method_at(struct program *program, uint64_t address)
{
    const native_method_list *methods = aot_methods(program);
    size_t place = vector_lower_bound(methods, address, address);
    return place < methods->count && methods->items[place].address == address ? &methods->items[place] : NULL;
}

void aot_method_map_free(struct program *program)
{
    if (program->method_map)
        vector_free(&program->method_map->methods);
}

bool has_trace_table(struct program *program)
{
    return program_section_bytes(program, SECTION_STACK_TRACE).size > sizeof(uint32_t);
}

static bool is_managed_code(const struct program *program, uint64_t address)
{
    return address - program->code.start < program->code.size;
}

/* A catch or finally block is a function of its own, whose language data leads back to its method. */
static bool read_function(struct program *program, uint64_t address, struct code *code)
{
    struct process *process = program->clr->process;
    uint64_t entry =
        search_eh_frame_header(process, image_unwind_tables(process, program->clr->image).eh_frame_header, address);
    uint64_t start = program_follow(program, entry + ENTRY_START),
             data = program_follow(program, entry + ENTRY_LANGUAGE_DATA);
    uint32_t size, kind, distance = 0;
    if (!entry || !process_read_u32(process, entry + ENTRY_SIZE, &size) || address - start >= size ||
        !process_read_u32(process, data, &kind) ||
        (kind & DATA_KIND_MASK && !process_read_u32(process, data + DATA_DISTANCE_TO_METHOD, &distance)) ||
        !is_managed_code(program, start - distance))
        return false;
    code->start = start;
    code->end = start + size;
    code->method_start = start - distance;
    return true;
}

static bool is_in_program(const struct program *program, uint64_t address)
{
    return address - program->whole.base < program->whole.size;
}

/* A cell has the function's address once it is known, its name, and its library's cell, which has a name too. */
static bool is_import_cell(struct program *program, uint64_t cell)
{
    struct clr *clr = program->clr;
    const struct dump_segment *segment = dump_segment_at(clr->process->dump, cell);
    uint64_t function = clr_pointer_or_zero(clr, cell), library = clr_pointer_or_zero(clr, cell + CELL_LIBRARY);
    if (cell % 8 || !segment || !segment->writable || !is_in_program(program, cell) ||
        !is_in_program(program, library) || !function || is_in_program(program, function) ||
        !process_image_at(clr->process, function))
        return false;
    uint64_t name = clr_pointer_or_zero(clr, cell + CELL_NAME),
             library_name = clr_pointer_or_zero(clr, library + CELL_NAME);
    return is_in_program(program, name) && is_in_program(program, library_name);
}

/* No table marks the stub of a P/Invoke, but only such a stub takes the address of an import's cell. */
static bool is_native_call(struct program *program, const struct code *code)
{
    struct bytes body = process_view(program->clr->process, code->method_start);
    uint64_t size = code->start == code->method_start ? code->end - code->start : 0;
    for (uint64_t offset = 0; offset + LEA_SIZE <= size && offset < MAX_IMPORT_STUB_SIZE; offset++)
        if ((bytes_u32(body, offset) & LEA_MASK) == LEA_RIP_RELATIVE &&
            is_import_cell(program,
                           code->start + offset + LEA_SIZE + sign_extend(bytes_u32(body, offset + LEA_DISTANCE), 32)))
            return true;
    return false;
}

static bool runs_finalizers(struct program *program, const struct code *code)
{
    const struct native_method *method = method_at(program, code->method);
    return method && native_type_may_be(&program->metadata, method->owner, "__Finalizer") &&
           program_assembly_of(program, method->owner) == program_assembly_named(program, CORE_LIBRARY);
}

const struct code *aot_code_at(struct clr *clr, uint64_t address)
{
    struct program *program = program_of(clr);
    if (!is_managed_code(program, address) || map_has(&clr->code_at, address))
        return map_get(&clr->code_at, address);
    struct code *code = arena_new(&clr->arena, struct code);
    *code = (struct code){.kind = CODE_IN_PROGRAM, .image_owner = &program->whole};
    if (!read_function(program, address, code))
        code->method_start = crash_text_method_at(program, address);
    code->method = code->method_start;
    code->record = is_native_call(program, code) ? "PInvoke" : runs_finalizers(program, code) ? FINALIZER_LOOP : NULL;
    /* What the table of all methods omits, the compiler made up. It counts as native code, as it is in CoreCLR. */
    if (code->method && has_trace_table(program) && !method_at(program, code->method) && !code->record)
        code = NULL;
    map_put(&clr->code_at, address, code);
    return code;
}

/* Code that the compiler made up has no lines of its own, and would seem to continue the function before it. */
bool aot_source_line(struct clr *clr, const struct code *code, uint64_t address, struct source_line *place)
{
    struct source_line before;
    return image_source_line(clr->process, clr->image, address, &place->file, &place->line) &&
           !(image_source_line(clr->process, clr->image, code->method_start - 1, &before.file, &before.line) &&
             before.line == place->line && strcmp(before.file, place->file) == 0);
}

bool aot_method_read(struct clr *clr, uint64_t address, struct method *method)
{
    *method = (struct method){.address = address, .kind = METHOD_IL};
    return is_managed_code(program_of(clr), address);
}

/* For a method that the metadata lacks: as the runtime printed it, or as the symbol file spells it. */
static const char *name_without_record(struct program *program, uint64_t method)
{
    struct symbol symbol;
    const char *name = crash_text_method_name(program, method);
    if (name || !is_managed_code(program, method))
        return name;
    return image_symbol_at(program->clr->process, program->clr->image, method, &symbol) ? symbol.name : NULL;
}

bool aot_append_method_name(struct clr *clr, uint64_t address, enum method_name_part part, struct text *name)
{
    struct program *program = program_of(clr);
    const struct native_method *method = method_at(program, address);
    if (method && part == METHOD_OWNER_NAME)
        return native_append_type_name(&program->metadata, method->owner, name);
    if (method)
        return (part == METHOD_SIMPLE_NAME ? native_append_simple_name : native_append_method_name)(&program->metadata,
                                                                                                    method, name);
    const char *other = part == METHOD_FULL_NAME ? name_without_record(program, address) : NULL;
    if (other)
        text_append(name, other);
    return other;
}

struct module *aot_method_module(struct clr *clr, uint64_t address)
{
    struct program *program = program_of(clr);
    const struct native_method *method = method_at(program, address);
    if (method)
        return program_assembly_of(program, method->owner);
    const char *name = has_trace_table(program) ? NULL : name_without_record(program, address);
    if (!name || !strpbrk(name, "._"))
        return NULL;
    if (starts_with(name, "S_P_") || starts_with(name, "System") || starts_with(name, "Internal.") ||
        starts_with(name, "String__"))
        return program_assembly_named(program, CORE_LIBRARY);
    return &program->whole;
}
