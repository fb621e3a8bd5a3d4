/* Signatures (ECMA-335 II.23.2) as text, in the spelling of the runtime's SigFormat, which is what SOS prints. */
#include "base/budgets.h"
#include "metadata/metadata.h"

enum {
    CONVENTION_MASK = 0x0f,
    CONVENTION_VARARG = 0x05,
    CONVENTION_FIELD = 0x06,
    CONVENTION_LOCALS = 0x07,
    CONVENTION_GENERIC = 0x10,
    CONVENTION_HAS_THIS = 0x20,
    MAX_ARRAY_RANK = 32,
};

struct printer {
    const struct metadata *metadata;
    const struct generic_context *context;
    struct cursor cursor; /* its `failed` stands for every kind of failure */
    struct text *text;
    size_t start;
    unsigned depth;
};

const char *element_type_name(enum element_type type)
{
    static const char *const names[] = {
        [ELEMENT_VOID] = "Void",
        [ELEMENT_BOOLEAN] = "Boolean",
        [ELEMENT_CHAR] = "Char",
        [ELEMENT_I1] = "SByte",
        [ELEMENT_U1] = "Byte",
        [ELEMENT_I2] = "Int16",
        [ELEMENT_U2] = "UInt16",
        [ELEMENT_I4] = "Int32",
        [ELEMENT_U4] = "UInt32",
        [ELEMENT_I8] = "Int64",
        [ELEMENT_U8] = "UInt64",
        [ELEMENT_R4] = "Single",
        [ELEMENT_R8] = "Double",
        [ELEMENT_STRING] = "System.String",
        [ELEMENT_TYPED_BY_REF] = "TypedReference",
        [ELEMENT_NATIVE_INT] = "IntPtr",
        [ELEMENT_NATIVE_UINT] = "UIntPtr",
        [ELEMENT_OBJECT] = "System.Object",
    };
    return type < COUNT_OF(names) ? names[type] : NULL;
}

static uint32_t read_type_token(struct cursor *cursor)
{
    static const enum metadata_table tables[] = {TABLE_TYPE_DEF, TABLE_TYPE_REF, TABLE_TYPE_SPEC, TABLE_MODULE};
    uint32_t coded = cursor_compressed(cursor);
    return make_token(tables[coded & 3], token_row(coded >> 2));
}

/* Modifiers do not show in a name. */
static enum element_type read_element(struct cursor *cursor)
{
    for (unsigned modifiers = 0; modifiers < MAX_SIGNATURE_DEPTH; modifiers++) {
        enum element_type element = cursor_u8(cursor);
        if (element == ELEMENT_REQUIRED_MODIFIER || element == ELEMENT_OPTIONAL_MODIFIER)
            read_type_token(cursor);
        else if (element == ELEMENT_INTERNAL_MODIFIER)
            cursor_skip(cursor, 1 + sizeof(uint64_t));
        else if (element != ELEMENT_SENTINEL && element != ELEMENT_PINNED)
            return element;
    }
    cursor->failed = true;
    return ELEMENT_VOID;
}

static void print_type(struct printer *printer);

static void print_list(struct printer *printer, uint32_t count, const char *separator)
{
    for (uint32_t i = 0; i < count && !printer->cursor.failed; i++) {
        text_append(printer->text, i ? separator : "");
        print_type(printer);
    }
}

static void print_method(struct printer *printer, bool with_return_type)
{
    uint8_t convention = cursor_u8(&printer->cursor);
    if (convention & CONVENTION_GENERIC)
        cursor_compressed(&printer->cursor);
    uint32_t count = cursor_compressed(&printer->cursor);
    size_t length = printer->text->length;
    print_type(printer);
    if (with_return_type)
        text_append(printer->text, " ");
    else
        text_truncate(printer->text, length);
    text_append(printer->text, "(");
    print_list(printer, count, ", ");
    if ((convention & CONVENTION_MASK) == CONVENTION_VARARG)
        text_append(printer->text, count ? ", ..." : "...");
    text_append(printer->text, ")");
}

static void print_array_shape(struct printer *printer)
{
    struct cursor *cursor = &printer->cursor;
    uint32_t rank = cursor_compressed(cursor);
    cursor->failed |= rank > MAX_ARRAY_RANK;
    for (int sizes_then_bounds = 0; sizes_then_bounds < 2; sizes_then_bounds++) {
        uint32_t count = cursor_compressed(cursor);
        cursor->failed |= count > rank;
        while (count-- && !cursor->failed)
            cursor_compressed(cursor);
    }
    text_append(printer->text, "[");
    for (uint32_t i = 1; i < rank && !cursor->failed; i++)
        text_append(printer->text, ",");
    text_append(printer->text, "]");
}

static void print_variable(struct printer *printer, const char *prefix, const char *const *arguments, size_t count)
{
    uint32_t index = cursor_compressed(&printer->cursor);
    if (index < count && arguments[index])
        text_append(printer->text, arguments[index]);
    else
        text_format(printer->text, "%s%u", prefix, index);
}

static void print_type_handle(struct printer *printer)
{
    const struct generic_context *context = printer->context;
    uint64_t handle = cursor_u64(&printer->cursor);
    if (!context->append_type_handle || !context->append_type_handle(context->owner, handle, printer->text))
        text_append(printer->text, "**UNKNOWN TYPE**");
}

static void print_element(struct printer *printer, enum element_type element)
{
    struct cursor *cursor = &printer->cursor;
    const struct generic_context *context = printer->context;
    switch (element) {
    case ELEMENT_CLASS:
    case ELEMENT_VALUE_TYPE:
        if (!printer->metadata ||
            !metadata_append_short_type_name(printer->metadata, read_type_token(cursor), printer->text))
            cursor->failed = true;
        break;
    case ELEMENT_POINTER:
    case ELEMENT_BY_REF:
    case ELEMENT_VECTOR:
        print_type(printer);
        text_append(printer->text, element == ELEMENT_POINTER ? "*" : element == ELEMENT_BY_REF ? " ByRef" : "[]");
        break;
    case ELEMENT_ARRAY:
        print_type(printer);
        print_array_shape(printer);
        break;
    case ELEMENT_GENERIC_INSTANCE:
        print_type(printer);
        text_append(printer->text, "<");
        print_list(printer, cursor_compressed(cursor), ",");
        text_append(printer->text, ">");
        break;
    case ELEMENT_TYPE_VARIABLE:
        print_variable(printer, "!", context->type_arguments, context->type_argument_count);
        break;
    case ELEMENT_METHOD_VARIABLE:
        print_variable(printer, "!!", context->method_arguments, context->method_argument_count);
        break;
    case ELEMENT_FUNCTION_POINTER:
        print_method(printer, true);
        break;
    case ELEMENT_INTERNAL:
        print_type_handle(printer);
        break;
    default:
        cursor->failed = true;
    }
}

static void print_type(struct printer *printer)
{
    if (printer->depth == MAX_SIGNATURE_DEPTH || printer->text->length - printer->start > MAX_SIGNATURE_TEXT)
        printer->cursor.failed = true;
    enum element_type element = read_element(&printer->cursor);
    if (printer->cursor.failed)
        return;
    printer->depth++;
    const char *name = element_type_name(element);
    if (name)
        text_append(printer->text, name);
    else
        print_element(printer, element);
    printer->depth--;
}

static struct printer start_printing(const struct metadata *metadata, struct bytes signature,
                                     const struct generic_context *context, struct text *text)
{
    static const struct generic_context no_context;
    return (struct printer){metadata, context ? context : &no_context, cursor_at(signature, 0), text, text->length, 0};
}

static bool finish_printing(struct printer *printer)
{
    if (printer->cursor.failed)
        text_truncate(printer->text, printer->start);
    return !printer->cursor.failed;
}

bool metadata_append_signature(struct metadata *metadata, struct bytes signature, const struct generic_context *context,
                               struct text *name)
{
    struct printer printer = start_printing(metadata, signature, context, name);
    print_method(&printer, false);
    return finish_printing(&printer);
}

bool metadata_append_parameters(struct metadata *metadata, uint32_t method_row, const struct generic_context *context,
                                struct text *name)
{
    struct method_definition method;
    return metadata_method(metadata, method_row, &method) &&
           metadata_append_signature(metadata, method.signature, context, name);
}

bool metadata_append_signature_type(struct metadata *metadata, struct bytes type, const struct generic_context *context,
                                    struct text *name)
{
    struct printer printer = start_printing(metadata, type, context, name);
    print_type(&printer);
    return finish_printing(&printer);
}

bool metadata_signature_types(const struct metadata *metadata, struct bytes signature, struct signature_types *types)
{
    struct text unused = {0};
    struct printer printer = start_printing(metadata, signature, NULL, &unused);
    uint8_t convention = cursor_u8(&printer.cursor);
    types->has_this = convention & CONVENTION_HAS_THIS;
    if (convention & CONVENTION_GENERIC)
        cursor_compressed(&printer.cursor);
    uint32_t count = cursor_compressed(&printer.cursor);
    if (convention != CONVENTION_LOCALS)
        print_type(&printer);
    for (uint32_t i = 0; i < count && i < MAX_VARIABLES && !printer.cursor.failed; i++) {
        vector_push(types, bytes_from(signature, printer.cursor.offset));
        text_truncate(&unused, 0);
        print_type(&printer);
    }
    text_free(&unused);
    return !printer.cursor.failed && count <= MAX_VARIABLES;
}

static struct bytes field_type_signature(const struct metadata *metadata, uint32_t field_row)
{
    struct field_definition field;
    if (!metadata_field(metadata, field_row, &field) || bytes_u8(field.signature, 0) != CONVENTION_FIELD)
        return (struct bytes){0};
    return bytes_from(field.signature, 1);
}

bool metadata_append_field_type(struct metadata *metadata, uint32_t field_row, const struct generic_context *context,
                                struct text *name)
{
    return metadata_append_signature_type(metadata, field_type_signature(metadata, field_row), context, name);
}

bool metadata_field_type(const struct metadata *metadata, uint32_t field_row, struct field_type *type)
{
    struct cursor cursor = cursor_at(field_type_signature(metadata, field_row), 0);
    *type = (struct field_type){.element = read_element(&cursor)};
    if (type->element == ELEMENT_GENERIC_INSTANCE)
        *type = (struct field_type){.element = read_element(&cursor), .is_generic_instance = true};
    if (type->element == ELEMENT_CLASS || type->element == ELEMENT_VALUE_TYPE)
        type->token = read_type_token(&cursor);
    else if (type->element == ELEMENT_TYPE_VARIABLE)
        type->token = cursor_compressed(&cursor);
    return !cursor.failed;
}

void shorten_primitive_name(struct text *name, size_t start)
{
    static const char NAMESPACE[] = "System.";
    if (!starts_with(text_string(name) + start, NAMESPACE))
        return;
    for (enum element_type element = ELEMENT_VOID; element <= ELEMENT_NATIVE_UINT; element++) {
        const char *primitive = element_type_name(element);
        if (primitive && strcmp(text_string(name) + start + strlen(NAMESPACE), primitive) == 0) {
            text_truncate(name, start);
            text_append(name, primitive);
            return;
        }
    }
}
