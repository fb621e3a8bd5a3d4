#include "metadata/native_format.h"

#include "base/budgets.h"
#include "metadata/metadata.h"

enum record_kind {
    RECORD_ARRAY = 1,
    RECORD_BY_REF = 2,
    RECORD_STRING = 26,
    RECORD_FUNCTION_POINTER = 37,
    RECORD_METHOD_VARIABLE = 44,
    RECORD_MODIFIED_TYPE = 45,
    RECORD_NAMESPACE = 47,
    RECORD_NAMESPACE_REFERENCE = 48,
    RECORD_POINTER = 50,
    RECORD_VECTOR = 55,
    RECORD_ASSEMBLY = 56,
    RECORD_ASSEMBLY_REFERENCE = 57,
    RECORD_TYPE = 58,
    RECORD_INSTANTIATION = 60,
    RECORD_TYPE_REFERENCE = 61,
    RECORD_TYPE_SPECIFICATION = 62,
    RECORD_TYPE_VARIABLE = 63,
};

/* Each entry of the stack trace table starts with these, and repeats the rest from the entry before it. */
enum {
    NEW_OWNER = 1,
    NEW_NAME = 2,
    NEW_SIGNATURE = 4,
    NEW_GENERIC_SIGNATURE = 8,
};

enum {
    LONGEST_NUMBER = 5,
    MAX_ARRAY_RANK = 32,
};

/* The run of ones at the bottom of the first byte counts the bytes that follow. `bits` is the value's width. */
static uint32_t read_number(struct cursor *cursor, unsigned *bits)
{
    uint8_t first = cursor_u8(cursor);
    unsigned size = (unsigned)__builtin_ctz(~(unsigned)first) + 1;
    cursor->failed |= size > LONGEST_NUMBER;
    *bits = size >= LONGEST_NUMBER ? 32 : 7 * size;
    if (size >= LONGEST_NUMBER)
        return cursor_u32(cursor);
    return (uint32_t)((bytes_integer(cursor_bytes(cursor, size - 1), 0, size - 1) << 8 | first) >> size);
}

uint32_t native_unsigned(struct cursor *cursor)
{
    unsigned bits;
    return read_number(cursor, &bits);
}

static uint64_t read_signed(struct cursor *cursor)
{
    unsigned bits;
    uint32_t value = read_number(cursor, &bits);
    return sign_extend(value, bits);
}

struct native_handle native_token(const struct native_metadata *metadata, uint32_t token)
{
    return (struct native_handle){token >> (32 - metadata->kind_bits), token & UINT32_MAX >> metadata->kind_bits};
}

/* For a member that can refer to several kinds of record. */
static struct native_handle read_handle(const struct native_metadata *metadata, struct cursor *cursor)
{
    uint32_t value = native_unsigned(cursor);
    return (struct native_handle){value % (1U << metadata->kind_bits), value >> metadata->kind_bits};
}

/* For a member that refers to one kind. */
static uint32_t read_offset(const struct native_metadata *metadata, struct cursor *cursor)
{
    return native_token(metadata, native_unsigned(cursor)).offset;
}

static void skip_numbers(struct cursor *cursor, uint64_t count)
{
    for (; count && !cursor->failed; count--)
        native_unsigned(cursor);
}

static bool append_string(const struct native_metadata *metadata, uint32_t offset, struct text *name)
{
    struct cursor record = cursor_at(metadata->records, offset);
    struct bytes string = cursor_bytes(&record, offset ? native_unsigned(&record) : 0);
    if (record.failed || string.size > MAX_METADATA_NAME_LENGTH || (string.size && memchr(string.data, 0, string.size)))
        return false;
    if (string.size)
        text_append_bytes(name, string.data, string.size);
    return true;
}

static bool is_named_type(struct native_handle handle)
{
    return handle.kind == RECORD_TYPE || handle.kind == RECORD_TYPE_REFERENCE;
}

static bool is_assembly(struct native_handle handle)
{
    return handle.kind == RECORD_ASSEMBLY || handle.kind == RECORD_ASSEMBLY_REFERENCE;
}

/* A type lies in another type or in a namespace, and a namespace in another or in an assembly. */
struct scope {
    struct native_handle parent;
    uint32_t name;
};

static bool read_scope(const struct native_metadata *metadata, struct native_handle handle, struct scope *scope)
{
    struct cursor record = cursor_at(metadata->records, handle.offset);
    if (handle.kind == RECORD_TYPE) {
        skip_numbers(&record, 2); /* flags, base type */
        uint32_t name_space = read_offset(metadata, &record);
        scope->name = read_offset(metadata, &record);
        skip_numbers(&record, 2); /* size, packing */
        uint32_t outer = read_offset(metadata, &record);
        scope->parent =
            outer ? (struct native_handle){RECORD_TYPE, outer} : (struct native_handle){RECORD_NAMESPACE, name_space};
    } else if (is_assembly(handle) || handle.kind == RECORD_TYPE_REFERENCE || handle.kind == RECORD_NAMESPACE ||
               handle.kind == RECORD_NAMESPACE_REFERENCE) {
        scope->parent = read_handle(metadata, &record); /* an assembly has its flags here */
        scope->name = read_offset(metadata, &record);
    } else {
        return false;
    }
    return handle.offset && !record.failed;
}

static bool append_scope(const struct native_metadata *metadata, struct native_handle handle, unsigned depth,
                         struct text *name)
{
    struct scope scope;
    size_t start = name->length;
    if (is_assembly(handle))
        return true;
    if (depth > MAX_TYPE_NESTING || !read_scope(metadata, handle, &scope) ||
        !append_scope(metadata, scope.parent, depth + 1, name))
        return false;
    if (name->length > start)
        text_append(name, is_named_type(scope.parent) ? "+" : ".");
    return name->length <= MAX_SIGNATURE_TEXT && append_string(metadata, scope.name, name);
}

/* The owner of a generic type's method can be given as an instantiation. */
static struct native_handle definition_of(const struct native_metadata *metadata, struct native_handle type)
{
    for (unsigned depth = 0;
         depth < MAX_SIGNATURE_DEPTH && (type.kind == RECORD_TYPE_SPECIFICATION || type.kind == RECORD_INSTANTIATION);
         depth++) {
        struct cursor record = cursor_at(metadata->records, type.offset);
        type = read_handle(metadata, &record);
    }
    return type;
}

bool native_append_type_name(const struct native_metadata *metadata, struct native_handle type, struct text *name)
{
    type = definition_of(metadata, type);
    return is_named_type(type) && append_scope(metadata, type, 0, name);
}

bool native_type_may_be(const struct native_metadata *metadata, struct native_handle type, const char *full_name)
{
    struct scope scope;
    struct cursor record = cursor_at(metadata->records, read_scope(metadata, type, &scope) ? scope.name : 0);
    struct bytes last = cursor_bytes(&record, native_unsigned(&record));
    size_t length = strlen(full_name);
    return last.size && last.size <= length && memcmp(full_name + length - last.size, last.data, last.size) == 0;
}

/* Inner`1 for a nested type, else Namespace.Name. */
static bool append_short_type_name(const struct native_metadata *metadata, struct native_handle type, struct text *name)
{
    struct scope scope;
    return read_scope(metadata, type, &scope) &&
           (is_named_type(scope.parent) ? append_string(metadata, scope.name, name)
                                        : native_append_type_name(metadata, type, name));
}

bool native_append_assembly_name(const struct native_metadata *metadata, struct native_handle type, struct text *name)
{
    struct scope scope = {.parent = definition_of(metadata, type)};
    for (unsigned depth = 0; depth <= MAX_TYPE_NESTING; depth++) {
        bool is_last = is_assembly(scope.parent);
        if (!read_scope(metadata, scope.parent, &scope))
            break;
        if (is_last)
            return append_string(metadata, scope.name, name);
    }
    return false;
}

static bool append_signature_type(const struct native_metadata *metadata, struct cursor *cursor, unsigned depth,
                                  struct text *name);

static bool append_type_list(const struct native_metadata *metadata, struct cursor *list, const char *separator,
                             unsigned depth, struct text *name)
{
    for (uint32_t i = 0, count = native_unsigned(list); i < count; i++) {
        text_append(name, i ? separator : "");
        if (!append_signature_type(metadata, list, depth, name))
            return false;
    }
    return !list->failed;
}

static bool append_signature(const struct native_metadata *metadata, uint32_t offset, bool with_result, unsigned depth,
                             struct text *name)
{
    struct cursor record = cursor_at(metadata->records, offset);
    skip_numbers(&record, with_result ? 2 : 3); /* convention, count of type parameters, result */
    if (!offset || (with_result && !append_signature_type(metadata, &record, depth, name)))
        return false;
    text_append(name, with_result ? " (" : "(");
    bool whole = append_type_list(metadata, &record, ", ", depth, name);
    text_append(name, ")");
    return whole;
}

static bool append_array_suffix(uint64_t rank, struct text *name)
{
    text_append(name, "[");
    for (uint64_t i = 1; i < rank && rank <= MAX_ARRAY_RANK; i++)
        text_append(name, ",");
    text_append(name, "]");
    return rank <= MAX_ARRAY_RANK;
}

/* Reads the type's handle from the cursor. */
static bool append_signature_type(const struct native_metadata *metadata, struct cursor *cursor, unsigned depth,
                                  struct text *name)
{
    struct native_handle type = read_handle(metadata, cursor);
    struct cursor record = cursor_at(metadata->records, type.offset);
    size_t start = name->length;
    if (cursor->failed || depth++ > MAX_SIGNATURE_DEPTH || name->length > MAX_SIGNATURE_TEXT)
        return false;
    bool whole;
    switch (type.kind) {
    case RECORD_TYPE_VARIABLE:
    case RECORD_METHOD_VARIABLE:
        text_format(name, "%s%u", type.kind == RECORD_TYPE_VARIABLE ? "!" : "!!", (unsigned)read_signed(&record));
        return !record.failed;
    case RECORD_MODIFIED_TYPE:
        cursor_skip(&record, 1);
        skip_numbers(&record, 1);
        return append_signature_type(metadata, &record, depth, name);
    case RECORD_TYPE_SPECIFICATION:
        return append_signature_type(metadata, &record, depth, name);
    case RECORD_FUNCTION_POINTER:
        return append_signature(metadata, read_offset(metadata, &record), true, depth, name);
    case RECORD_ARRAY:
        return append_signature_type(metadata, &record, depth, name) && append_array_suffix(read_signed(&record), name);
    case RECORD_VECTOR:
    case RECORD_POINTER:
    case RECORD_BY_REF:
        whole = append_signature_type(metadata, &record, depth, name);
        text_append(name, type.kind == RECORD_VECTOR ? "[]" : type.kind == RECORD_POINTER ? "*" : " ByRef");
        return whole;
    case RECORD_INSTANTIATION:
        whole = append_signature_type(metadata, &record, depth, name);
        text_append(name, "<");
        whole = whole && append_type_list(metadata, &record, ",", depth, name);
        text_append(name, ">");
        return whole;
    default:
        whole = append_short_type_name(metadata, type, name);
        shorten_primitive_name(name, start);
        return whole;
    }
}

static uint32_t parameter_name(const struct native_metadata *metadata, const struct native_method *method,
                               struct cursor *list)
{
    if (!method->names_are_records)
        return read_handle(metadata, list).offset;
    struct cursor record = cursor_at(metadata->records, read_offset(metadata, list));
    skip_numbers(&record, 3); /* position, flags, kind */
    return read_offset(metadata, &record);
}

static bool append_type_parameters(const struct native_metadata *metadata, const struct native_method *method,
                                   struct text *name)
{
    struct cursor list = cursor_at(metadata->records, method->parameter_names);
    uint32_t count = method->parameter_names ? native_unsigned(&list) : 0;
    for (uint32_t i = 0; i < count; i++) {
        text_append(name, i ? "," : "[");
        if (count > MAX_TYPE_ARGUMENTS || !append_string(metadata, parameter_name(metadata, method, &list), name))
            return false;
    }
    text_append(name, count ? "]" : "");
    return !list.failed;
}

bool native_append_simple_name(const struct native_metadata *metadata, const struct native_method *method,
                               struct text *name)
{
    return method->name && append_string(metadata, method->name, name);
}

bool native_append_method_name(const struct native_metadata *metadata, const struct native_method *method,
                               struct text *name)
{
    if (!native_append_type_name(metadata, method->owner, name))
        return false;
    text_append(name, ".");
    if (!native_append_simple_name(metadata, method, name))
        return false;
    size_t length = name->length;
    if (!append_type_parameters(metadata, method, name) ||
        !append_signature(metadata, method->signature, false, 0, name)) {
        text_truncate(name, length);
        text_append(name, "(?)");
    }
    return true;
}

bool native_method_read(const struct native_metadata *metadata, uint32_t offset, struct native_method *method)
{
    struct cursor record = cursor_at(metadata->records, offset);
    skip_numbers(&record, 2); /* two kinds of flags */
    method->name = read_offset(metadata, &record);
    method->signature = read_offset(metadata, &record);
    uint32_t parameters = native_unsigned(&record);
    if (parameters > MAX_VARIABLES)
        return false;
    skip_numbers(&record, parameters);
    method->parameter_names = (uint32_t)record.offset;
    method->names_are_records = true;
    return offset && !record.failed;
}

/* Gives the count of entries. */
static uint64_t read_trace_entries(const struct native_metadata *metadata, struct cursor entries, uint64_t address,
                                   native_method_list *methods)
{
    struct native_method method = {0};
    uint64_t count = 0;
    for (; cursor_left(&entries); count++) {
        uint8_t changes = cursor_u8(&entries);
        if (changes & NEW_OWNER)
            method.owner = native_token(metadata, cursor_u32(&entries));
        if (changes & NEW_NAME)
            method.name = read_offset(metadata, &entries);
        if (changes & (NEW_SIGNATURE | NEW_GENERIC_SIGNATURE)) {
            method.signature = read_offset(metadata, &entries);
            method.parameter_names = changes & NEW_GENERIC_SIGNATURE ? read_offset(metadata, &entries) : 0;
        }
        method.address = address + entries.offset;
        method.address += sign_extend(cursor_u32(&entries), 32);
        if (entries.failed)
            break;
        /* An entry without a name only marks a method of the reflection table as hidden. */
        if (method.owner.kind && method.name)
            vector_push(methods, method);
    }
    return count;
}

/* The table starts with its count of entries, except in early patches of .NET 8. */
void native_stack_trace_methods(const struct native_metadata *metadata, struct bytes table, uint64_t address,
                                native_method_list *methods)
{
    size_t before = methods->count;
    uint32_t count = bytes_u32(table, 0);
    if (read_trace_entries(metadata, cursor_at(table, sizeof count), address, methods) != count && count > table.size) {
        methods->count = before;
        read_trace_entries(metadata, cursor_at(table, 0), address, methods);
    }
}

/* A byte gives the count of buckets and the size of an offset. Then come the buckets' offsets, and their slots. */
struct native_table_walk native_table_start(struct bytes table)
{
    unsigned header = bytes_u8(table, 0), width = 1U << (header & 3);
    uint64_t buckets = UINT64_C(1) << (header >> 2) % 32;
    struct bytes body = bytes_from(table, 1);
    return (struct native_table_walk){cursor_at(body, bytes_integer(body, 0, width)),
                                      bytes_integer(body, buckets * width, width)};
}

/* A slot has a byte of the hash code, and the distance to its entry. */
bool native_table_next(struct native_table_walk *walk, struct cursor *entry)
{
    if (walk->slots.offset >= walk->end)
        return false;
    cursor_skip(&walk->slots, 1);
    uint64_t origin = walk->slots.offset;
    *entry = cursor_at(walk->slots.bytes, origin + read_signed(&walk->slots));
    return !walk->slots.failed;
}
