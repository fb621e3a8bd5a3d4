/* The values and arrays of field.h. */
#include <inttypes.h>

#include "base/budgets.h"
#include "clr/objects/field.h"
#include "clr/seam.h"
#include "clr/types/names.h"

enum {
    MAX_RANK = 32,
    STRUCT_DEPTH_SHOWN = 2,
    STRUCT_FIELDS_SHOWN = 8,
};

size_t element_size(enum element_type element)
{
    switch (element) {
    case ELEMENT_BOOLEAN:
    case ELEMENT_I1:
    case ELEMENT_U1:
        return 1;
    case ELEMENT_CHAR:
    case ELEMENT_I2:
    case ELEMENT_U2:
        return 2;
    case ELEMENT_I4:
    case ELEMENT_U4:
    case ELEMENT_R4:
        return 4;
    default:
        return 8;
    }
}

static bool is_signed(enum element_type element)
{
    return element == ELEMENT_I1 || element == ELEMENT_I2 || element == ELEMENT_I4 || element == ELEMENT_I8;
}

bool value_read(struct clr *clr, struct value value, uint64_t *bits)
{
    uint64_t raw = 0;
    size_t size = element_size(value.element);
    bool read = value.address && value.element != ELEMENT_VALUE_TYPE &&
                memory_readable(process_read(clr->process, value.address, &raw, size));
    *bits = !read ? 0 : is_signed(value.element) ? sign_extend(raw, 8 * (unsigned)size) : raw;
    return read;
}

uint64_t value_or_zero(struct clr *clr, struct value value)
{
    uint64_t bits;
    value_read(clr, value, &bits);
    return bits;
}

static void append_reference(struct clr *clr, uint64_t object, struct text *text)
{
    const char *string = clr_string(clr, object), *type = object_type_name(clr, object);
    if (!object)
        text_append(text, "null");
    else if (string)
        text_format(text, "\"%s\"", string);
    else
        text_format(text, "%s 0x%" PRIx64, type ? type : "?", object);
}

static void append_primitive(enum element_type element, uint64_t bits, struct text *text)
{
    union {
        uint64_t bits;
        float single;
        double twice;
    } real = {bits};
    if (element == ELEMENT_BOOLEAN) {
        text_append(text, bits ? "true" : "false");
    } else if (element == ELEMENT_CHAR) {
        text_append(text, "'");
        text_append_utf16(text, (struct bytes){(const uint8_t *)&bits, 2});
        text_append(text, "'");
    } else if (element == ELEMENT_R4) {
        text_format(text, "%.7g", (double)real.single);
    } else if (element == ELEMENT_R8) {
        text_format(text, "%.15g", real.twice);
    } else if (is_signed(element)) {
        text_format(text, "%" PRId64, (int64_t)bits);
    } else {
        text_format(text, element <= ELEMENT_U8 ? "%" PRIu64 : "0x%" PRIx64, bits);
    }
}

static void append_value(struct clr *clr, struct value value, unsigned depth, struct text *text);

static void append_struct(struct clr *clr, struct value value, unsigned depth, struct text *text)
{
    unsigned shown = 0;
    text_append(text, "{");
    vector_each (field, clr_fields(clr, value.type)) {
        if (field->storage != FIELD_INSTANCE)
            continue;
        text_append(text, shown ? ", " : " ");
        if (depth >= STRUCT_DEPTH_SHOWN || shown++ >= STRUCT_FIELDS_SHOWN) {
            text_append(text, "...");
            break;
        }
        text_format(text, "%s = ", field->name ? field->name : "?");
        append_value(clr, field_value(clr, field, value.address), depth + 1, text);
    }
    text_append(text, value.type ? " }" : " ? }");
}

static void append_value(struct clr *clr, struct value value, unsigned depth, struct text *text)
{
    uint64_t bits;
    if (value.address && value.element == ELEMENT_VALUE_TYPE)
        append_struct(clr, value, depth, text);
    else if (!value_read(clr, value, &bits))
        text_append(text, "?");
    else if (value.element == ELEMENT_CLASS)
        append_reference(clr, bits, text);
    else
        append_primitive(value.element, bits, text);
}

void value_append(struct clr *clr, struct value value, struct text *text)
{
    append_value(clr, value, 0, text);
}

enum element_type type_element(struct clr *clr, uint64_t type_handle)
{
    if (clr->seam)
        return clr->seam->type_element(clr, type_handle);
    struct method_table table;
    if (type_handle & TYPE_DESC_TAG)
        return ELEMENT_POINTER;
    if (!method_table_read(clr, type_handle, &table) || !method_table_is_value_type(&table))
        return ELEMENT_CLASS;
    enum element_type element = (enum element_type)clr_read_or_zero(clr, table.ee_class, EEClass_m_NormType);
    bool primitive = (element >= ELEMENT_BOOLEAN && element <= ELEMENT_R8) || element == ELEMENT_NATIVE_INT ||
                     element == ELEMENT_NATIVE_UINT;
    return primitive ? element : ELEMENT_VALUE_TYPE;
}

bool type_is_exception(struct clr *clr, uint64_t method_table)
{
    return method_table_derives_from(clr, method_table, clr_global_or_zero(clr, global_g_pExceptionClass));
}

bool array_read(struct clr *clr, uint64_t object, struct array *array)
{
    struct method_table table;
    uint64_t count;
    if (!method_table_read(clr, object_method_table(clr, object), &table) || !method_table_is_array(&table) ||
        method_table_validity(clr, table.address) == INVALID || method_table_array_rank(clr, &table) > MAX_RANK ||
        !clr_read(clr, object, ArrayBase_m_NumComponents, &count))
        return false;
    *array = (struct array){
        .address = object,
        .data = object + table.base_size - sizeof(uint64_t), /* the base size includes the header */
        .count = (uint32_t)count,
        .element_size = table.component_size,
        .rank = method_table_array_rank(clr, &table),
        .element_type = method_table_element_type(clr, &table),
    };
    array->element = type_element(clr, array->element_type);
    return true;
}

struct value array_element(const struct array *array, uint64_t index)
{
    return (struct value){index < array->count ? array->data + index * array->element_size : 0, array->element,
                          array->element_type};
}

void array_append_index(struct clr *clr, const struct array *array, uint64_t index, struct text *text)
{
    int64_t indices[MAX_RANK] = {(int64_t)index};
    uint64_t lengths = array->address + clr_value_or_zero(clr, sizeof_ArrayBase);
    for (uint64_t dimension = array->rank; dimension-- > 0;) {
        uint32_t length, lower_bound;
        process_read_u32(clr->process, lengths + 4 * dimension, &length);
        process_read_u32(clr->process, lengths + 4 * (array->rank + dimension), &lower_bound);
        indices[dimension] = (int32_t)lower_bound + (int64_t)(length ? index % length : 0);
        index /= length ? length : 1;
    }
    for (unsigned dimension = 0; dimension == 0 || dimension < array->rank; dimension++)
        text_format(text, "[%" PRId64 "]", indices[dimension]);
}

uint64_t object_size(struct clr *clr, uint64_t object)
{
    struct method_table table;
    if (!method_table_read(clr, object_method_table(clr, object), &table) ||
        method_table_validity(clr, table.address) == INVALID)
        return 0;
    return table.base_size + table.component_size * clr_read_or_zero(clr, object, ArrayBase_m_NumComponents);
}
