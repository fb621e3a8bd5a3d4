#include "sos/heap/fields.h"

#include "clr/types/names.h"
#include "heap/neighbours.h"
#include "sos/heap/heap.h"

enum {
    TYPE_WIDTH = 20,
};

struct sos_value sos_value_of(struct sos *sos, struct value value)
{
    union {
        uint64_t bits;
        float single;
        double twice;
    } read;
    if (value.element == ELEMENT_VALUE_TYPE && value.address)
        return as_pointer(value.address);
    if (!value_read(sos->clr, value, &read.bits))
        return as_unknown("");
    switch (value.element) {
    case ELEMENT_CLASS:
        return marked(as_pointer(read.bits), reference_problem(sos->target->heap, read.bits));
    case ELEMENT_CHAR:
        return as_hex_id(read.bits, 0);
    case ELEMENT_R4:
        return as_string(arena_format(&sos->arena, "%f", (double)read.single));
    case ELEMENT_R8:
        return as_string(arena_format(&sos->arena, "%f", read.twice));
    case ELEMENT_U8:
        return as_number(read.bits);
    default:
        return value.element < ELEMENT_U8 ? as_signed(read.bits) : as_pointer(read.bits);
    }
}

static void print_thread_values(struct sos *sos, struct field *field, const char *indent)
{
    sos_line(sos, "%s    Thread static values (Thread:Value)", indent);
    sos_begin_list(sos, "threads");
    vector_each (thread, &sos->target->threads) {
        struct value value =
            thread->managed ? thread_static_value(sos->clr, field, thread->managed) : (struct value){0};
        if (!value.address)
            continue;
        sos_begin_object(sos, NULL);
        sos_literal(sos, indent);
        sos_show(sos, "        ", "os_id", as_hex_id(thread->os_id, 0));
        sos_field(sos, ":", "value", sos_value_of(sos, value));
        sos_end(sos);
    }
    sos_end(sos);
    sos_end_line(sos);
}

/* With `boxed`, offsets are shown from the start of the object, and not from its first field. */
static void print_fields(struct sos *sos, uint64_t method_table, uint64_t data, bool boxed, const char *indent)
{
    static const struct sos_column COLUMNS[] = {
        {"MT", "method_table", 16}, {"Field", "token", 8},  {"Offset", "offset", 8},
        {"Type", NULL, TYPE_WIDTH}, {NULL, "type", 0},      {"VT", "value_type", 4},
        {"Attr", "storage", 8},     {"Value", "value", 16}, {"Name", "name", 0}};
    static const char *const STORAGE[] = {[FIELD_INSTANCE] = "instance",
                                          [FIELD_STATIC] = "static",
                                          [FIELD_THREAD_STATIC] = "TLstatic",
                                          [FIELD_IN_IMAGE] = "static"};
    const struct field_list *fields = clr_fields(sos->clr, method_table);
    sos_literal(sos, indent);
    if (fields->count) {
        sos_table(sos, "fields", COLUMNS);
    } else {
        sos_begin_list(sos, "fields");
        sos_line(sos, "None");
    }
    vector_each (field, fields) {
        const char *type = field_type_name(sos->clr, field);
        bool is_reference = field->element == ELEMENT_CLASS;
        sos_literal(sos, indent);
        sos_begin_row(
            sos, COLUMNS, as_pointer(field_type(sos->clr, field)), as_hex(field->token, 8),
            as_hex_id(boxed && field->storage != FIELD_THREAD_STATIC ? object_data(field->offset) : field->offset, 0),
            as_string(name_tail(sos, type ? type : "?", TYPE_WIDTH)), as_string(type),
            shown_as(as_boolean(!is_reference), is_reference ? "No" : "Yes"), as_string(STORAGE[field->storage]),
            sos_value_of(sos, field_value(sos->clr, field, data)), as_string(field->name));
        sos_end_line(sos);
        if (field->storage == FIELD_THREAD_STATIC)
            print_thread_values(sos, field, indent);
        sos_end(sos);
    }
    sos_end(sos);
}

void sos_print_fields(struct sos *sos, uint64_t method_table, uint64_t object)
{
    print_fields(sos, method_table, object ? object_data(object) : 0, true, "");
}

void sos_print_struct_fields(struct sos *sos, uint64_t method_table, uint64_t data, const char *indent)
{
    print_fields(sos, method_table, data, false, indent);
}

void sos_print_object_fields(struct sos *sos, uint64_t object, const char *indent)
{
    print_fields(sos, object_method_table(sos->clr, object), object_data(object), true, indent);
}
