#include "target/variables.h"

#include "clr/code/source_line.h"
#include "clr/objects/field.h"
#include "clr/types/chunk_owner.h"
#include "clr/types/names.h"
#include "clr/types/type_lookup.h"
#include "metadata/variable_place.h"

enum {
    IL_FORMAT_MASK = 3,
    IL_FAT_FORMAT = 3,
    IL_FAT_HEADER_SIZE = 12,
    IL_LOCALS_TOKEN = 8,
    X64_AMBIENT_SP = 17,
    ARM64_AMBIENT_SP = 34,
};

struct reader {
    struct clr *clr;
    const struct registers *registers;
    struct module *module;
    struct type_arguments of_type, of_method;
    struct bytes places;
    uint32_t native_offset;
    variable_list variables;
};

/* The JIT numbers registers as instructions do. */
static unsigned dwarf_register(const struct arch *arch, uint32_t number)
{
    if (number == (arch->id == ARCH_X64 ? X64_AMBIENT_SP : ARM64_AMBIENT_SP))
        return arch->sp;
    return arch_register(arch, number);
}

static size_t size_of_type(const struct reader *reader, struct bytes type)
{
    enum element_type element = bytes_u8(type, 0);
    if (element == ELEMENT_VALUE_TYPE || element == ELEMENT_TYPE_VARIABLE || element == ELEMENT_METHOD_VARIABLE)
        element = type_element(
            reader->clr, clr_signature_type(reader->clr, reader->module, type, reader->of_type, reader->of_method));
    return element_size(element);
}

static bool read_value(const struct reader *reader, struct bytes type, struct variable *variable)
{
    struct process *process = reader->clr->process;
    struct variable_place place;
    enum debug_info_format format = (enum debug_info_format)clr_value_or_zero(reader->clr, constant_debug_info_format);
    if (!variable_place(reader->places, format, (uint32_t)reader->variables.count, reader->native_offset, &place) ||
        !register_known(reader->registers, dwarf_register(process->arch, place.base)))
        return false;
    uint64_t word = reader->registers->value[dwarf_register(process->arch, place.base)];
    size_t size = size_of_type(reader, type);
    if (place.in_memory)
        variable->address = word + place.offset;
    if (place.is_indirect && place.in_memory && !process_read_u64(process, variable->address, &word))
        return false;
    if (place.is_indirect)
        variable->address = word;
    if (place.in_memory || place.is_indirect)
        return memory_readable(process_read(process, variable->address, &variable->value, size));
    memcpy(&variable->value, &word, size);
    return true;
}

static void add_variable(struct reader *reader, const char *name, bool is_local, struct bytes type)
{
    struct variable variable = {.name = name, .is_local = is_local};
    variable.has_value = read_value(reader, type, &variable);
    vector_push(&reader->variables, variable);
}

static struct bytes signature_of_locals(const struct module *module, const struct metadata *metadata, uint32_t rva)
{
    struct pe_range range = {rva, IL_FAT_HEADER_SIZE};
    struct bytes header = module->image && rva ? pe_image_optional_bytes(module->image, range) : (struct bytes){0};
    if ((bytes_u8(header, 0) & IL_FORMAT_MASK) != IL_FAT_FORMAT)
        return (struct bytes){0};
    return metadata_blob_cell(metadata, TABLE_STAND_ALONE_SIG, token_row(bytes_u32(header, IL_LOCALS_TOKEN)), 0);
}

static void add_all(struct reader *reader, const struct metadata *metadata, uint32_t row)
{
    struct method_definition definition;
    struct signature_types arguments = {0}, locals = {0};
    if (metadata_method(metadata, row, &definition) &&
        metadata_signature_types(metadata, definition.signature, &arguments)) {
        if (arguments.has_this)
            add_variable(reader, "this", false, (struct bytes){0});
        for (uint32_t i = 0; i < arguments.count; i++)
            add_variable(reader, metadata_parameter_name(metadata, row, i + 1), false, arguments.items[i]);
        if (metadata_signature_types(metadata, signature_of_locals(reader->module, metadata, definition.rva), &locals))
            vector_each (type, &locals)
                add_variable(reader, NULL, true, *type);
    }
    vector_free(&arguments);
    vector_free(&locals);
}

variable_list frame_variables(struct clr *clr, const struct frame *frame, const struct registers *registers)
{
    struct reader reader = {.clr = clr, .registers = registers};
    struct method method;
    struct method_table table;
    if (frame->kind != FRAME_MANAGED || !frame->code || !method_read(clr, frame->method, &method) ||
        method.kind == METHOD_DYNAMIC)
        return reader.variables;
    reader.module = clr_method_module(clr, frame->method);
    const struct metadata *metadata = module_metadata(clr, reader.module);
    if (!metadata)
        return reader.variables;
    if (method_table_read(clr, chunk_owner(clr, method.chunk), &table))
        reader.of_type = method_table_arguments(clr, &table);
    reader.of_method = method_arguments(clr, &method);
    struct arena arena = {0};
    reader.places = clr_variable_places(clr, frame->code, &arena);
    reader.native_offset = (uint32_t)(frame->ip - frame->code->method_start);
    add_all(&reader, metadata, method.row);
    arena_free(&arena);
    return reader.variables;
}
