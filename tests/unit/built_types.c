/* Modules, types and methods of the built runtime. */
#include <stdio.h>
#include <string.h>

#include "built_runtime.h"

enum {
    TYPE_MAP_ROWS = 2048,
    METHOD_MAP_ROWS = 20000,
    ROWS_BETWEEN_TYPES = 700, /* of methods, so that tokens outgrow what a MethodDesc holds of them */
    FILLER_TYPES = 20,
    CHUNK_HEADER_SIZE = 24,
    CLASS_SIZE = 96,
    HAS_OWN_SLOTS = 0x28, /* for its entry point and its code */
};

static uint64_t add_map(struct built_runtime *runtime, uint64_t module, int offset, uint32_t rows)
{
    uint64_t table = take_memory(runtime, AREA_LOADER, 8 * (uint64_t)rows);
    set_member(runtime, module, offset + 8, table, 8);
    set_member(runtime, module, offset + 16, rows, 4);
    return table;
}

static uint64_t add_file(struct built_runtime *runtime, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/app/%s.dll", name);
    uint64_t file = take_memory(runtime, AREA_MALLOC, 128), image = take_memory(runtime, AREA_MALLOC, 256);
    uint64_t text = take_memory(runtime, AREA_MALLOC, 2 * sizeof path);
    for (int i = 0; path[i]; i++)
        set_member(runtime, text, 2 * i, (uint8_t)path[i], 2);
    set_member(runtime, file, runtime->shape.file_image, image, 8);
    poke(runtime, image + 16, text, 8);
    return file;
}

static void list_module(struct built_runtime *runtime, uint64_t module)
{
    uint64_t list = runtime->domain + (uint64_t)runtime->shape.assembly_list, count = peek_word(runtime, list);
    uint64_t element = take_memory(runtime, AREA_MALLOC, 64), assembly = take_memory(runtime, AREA_MALLOC, 64);
    poke(runtime, element, assembly, 8);
    poke(runtime, assembly + 16, module, 8);
    set_member(runtime, element, runtime->shape.listed_module, module, 8);
    poke(runtime, list, count + 1, 4);
    poke(runtime, list + 16, 5, 4); /* the size of the first block */
    poke(runtime, list + 24 + 8 * count, element, 8);
}

static struct built_module add_module(struct built_runtime *runtime, const char *name)
{
    const struct runtime_shape *shape = &runtime->shape;
    uint64_t address = take_memory(runtime, AREA_LOADER, 2048);
    poke(runtime, address, runtime->areas[AREA_TEXT].start + 0x8000, 8); /* its vtable */
    set_member(runtime, address, shape->module.name, place_text(runtime, name), 8);
    set_member(runtime, address, shape->module.file, add_file(runtime, name), 8);
    list_module(runtime, address);
    struct built_module module = {.address = address, .type_rows = 1};
    module.type_map = add_map(runtime, address, shape->module.type_map, TYPE_MAP_ROWS);
    module.method_map = add_map(runtime, address, shape->module.method_map, METHOD_MAP_ROWS);
    return module;
}

static void add_debug_names(struct built_runtime *runtime, uint64_t method, const char *name, const char *type_name,
                            uint64_t table)
{
    int first = runtime->shape.method.debug_names;
    if (first == ABSENT)
        return;
    set_member(runtime, method, first, place_text(runtime, name), 8);
    set_member(runtime, method, first + 8, place_text(runtime, type_name), 8);
    set_member(runtime, method, first + 16, place_text(runtime, "void *()"), 8);
    set_member(runtime, method, first + 24, table, 8);
}

static void add_methods(struct built_runtime *runtime, struct built_module *module, struct built_type *type,
                        const struct type_plan *plan)
{
    const struct runtime_shape *shape = &runtime->shape;
    unsigned count = 0, words = (unsigned)shape->method.size / 8 + 2, remainders = 1U << shape->method.remainder_bits;
    while (count < MOST_BUILT_METHODS && plan->methods[count])
        count++;
    if (!count)
        return;
    /* Older runtimes keep a pointer to the chunk's precodes before it. */
    type->chunk = take_memory(runtime, AREA_LOADER, 8 + CHUNK_HEADER_SIZE + UINT64_C(8) * words * count) + 8;
    poke(runtime, type->chunk, type->table, 8);
    poke(runtime, type->chunk + 16, count * words - 1, 1);
    poke(runtime, type->chunk + 17, count - 1, 1);
    poke(runtime, type->chunk + 18, (module->method_rows + 1) / remainders, 2);
    for (unsigned i = 0; i < count; i++) {
        struct built_method *method = &type->methods[i];
        method->address = type->chunk + CHUNK_HEADER_SIZE + UINT64_C(8) * words * i;
        method->row = module->method_rows + 1 + i;
        set_member(runtime, method->address, shape->method.token,
                   method->row % remainders | i * words << 16 | (unsigned)shape->method.stable_precode_flags, 4);
        set_member(runtime, method->address, shape->method.token + 4, i | HAS_OWN_SLOTS << 16, 4);
        add_debug_names(runtime, method->address, plan->methods[i], plan->name, type->table);
        poke(runtime, module->method_map + 8 * (uint64_t)method->row, method->address, 8);
    }
    module->method_rows += ROWS_BETWEEN_TYPES;
    add_precodes(runtime, type, count);
}

static void add_fields(struct built_runtime *runtime, struct built_module *module, struct built_type *type,
                       const struct type_plan *plan)
{
    const struct runtime_shape *shape = &runtime->shape;
    type->field_count = plan->parent ? plan->parent->field_count : 0;
    for (size_t i = 0; i < sizeof plan->fields && plan->fields[i]; i++) {
        uint64_t field = take_memory(runtime, AREA_LOADER, (uint64_t)shape->field_size);
        type->fields = i ? type->fields : field;
        poke(runtime, field, type->table, 8);
        poke(runtime, field + 8, ++module->field_rows, 4);
        poke(runtime, field + 12, 8 * type->field_count++ | (uint32_t)plan->fields[i] << 27, 4);
    }
    /* Older runtimes keep the counts behind the class, and its size in their place. */
    bool behind = shape->ee_class.field_counts == ABSENT;
    set_member(runtime, type->ee_class, behind ? CLASS_SIZE : shape->ee_class.field_counts, type->field_count, 2);
    if (behind)
        set_member(runtime, type->ee_class, shape->ee_class.element_type + 2, CLASS_SIZE, 1);
}

struct built_type add_type(struct built_runtime *runtime, struct built_module *module, struct type_plan plan)
{
    const struct runtime_shape *shape = &runtime->shape;
    struct built_type type = {.row = ++module->type_rows};
    type.ee_class = take_memory(runtime, AREA_LOADER, CLASS_SIZE + 16);
    type.table = take_memory(runtime, AREA_LOADER, (uint64_t)shape->table.size + 16);
    add_fields(runtime, module, &type, &plan);
    add_methods(runtime, module, &type, &plan);
    uint64_t name = place_text(runtime, plan.name);

    poke(runtime, type.table, plan.flags, 4);
    poke(runtime, type.table + 4, plan.base_size ? plan.base_size : 16 + 8 * (type.field_count + !type.field_count), 4);
    poke(runtime, type.table + 8, type.row << shape->table.row_shift, 4);
    set_member(runtime, type.table, shape->table.debug_name, name, 8);
    set_member(runtime, type.table, shape->table.parent, plan.parent ? plan.parent->table : 0, 8);
    set_member(runtime, type.table, shape->table.module, module->address, 8);
    set_member(runtime, type.table, shape->table.module + 8, take_memory(runtime, AREA_LOADER, 32), 8);
    set_member(runtime, type.table, shape->table.ee_class, type.ee_class, 8);

    set_member(runtime, type.ee_class, shape->ee_class.debug_name, name, 8);
    set_member(runtime, type.ee_class, shape->ee_class.table, type.table, 8);
    set_member(runtime, type.ee_class, shape->ee_class.fields, type.fields, 8);
    set_member(runtime, type.ee_class, shape->ee_class.chunks, type.chunk, 8);
    set_member(runtime, type.ee_class, shape->ee_class.element_type, BUILT_CLASS, 1);
    poke(runtime, module->type_map + 8 * (uint64_t)type.row, type.table, 8);
    return type;
}

static struct built_type add_core_type(struct built_runtime *runtime, int global, struct type_plan plan)
{
    struct built_type type = add_type(runtime, &runtime->core_library, plan);
    poke(runtime, global_at(runtime, global), type.table, 8);
    return type;
}

void start_types(struct built_runtime *runtime)
{
    const struct runtime_shape *shape = &runtime->shape;
    const struct built_type *object = &runtime->object;
    runtime->domain = take_memory(runtime, AREA_MALLOC, 8192);
    poke(runtime, global_at(runtime, shape->global.domain), runtime->domain, 8);
    runtime->core_library = add_module(runtime, "System.Private.CoreLib");
    runtime->application = add_module(runtime, "Ledger");

    runtime->object =
        add_core_type(runtime, shape->global.object, (struct type_plan){"System.Object", .methods = {".ctor"}});
    runtime->string = add_core_type(
        runtime, shape->global.string,
        (struct type_plan){"System.String", object, {"Concat", "Trim"}, .flags = 0x80000002, .base_size = 22});
    runtime->exception = add_core_type(runtime, shape->global.exception,
                                       (struct type_plan){"System.Exception", object, {".ctor"}, .base_size = 128});
    /* A real core library has loaded types all over its rows. */
    for (unsigned i = 0; i < FILLER_TYPES; i++, runtime->core_library.type_rows += TYPE_MAP_ROWS / 2 / FILLER_TYPES)
        add_type(runtime, &runtime->core_library,
                 (struct type_plan){
                     "System.Filler", object, {".ctor", "Open", "Close"}, .fields = {BUILT_INT32, BUILT_INT32}});

    runtime->object_array =
        add_type(runtime, &runtime->core_library,
                 (struct type_plan){"System.Object[]", object, .flags = 0x800a0008, .base_size = 24});
    set_member(runtime, runtime->object_array.table, shape->table.ee_class + 8, object->table, 8);
    /* No module lists an array type by a row. */
    poke(runtime, runtime->core_library.type_map + 8 * (uint64_t)runtime->object_array.row, 0, 8);

    runtime->free_object = take_memory(runtime, AREA_MALLOC, (uint64_t)shape->table.size);
    poke(runtime, runtime->free_object, 0x80000001 | UINT64_C(24) << 32, 8);
    poke(runtime, global_at(runtime, shape->global.free_object), runtime->free_object, 8);
}
