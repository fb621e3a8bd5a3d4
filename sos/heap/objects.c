/* dumpobj, dumpvc and dumparray. */
#include "clr/objects/strings.h"
#include "clr/types/names.h"
#include "sos/heap/fields.h"
#include "sos/heap/heap.h"

enum {
    CONTENT_SHOWN = 128,
};

struct view {
    const char *indent;
    bool without_fields;
};

static void print_line(struct sos *sos, struct view view, const char *label, const char *key, struct sos_value value)
{
    sos_literal(sos, view.indent);
    sos_field(sos, label, key, value);
}

static void print_identity(struct sos *sos, struct view view, uint64_t method_table)
{
    print_line(sos, view, "Name:        ", "name", as_string(clr_type_name(sos->clr, method_table)));
    print_line(sos, view, "MethodTable: ", "method_table", as_pointer(method_table));
}

static void print_size(struct sos *sos, struct view view, uint64_t size)
{
    sos_line(sos, "%sSize:        %" PRIu64 "(0x%" PRIx64 ") bytes", view.indent, size, size);
    sos_put(sos, "size", as_number(size));
}

static void print_file(struct sos *sos, struct view view, uint64_t method_table)
{
    struct method_table table;
    const struct module *module =
        method_table_read(sos->clr, method_table, &table) ? method_table_module(sos->clr, &table) : NULL;
    const char *file = !module ? NULL : module->path ? module->path : module->file_name;
    print_line(sos, view, "File:        ", "file", as_string(file));
}

static const char *element_name(struct clr *clr, const struct array *array)
{
    if (array->element == ELEMENT_CLASS || array->element == ELEMENT_VALUE_TYPE)
        return array->element == ELEMENT_CLASS ? "CLASS" : "VALUETYPE";
    const char *name = element_type_name(array->element);
    return name ? name : clr_type_name(clr, array->element_type);
}

static void print_shape(struct sos *sos, struct view view, const struct array *array)
{
    sos_literal(sos, view.indent);
    sos_show(sos, "Array:       Rank ", "rank", as_number(array->rank ? array->rank : 1));
    sos_show(sos, ", Number of elements ", "length", as_number(array->count));
    sos_field(sos, ", Type ", "element_type", as_string(element_name(sos->clr, array)));
}

static void print_content(struct sos *sos, struct view view, const struct array *array)
{
    char content[CONTENT_SHOWN + 1] = {0};
    for (uint32_t i = 0; i < array->count && i < CONTENT_SHOWN; i++) {
        uint64_t character = value_or_zero(sos->clr, array_element(array, i)) & UINT16_MAX;
        content[i] = (char)(character >= ' ' && character <= '~' ? character : '.');
    }
    print_line(sos, view, "Content:     ", "content", as_string(content));
}

/* Other commands cut long strings, so this one shows every character that the dump holds. */
static void print_string(struct sos *sos, struct view view, uint64_t object)
{
    struct text text = {0};
    bool whole = string_append(sos->clr, object, UINT64_MAX, &text);
    print_line(sos, view, "String:      ", "string",
               marked(as_string(text_string(&text)), whole ? NULL : "the dump lacks the rest"));
    text_free(&text);
}

static void print_thin_lock(struct sos *sos, struct view view, const struct typed_object *object)
{
    struct object_header header = object_header(sos->target->heap, object);
    if (!header.lock_owner)
        return;
    const struct thread *owner = target_thread_with_managed_id(sos->target, header.lock_owner);
    sos_literal(sos, view.indent);
    sos_begin_object(sos, "thin_lock");
    sos_show(sos, "ThinLock owner ", "managed_id", as_hex_id(header.lock_owner, 0));
    sos_show(sos, " (", "thread", as_upper_pointer(owner ? owner->managed->address : 0));
    sos_field(sos, "), Recursive ", "recursion", as_number(header.lock_recursion));
    sos_end(sos);
}

static void print_object(struct sos *sos, struct view view, const struct typed_object *object)
{
    uint64_t table = object->type->method_table;
    struct array array;
    print_identity(sos, view, table);
    print_size(sos, view, object_size(sos->clr, object->address));
    if (object->type->is_free)
        return;
    if (!array_read(sos->clr, object->address, &array)) {
        print_file(sos, view, table);
    } else {
        print_shape(sos, view, &array);
        if (array.element == ELEMENT_U1 || array.element == ELEMENT_I1 || array.element == ELEMENT_CHAR)
            print_content(sos, view, &array);
    }
    if (table == clr_string_type(sos->clr))
        print_string(sos, view, object->address);
    if (!view.without_fields) {
        sos_line(sos, "%sFields:", view.indent);
        sos_print_object_fields(sos, object->address, view.indent);
    }
    print_thin_lock(sos, view, object);
}

static void print_references(struct sos *sos, const struct typed_object *object)
{
    static const struct sos_column COLUMNS[] = {{"offset", "offset", 16}, {"object", "object", 16}, {"", "type", 0}};
    sos_line(sos, "GC Refs:");
    sos_table(sos, "references", COLUMNS);
    for (struct reference_walk walk = {0}; !sos_stopped(sos) && reference_walk_next(sos->target->dump, object, &walk);)
        sos_row(sos, COLUMNS, as_hex_id(walk.offset, 0), as_pointer(walk.value),
                as_string(object_type_name(sos->clr, walk.value)));
    sos_end(sos);
}

bool sos_dumpobj(struct sos *sos)
{
    struct view view = {.indent = ""};
    bool with_references = false;
    const struct sos_option options[] = {{"nofields", .given = &view.without_fields},
                                         {"refs", .given = &with_references}};
    uint64_t address;
    struct typed_object object;
    if (!sos_parse_address(sos, options, COUNT_OF(options), &address) || !require_object(sos, address, &object))
        return false;
    print_object(sos, view, &object);
    if (!view.without_fields)
        print_readable_parts(sos, &object);
    if (with_references)
        print_references(sos, &object);
    return true;
}

static void print_struct(struct sos *sos, struct view view, const struct method_table *table, uint64_t data)
{
    print_identity(sos, view, table->address);
    print_size(sos, view, table->base_size);
    print_file(sos, view, table->address);
    if (!view.without_fields) {
        sos_line(sos, "%sFields:", view.indent);
        sos_print_struct_fields(sos, table->address, data, view.indent);
    }
}

bool sos_dumpvc(struct sos *sos)
{
    uint64_t type, data;
    struct method_table table;
    if (!sos_parse(sos, NULL, 0, 2, 2) || !sos_address(sos, sos->operands.items[0], &type) ||
        !sos_address(sos, sos->operands.items[1], &data))
        return false;
    if (method_table_validity(sos->clr, type) != VALID || !method_table_read(sos->clr, type, &table))
        return sos_fail(sos, "%" PRIx64 " is no MethodTable", type);
    if (dump_status(sos->target->dump, data) != MEMORY_PRESENT)
        return sos_fail(sos, "the dump holds no memory at %" PRIx64, data);
    print_struct(sos, (struct view){.indent = ""}, &table, data);
    return true;
}

/* `details` is NULL without -details. */
static void print_element(struct sos *sos, const struct array *array, uint64_t index, const struct view *details)
{
    struct value value = array_element(array, index);
    struct text text = {0};
    array_append_index(sos->clr, array, index, &text);
    sos_begin_object(sos, NULL);
    sos_show(sos, "", "index", as_string(text_string(&text)));
    struct sos_value content = sos_value_of(sos, value);
    struct typed_object object;
    struct method_table table;
    if (value.element == ELEMENT_CLASS) {
        sos_field(sos, " ", "address", content.number || content.kind == VALUE_NULL ? content : as_unknown("null"));
        if (details && typed_object_read(sos->target->heap, content.number, &object))
            print_object(sos, *details, &object);
    } else {
        sos_show(sos, " ", "address", as_pointer(value.address));
        if (value.element != ELEMENT_VALUE_TYPE)
            sos_show(sos, " ", "value", content);
        sos_end_line(sos);
        if (details && method_table_read(sos->clr, array->element_type, &table))
            print_struct(sos, *details, &table, value.address);
    }
    sos_end(sos);
    text_free(&text);
}

bool sos_dumparray(struct sos *sos)
{
    struct view view = {.indent = ""}, details = {.indent = "    "};
    uint64_t address, start = 0, length = UINT64_MAX;
    bool with_details = false;
    const struct sos_option options[] = {{"start", .number = &start},
                                         {"length", .number = &length},
                                         {"details", .given = &with_details},
                                         {"nofields", .given = &details.without_fields}};
    struct typed_object object;
    struct array array;
    struct method_table table;
    if (!sos_parse_address(sos, options, COUNT_OF(options), &address) || !require_object(sos, address, &object))
        return false;
    if (!array_read(sos->clr, address, &array) || !method_table_read(sos->clr, object.type->method_table, &table))
        return sos_fail(sos, "%" PRIx64 " is a %s and no array; dumpobj shows it", address,
                        short_object_type_name(sos, address));
    if (start && start >= array.count)
        return sos_fail(sos, "the array has only %" PRIu32 " elements", array.count);
    print_identity(sos, view, table.address);
    sos_field(sos, "EEClass:     ", "ee_class", as_pointer(table.ee_class));
    print_size(sos, view, object.size);
    print_shape(sos, view, &array);
    sos_field(sos, "Element Methodtable: ", "element_method_table", as_pointer(array.element_type));
    sos_begin_list(sos, "elements");
    for (uint64_t index = start; index < array.count && index - start < length && !sos_stopped(sos); index++) {
        if (dump_status(sos->target->dump, array_element(&array, index).address) != MEMORY_PRESENT) {
            sos_warn(sos, "The dump lacks the elements from %" PRIu64 " on.", index);
            break;
        }
        print_element(sos, &array, index, with_details ? &details : NULL);
    }
    return true;
}
