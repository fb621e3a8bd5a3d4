#include "metadata/metadata.h"

#include "base/budgets.h"

/* Columns, from ECMA-335 II.22. */
enum {
    MODULE_MVID = 2,
    TYPE_REF_SCOPE = 0,
    TYPE_ATTRIBUTES = 0,
    TYPE_NAME = 1, /* in TypeDef and TypeRef alike */
    TYPE_NAMESPACE = 2,
    TYPE_BASE = 3,
    TYPE_FIELDS = 4,
    TYPE_METHODS = 5,
    FIELD_ATTRIBUTES = 0,
    FIELD_NAME = 1,
    FIELD_SIGNATURE = 2,
    METHOD_RVA = 0,
    METHOD_IMPLEMENTATION = 1,
    METHOD_ATTRIBUTES = 2,
    METHOD_NAME = 3,
    METHOD_SIGNATURE = 4,
    METHOD_PARAMETERS = 5,
    PARAM_POSITION = 1,
    PARAM_NAME = 2,
    MEMBER_REF_PARENT = 0,
    MEMBER_REF_NAME = 1,
    ATTRIBUTE_PARENT = 0,
    ATTRIBUTE_CONSTRUCTOR = 1,
    ATTRIBUTE_VALUE = 2,
    TYPE_SPEC_SIGNATURE = 0,
    METHOD_SPEC_METHOD = 0,
    ASSEMBLY_NAME = 7,
    NESTED_TYPE = 0,
    NESTED_ENCLOSING = 1,
    GENERIC_PARAM_INDEX = 0,
    GENERIC_PARAM_OWNER = 2,
    GENERIC_PARAM_NAME = 3,
};

enum {
    VISIBILITY_MASK = 7,
    FIRST_NESTED_VISIBILITY = 2,
    ASSEMBLY_AS_ATTRIBUTE_PARENT = 1 << 5 | 14, /* row 1, as a HasCustomAttribute index */
};

const char *metadata_assembly_name(const struct metadata *metadata)
{
    return metadata_string_cell(metadata, TABLE_ASSEMBLY, 1, ASSEMBLY_NAME);
}

const char *metadata_method_name(const struct metadata *metadata, uint32_t method_row)
{
    return metadata_string_cell(metadata, TABLE_METHOD_DEF, method_row, METHOD_NAME);
}

const char *metadata_field_name(const struct metadata *metadata, uint32_t field_row)
{
    return metadata_string_cell(metadata, TABLE_FIELD, field_row, FIELD_NAME);
}

struct bytes metadata_mvid(const struct metadata *metadata)
{
    return metadata_guid_cell(metadata, TABLE_MODULE, 1, MODULE_MVID);
}

/* A row names only its first member; its members end where those of the next row begin. */
static struct row_range member_range(const struct metadata *metadata, enum metadata_table table, uint32_t row,
                                     unsigned column, enum metadata_table members)
{
    uint32_t limit = metadata_row_count(metadata, members) + 1;
    uint32_t first = metadata_cell(metadata, table, row, column);
    uint32_t end = row < metadata_row_count(metadata, table) ? metadata_cell(metadata, table, row + 1, column) : limit;
    return first && first <= end && end <= limit ? (struct row_range){first, end} : (struct row_range){0};
}

/* Edit and Continue reorders members through pointer tables; then a type's members are no range of rows. */
static bool members_are_contiguous(const struct metadata *metadata)
{
    return !metadata_row_count(metadata, TABLE_FIELD_POINTER) && !metadata_row_count(metadata, TABLE_METHOD_POINTER);
}

static uint32_t member_owner(const struct metadata *metadata, enum metadata_table members, uint32_t row,
                             unsigned column)
{
    if (!row || row > metadata_row_count(metadata, members) || !members_are_contiguous(metadata))
        return 0;
    return metadata_lower_bound(metadata, TABLE_TYPE_DEF, column, row + 1) - 1;
}

uint32_t metadata_method_owner(const struct metadata *metadata, uint32_t method_row)
{
    return member_owner(metadata, TABLE_METHOD_DEF, method_row, TYPE_METHODS);
}

uint32_t metadata_field_owner(const struct metadata *metadata, uint32_t field_row)
{
    return member_owner(metadata, TABLE_FIELD, field_row, TYPE_FIELDS);
}

static uint32_t enclosing_row(const struct metadata *metadata, uint32_t type_row)
{
    uint32_t attributes = metadata_cell(metadata, TABLE_TYPE_DEF, type_row, TYPE_ATTRIBUTES);
    if ((attributes & VISIBILITY_MASK) < FIRST_NESTED_VISIBILITY)
        return 0;
    uint32_t row = metadata_lower_bound(metadata, TABLE_NESTED_CLASS, NESTED_TYPE, type_row);
    if (metadata_cell(metadata, TABLE_NESTED_CLASS, row, NESTED_TYPE) != type_row)
        return 0;
    return token_row(metadata_cell(metadata, TABLE_NESTED_CLASS, row, NESTED_ENCLOSING));
}

bool metadata_type(const struct metadata *metadata, uint32_t type_row, struct type_definition *type)
{
    *type = (struct type_definition){
        .name_space = metadata_string_cell(metadata, TABLE_TYPE_DEF, type_row, TYPE_NAMESPACE),
        .name = metadata_string_cell(metadata, TABLE_TYPE_DEF, type_row, TYPE_NAME),
        .attributes = metadata_cell(metadata, TABLE_TYPE_DEF, type_row, TYPE_ATTRIBUTES),
        .base_token = metadata_token_cell(metadata, TABLE_TYPE_DEF, type_row, TYPE_BASE),
        .enclosing_row = enclosing_row(metadata, type_row),
    };
    if (members_are_contiguous(metadata)) {
        type->fields = member_range(metadata, TABLE_TYPE_DEF, type_row, TYPE_FIELDS, TABLE_FIELD);
        type->methods = member_range(metadata, TABLE_TYPE_DEF, type_row, TYPE_METHODS, TABLE_METHOD_DEF);
    }
    return type->name_space && type->name;
}

bool metadata_method(const struct metadata *metadata, uint32_t method_row, struct method_definition *method)
{
    *method = (struct method_definition){
        .name = metadata_method_name(metadata, method_row),
        .rva = metadata_cell(metadata, TABLE_METHOD_DEF, method_row, METHOD_RVA),
        .attributes = (uint16_t)metadata_cell(metadata, TABLE_METHOD_DEF, method_row, METHOD_ATTRIBUTES),
        .implementation_attributes =
            (uint16_t)metadata_cell(metadata, TABLE_METHOD_DEF, method_row, METHOD_IMPLEMENTATION),
        .signature = metadata_blob_cell(metadata, TABLE_METHOD_DEF, method_row, METHOD_SIGNATURE),
    };
    return method->name && method->signature.data;
}

bool metadata_field(const struct metadata *metadata, uint32_t field_row, struct field_definition *field)
{
    *field = (struct field_definition){
        .name = metadata_field_name(metadata, field_row),
        .attributes = (uint16_t)metadata_cell(metadata, TABLE_FIELD, field_row, FIELD_ATTRIBUTES),
        .signature = metadata_blob_cell(metadata, TABLE_FIELD, field_row, FIELD_SIGNATURE),
    };
    return field->name && field->signature.data;
}

const char *metadata_generic_parameter_name(const struct metadata *metadata, uint32_t owner_token, uint32_t index)
{
    uint32_t owner = token_row(owner_token) << 1 | (token_table(owner_token) == TABLE_METHOD_DEF);
    uint32_t row = metadata_lower_bound(metadata, TABLE_GENERIC_PARAM, GENERIC_PARAM_OWNER, owner) + index;
    if (metadata_token_cell(metadata, TABLE_GENERIC_PARAM, row, GENERIC_PARAM_OWNER) != owner_token ||
        metadata_cell(metadata, TABLE_GENERIC_PARAM, row, GENERIC_PARAM_INDEX) != index)
        return NULL;
    return metadata_string_cell(metadata, TABLE_GENERIC_PARAM, row, GENERIC_PARAM_NAME);
}

const char *metadata_parameter_name(const struct metadata *metadata, uint32_t method_row, uint32_t position)
{
    struct row_range range = member_range(metadata, TABLE_METHOD_DEF, method_row, METHOD_PARAMETERS, TABLE_PARAM);
    for (uint32_t row = range.first; row < range.end && row - range.first <= position; row++)
        if (metadata_cell(metadata, TABLE_PARAM, row, PARAM_POSITION) == position)
            return metadata_string_cell(metadata, TABLE_PARAM, row, PARAM_NAME);
    return NULL;
}

bool metadata_append_short_type_name(const struct metadata *metadata, uint32_t token, struct text *name)
{
    enum metadata_table table = token_table(token);
    if (table != TABLE_TYPE_DEF && table != TABLE_TYPE_REF)
        return false;
    const char *name_space = metadata_string_cell(metadata, table, token_row(token), TYPE_NAMESPACE);
    const char *simple_name = metadata_string_cell(metadata, table, token_row(token), TYPE_NAME);
    if (!name_space || !simple_name)
        return false;
    text_append(name, name_space);
    text_append(name, *name_space ? "." : "");
    text_append(name, simple_name);
    return true;
}

static uint32_t enclosing_token(const struct metadata *metadata, uint32_t token)
{
    if (token_table(token) == TABLE_TYPE_DEF) {
        uint32_t row = enclosing_row(metadata, token_row(token));
        return row ? make_token(TABLE_TYPE_DEF, row) : 0;
    }
    uint32_t scope = metadata_token_cell(metadata, TABLE_TYPE_REF, token_row(token), TYPE_REF_SCOPE);
    return token_table(scope) == TABLE_TYPE_REF ? scope : 0;
}

static bool append_nested_name(const struct metadata *metadata, uint32_t token, unsigned depth, struct text *name)
{
    uint32_t enclosing = enclosing_token(metadata, token);
    if (enclosing) {
        if (depth == MAX_TYPE_NESTING || !append_nested_name(metadata, enclosing, depth + 1, name))
            return false;
        text_append(name, "+");
    }
    return metadata_append_short_type_name(metadata, token, name);
}

static bool append_type_token(struct metadata *metadata, uint32_t token, struct text *name)
{
    if (token_table(token) != TABLE_TYPE_SPEC)
        return append_nested_name(metadata, token, 0, name);
    struct bytes signature = metadata_blob_cell(metadata, TABLE_TYPE_SPEC, token_row(token), TYPE_SPEC_SIGNATURE);
    return metadata_append_signature_type(metadata, signature, NULL, name);
}

/* Gives a member's name and the token of its type; NULL for any other token. */
static const char *split_member(const struct metadata *metadata, uint32_t token, uint32_t *type)
{
    uint32_t row = token_row(token);
    switch (token_table(token)) {
    case TABLE_METHOD_DEF:
        *type = make_token(TABLE_TYPE_DEF, metadata_method_owner(metadata, row));
        return metadata_method_name(metadata, row);
    case TABLE_FIELD:
        *type = make_token(TABLE_TYPE_DEF, metadata_field_owner(metadata, row));
        return metadata_field_name(metadata, row);
    case TABLE_MEMBER_REF:
        *type = metadata_token_cell(metadata, TABLE_MEMBER_REF, row, MEMBER_REF_PARENT);
        return metadata_string_cell(metadata, TABLE_MEMBER_REF, row, MEMBER_REF_NAME);
    case TABLE_METHOD_SPEC:
        return split_member(metadata, metadata_token_cell(metadata, TABLE_METHOD_SPEC, row, METHOD_SPEC_METHOD), type);
    default:
        *type = token;
        return NULL;
    }
}

bool metadata_append_token_name(struct metadata *metadata, uint32_t token, struct text *name)
{
    size_t length = name->length;
    uint32_t type;
    const char *member = split_member(metadata, token, &type);
    if ((!member && type != token) || !append_type_token(metadata, type, name)) {
        text_truncate(name, length);
        return false;
    }
    if (member)
        text_format(name, ".%s", member);
    return true;
}

bool metadata_append_type_name(struct metadata *metadata, uint32_t type_row, struct text *name)
{
    return type_row == token_row(type_row) &&
           metadata_append_token_name(metadata, make_token(TABLE_TYPE_DEF, type_row), name);
}

uint32_t metadata_find_type(struct metadata *metadata, const char *full_name)
{
    size_t length = strlen(full_name);
    struct text name = {0};
    uint32_t found = 0;
    for (uint32_t row = 1; !found && row <= metadata_row_count(metadata, TABLE_TYPE_DEF); row++) {
        const char *simple_name = metadata_string_cell(metadata, TABLE_TYPE_DEF, row, TYPE_NAME);
        size_t simple_length = simple_name ? strlen(simple_name) : SIZE_MAX;
        if (!simple_name || simple_length > length || strcmp(full_name + length - simple_length, simple_name) != 0)
            continue;
        text_truncate(&name, 0);
        if (metadata_append_type_name(metadata, row, &name) && strcmp(text_string(&name), full_name) == 0)
            found = row;
    }
    text_free(&name);
    return found;
}

bool metadata_append_informational_version(const struct metadata *metadata, struct text *version)
{
    const enum metadata_table table = TABLE_CUSTOM_ATTRIBUTE;
    for (uint32_t row = metadata_lower_bound(metadata, table, ATTRIBUTE_PARENT, ASSEMBLY_AS_ATTRIBUTE_PARENT);
         metadata_cell(metadata, table, row, ATTRIBUTE_PARENT) == ASSEMBLY_AS_ATTRIBUTE_PARENT; row++) {
        uint32_t type;
        if (!split_member(metadata, metadata_token_cell(metadata, table, row, ATTRIBUTE_CONSTRUCTOR), &type) ||
            (token_table(type) != TABLE_TYPE_DEF && token_table(type) != TABLE_TYPE_REF))
            continue;
        const char *name = metadata_string_cell(metadata, token_table(type), token_row(type), TYPE_NAME);
        if (!name || strcmp(name, "AssemblyInformationalVersionAttribute") != 0)
            continue;
        struct cursor value = cursor_at(metadata_blob_cell(metadata, table, row, ATTRIBUTE_VALUE), 2);
        struct bytes string = cursor_bytes(&value, cursor_compressed(&value));
        if (!string.data || string.size > MAX_METADATA_NAME_LENGTH)
            return false;
        text_append_bytes(version, string.data, string.size);
        return true;
    }
    return false;
}
