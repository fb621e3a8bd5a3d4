/* From a MethodTable to its record in the metadata, and back. */
#include <inttypes.h>

#include "aot/classes.h"
#include "aot/program.h"
#include "base/budgets.h"
#include "clr/types/names.h"

struct type_map {
    mapped_type_list types;
    struct map by_name; /* the answers of aot_core_type() */
};

static int compare_types(const void *left, const void *right)
{
    return compare_u64(((const struct mapped_type *)left)->method_table,
                       ((const struct mapped_type *)right)->method_table);
}

static struct type_map *type_map(struct program *program)
{
    if (program->type_map)
        return program->type_map;
    struct type_map *map = program->type_map = arena_new(&program->clr->arena, struct type_map);
    struct section references = program_section(program, SECTION_REFERENCES);
    struct native_table_walk walk = native_table_start(program_section_bytes(program, SECTION_TYPE_MAP));
    for (struct cursor entry; map->types.count < MAX_TYPES && native_table_next(&walk, &entry);) {
        struct mapped_type type = {.method_table = program_reference(program, references, native_unsigned(&entry))};
        type.record = native_token(&program->metadata, native_unsigned(&entry));
        if (type.method_table && !entry.failed)
            vector_push(&map->types, type);
    }
    vector_sort(&map->types, compare_types);
    return map;
}

const mapped_type_list *aot_mapped_types(struct program *program)
{
    return &type_map(program)->types;
}

void aot_type_map_free(struct program *program)
{
    if (!program->type_map)
        return;
    vector_free(&program->type_map->types);
    map_free(&program->type_map->by_name);
}

struct native_handle aot_type_record(struct program *program, uint64_t method_table)
{
    const struct type_map *map = type_map(program);
    uint64_t definition = aot_type_definition(program->clr, method_table);
    size_t place = vector_lower_bound(&map->types, method_table, definition);
    return place < map->types.count && map->types.items[place].method_table == definition
               ? map->types.items[place].record
               : (struct native_handle){0};
}

static const char *name_without_record(struct program *program, uint64_t method_table)
{
    struct clr *clr = program->clr;
    const struct aot_class *class = is_class_handle(method_table) ? aot_class_of_handle(program, method_table) : NULL;
    if (class)
        return class->name;
    if (aot_is_statics_type(clr, method_table))
        return "<statics>";
    if (method_table == clr_global_or_zero(clr, global_g_pStringClass))
        return "System.String";
    if (method_table == clr_global_or_zero(clr, global_g_pObjectClass))
        return "System.Object";
    return crash_text_type_name(program, method_table);
}

static bool append_pointer(struct clr *clr, uint64_t method_table, struct text *name)
{
    struct text suffixes = {0};
    const char *suffix;
    while (suffixes.length < MAX_TYPE_DEPTH && (suffix = aot_pointer_suffix(clr, method_table)) != NULL) {
        text_append(&suffixes, suffix);
        method_table = clr_read_or_zero(clr, method_table, MethodTable_m_pPerInstInfo);
    }
    bool named =
        native_append_type_name(&program_of(clr)->metadata, aot_type_record(program_of(clr), method_table), name);
    text_append(name, text_string(&suffixes));
    text_free(&suffixes);
    return named;
}

bool aot_append_definition(struct clr *clr, uint64_t method_table, struct text *name)
{
    struct program *program = program_of(clr);
    size_t start = name->length;
    if (aot_pointer_suffix(clr, method_table)
            ? append_pointer(clr, method_table, name)
            : native_append_type_name(&program->metadata, aot_type_record(program, method_table), name))
        return true;
    text_truncate(name, start);
    const char *known = name_without_record(program, method_table);
    uint64_t offset = aot_type_definition(clr, method_table) - program->whole.base;
    /* The offset is the same in every run of the program, and its symbol file can name it. */
    if (!known && offset < program->whole.size)
        text_format(name, "%s!0x%" PRIx64, program->whole.file_name, offset);
    else if (known)
        text_append(name, known);
    return name->length > start;
}

struct module *aot_method_table_module(struct clr *clr, const struct method_table *table)
{
    struct program *program = program_of(clr);
    const struct aot_class *class =
        is_class_handle(table->address) ? aot_class_of_handle(program, table->address) : NULL;
    return class ? class->assembly : program_assembly_of(program, aot_type_record(program, table->address));
}

static uint64_t search_types(struct program *program, const char *full_name)
{
    struct text name = {0};
    uint64_t found = 0;
    const struct module *core = program_assembly_named(program, CORE_LIBRARY);
    vector_each (type, &type_map(program)->types) {
        text_truncate(&name, 0);
        if (native_type_may_be(&program->metadata, type->record, full_name) &&
            native_append_type_name(&program->metadata, type->record, &name) &&
            strcmp(text_string(&name), full_name) == 0 && program_assembly_of(program, type->record) == core) {
            found = type->method_table;
            break;
        }
    }
    text_free(&name);
    return found;
}

uint64_t aot_core_type(struct clr *clr, const char *full_name)
{
    struct program *program = program_of(clr);
    struct map *known = &type_map(program)->by_name;
    if (!map_has(known, hash_of_name(full_name))) {
        uint64_t type = search_types(program, full_name);
        /* A class of static members has no MethodTable. */
        const struct aot_class *class = type ? NULL : aot_framework_class(program, full_name);
        map_put_address(known, hash_of_name(full_name), class && !class->size ? class->handle : type);
    }
    return map_get_address(known, hash_of_name(full_name));
}
