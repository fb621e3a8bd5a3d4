#include "metadata/tables.h"

#include <stdlib.h>

#include "base/budgets.h"

enum {
    TABLE_COUNT = 64,
    MAX_COLUMNS = 9,
    MAX_ROWS = 0xffffff,
    GUID_SIZE = 16,
    PDB_ID_SIZE = 20,
    NO_TABLE = TABLE_COUNT - 1, /* never has rows */
};

enum heap_flags {
    WIDE_STRINGS = 0x01,
    WIDE_GUIDS = 0x02,
    WIDE_BLOBS = 0x04,
    EXTRA_HEADER_WORD = 0x40,
};

/* A kind below TABLE_COUNT is a row of that table. Kinds are stored plus one, so that 0 ends a table's list. */
#define ROW(table) ((table) + 1)
enum column_kind {
    U16 = ROW(TABLE_COUNT),
    U32,
    STRING,
    GUID,
    BLOB,
    TYPE_DEF_OR_REF,
    HAS_CONSTANT,
    HAS_CUSTOM_ATTRIBUTE,
    HAS_FIELD_MARSHAL,
    HAS_DECL_SECURITY,
    MEMBER_REF_PARENT,
    HAS_SEMANTICS,
    METHOD_DEF_OR_REF,
    MEMBER_FORWARDED,
    IMPLEMENTATION,
    ATTRIBUTE_TYPE,
    RESOLUTION_SCOPE,
    TYPE_OR_METHOD_DEF,
    FIRST_CODED_KIND = TYPE_DEF_OR_REF,
};

struct coded_index {
    uint8_t tag_bits, count;
    uint8_t tables[22];
};

/* In the order of enum column_kind. */
static const struct coded_index coded_indices[] = {
    {2, 3, {TABLE_TYPE_DEF, TABLE_TYPE_REF, TABLE_TYPE_SPEC}},
    {2, 3, {TABLE_FIELD, TABLE_PARAM, TABLE_PROPERTY}},
    {5, 22, {TABLE_METHOD_DEF,        TABLE_FIELD,         TABLE_TYPE_REF,
             TABLE_TYPE_DEF,          TABLE_PARAM,         TABLE_INTERFACE_IMPL,
             TABLE_MEMBER_REF,        TABLE_MODULE,        TABLE_DECL_SECURITY,
             TABLE_PROPERTY,          TABLE_EVENT,         TABLE_STAND_ALONE_SIG,
             TABLE_MODULE_REF,        TABLE_TYPE_SPEC,     TABLE_ASSEMBLY,
             TABLE_ASSEMBLY_REF,      TABLE_FILE,          TABLE_EXPORTED_TYPE,
             TABLE_MANIFEST_RESOURCE, TABLE_GENERIC_PARAM, TABLE_GENERIC_PARAM_CONSTRAINT,
             TABLE_METHOD_SPEC}},
    {1, 2, {TABLE_FIELD, TABLE_PARAM}},
    {2, 3, {TABLE_TYPE_DEF, TABLE_METHOD_DEF, TABLE_ASSEMBLY}},
    {3, 5, {TABLE_TYPE_DEF, TABLE_TYPE_REF, TABLE_MODULE_REF, TABLE_METHOD_DEF, TABLE_TYPE_SPEC}},
    {1, 2, {TABLE_EVENT, TABLE_PROPERTY}},
    {1, 2, {TABLE_METHOD_DEF, TABLE_MEMBER_REF}},
    {1, 2, {TABLE_FIELD, TABLE_METHOD_DEF}},
    {2, 3, {TABLE_FILE, TABLE_ASSEMBLY_REF, TABLE_EXPORTED_TYPE}},
    {3, 4, {NO_TABLE, NO_TABLE, TABLE_METHOD_DEF, TABLE_MEMBER_REF}},
    {2, 4, {TABLE_MODULE, TABLE_MODULE_REF, TABLE_ASSEMBLY_REF, TABLE_TYPE_REF}},
    {1, 2, {TABLE_TYPE_DEF, TABLE_METHOD_DEF}},
};

/* Tables lie end to end, so finding one needs the columns of all that precede it, even those that we never read. */
static const uint8_t schema[TABLE_METHOD_DEBUG_INFORMATION + 1][MAX_COLUMNS] = {
    [TABLE_MODULE] = {U16, STRING, GUID, GUID, GUID},
    [TABLE_TYPE_REF] = {RESOLUTION_SCOPE, STRING, STRING},
    [TABLE_TYPE_DEF] = {U32, STRING, STRING, TYPE_DEF_OR_REF, ROW(TABLE_FIELD), ROW(TABLE_METHOD_DEF)},
    [TABLE_FIELD_POINTER] = {ROW(TABLE_FIELD)},
    [TABLE_FIELD] = {U16, STRING, BLOB},
    [TABLE_METHOD_POINTER] = {ROW(TABLE_METHOD_DEF)},
    [TABLE_METHOD_DEF] = {U32, U16, U16, STRING, BLOB, ROW(TABLE_PARAM)},
    [0x07] = {ROW(TABLE_PARAM)}, /* ParamPtr */
    [TABLE_PARAM] = {U16, U16, STRING},
    [TABLE_INTERFACE_IMPL] = {ROW(TABLE_TYPE_DEF), TYPE_DEF_OR_REF},
    [TABLE_MEMBER_REF] = {MEMBER_REF_PARENT, STRING, BLOB},
    [0x0b] = {U16, HAS_CONSTANT, BLOB}, /* Constant */
    [TABLE_CUSTOM_ATTRIBUTE] = {HAS_CUSTOM_ATTRIBUTE, ATTRIBUTE_TYPE, BLOB},
    [0x0d] = {HAS_FIELD_MARSHAL, BLOB}, /* FieldMarshal */
    [TABLE_DECL_SECURITY] = {U16, HAS_DECL_SECURITY, BLOB},
    [0x0f] = {U16, U32, ROW(TABLE_TYPE_DEF)}, /* ClassLayout */
    [0x10] = {U32, ROW(TABLE_FIELD)},         /* FieldLayout */
    [TABLE_STAND_ALONE_SIG] = {BLOB},
    [0x12] = {ROW(TABLE_TYPE_DEF), ROW(TABLE_EVENT)}, /* EventMap */
    [0x13] = {ROW(TABLE_EVENT)},                      /* EventPtr */
    [TABLE_EVENT] = {U16, STRING, TYPE_DEF_OR_REF},
    [0x15] = {ROW(TABLE_TYPE_DEF), ROW(TABLE_PROPERTY)}, /* PropertyMap */
    [0x16] = {ROW(TABLE_PROPERTY)},                      /* PropertyPtr */
    [TABLE_PROPERTY] = {U16, STRING, BLOB},
    [0x18] = {U16, ROW(TABLE_METHOD_DEF), HAS_SEMANTICS},                 /* MethodSemantics */
    [0x19] = {ROW(TABLE_TYPE_DEF), METHOD_DEF_OR_REF, METHOD_DEF_OR_REF}, /* MethodImpl */
    [TABLE_MODULE_REF] = {STRING},
    [TABLE_TYPE_SPEC] = {BLOB},
    [0x1c] = {U16, MEMBER_FORWARDED, STRING, ROW(TABLE_MODULE_REF)}, /* ImplMap */
    [0x1d] = {U32, ROW(TABLE_FIELD)},                                /* FieldRVA */
    [0x1e] = {U32, U32},                                             /* EncLog */
    [0x1f] = {U32},                                                  /* EncMap */
    [TABLE_ASSEMBLY] = {U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING},
    [0x21] = {U32},           /* AssemblyProcessor */
    [0x22] = {U32, U32, U32}, /* AssemblyOS */
    [TABLE_ASSEMBLY_REF] = {U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB},
    [0x24] = {U32, ROW(TABLE_ASSEMBLY_REF)},           /* AssemblyRefProcessor */
    [0x25] = {U32, U32, U32, ROW(TABLE_ASSEMBLY_REF)}, /* AssemblyRefOS */
    [TABLE_FILE] = {U32, STRING, BLOB},
    [TABLE_EXPORTED_TYPE] = {U32, U32, STRING, STRING, IMPLEMENTATION},
    [TABLE_MANIFEST_RESOURCE] = {U32, U32, STRING, IMPLEMENTATION},
    [TABLE_NESTED_CLASS] = {ROW(TABLE_TYPE_DEF), ROW(TABLE_TYPE_DEF)},
    [TABLE_GENERIC_PARAM] = {U16, U16, TYPE_OR_METHOD_DEF, STRING},
    [TABLE_METHOD_SPEC] = {METHOD_DEF_OR_REF, BLOB},
    [TABLE_GENERIC_PARAM_CONSTRAINT] = {ROW(TABLE_GENERIC_PARAM), TYPE_DEF_OR_REF},
    [TABLE_DOCUMENT] = {BLOB, GUID, BLOB, GUID},
    [TABLE_METHOD_DEBUG_INFORMATION] = {ROW(TABLE_DOCUMENT), BLOB},
};

struct table {
    struct bytes rows;
    uint32_t count;
    uint8_t offsets[MAX_COLUMNS + 1]; /* the last is the size of a row */
};

struct metadata {
    struct bytes strings, blobs, guids, user_strings, table_stream, pdb_stream;
    bool all_wide; /* an empty #JTD stream says that every index has four bytes */
    struct table tables[COUNT_OF(schema)];
};

/* What decides the width of columns. A PDB's columns also index the tables of its assembly. */
struct sizes {
    uint8_t heap_flags;
    bool all_wide;
    uint32_t row_counts[TABLE_COUNT];
};

static bool read_streams(struct metadata *metadata, struct bytes bytes, struct error *error)
{
    if (!bytes_start_with(bytes, "BSJB", 4))
        return fail(error, "the metadata signature is missing");
    struct cursor cursor = cursor_at(bytes, 12);
    cursor_skip(&cursor, cursor_u32(&cursor)); /* the version string */
    cursor_u16(&cursor);
    for (unsigned left = cursor_u16(&cursor); left; left--) {
        uint32_t offset = cursor_u32(&cursor), size = cursor_u32(&cursor);
        const char *name = cursor_string(&cursor);
        cursor_align(&cursor, 4);
        struct bytes stream = bytes_slice(bytes, offset, size);
        if (cursor.failed || !stream.data)
            return fail(error, "a metadata stream lies outside the metadata");
        if (strcmp(name, "#~") == 0 || strcmp(name, "#-") == 0)
            metadata->table_stream = stream;
        else if (strcmp(name, "#Strings") == 0)
            metadata->strings = stream;
        else if (strcmp(name, "#Blob") == 0)
            metadata->blobs = stream;
        else if (strcmp(name, "#GUID") == 0)
            metadata->guids = stream;
        else if (strcmp(name, "#US") == 0)
            metadata->user_strings = stream;
        else if (strcmp(name, "#Pdb") == 0)
            metadata->pdb_stream = stream;
        else if (strcmp(name, "#JTD") == 0)
            metadata->all_wide = true;
    }
    return metadata->table_stream.data || fail(error, "the metadata has no tables");
}

static void read_row_counts(struct cursor *cursor, uint64_t present, struct sizes *sizes)
{
    for (unsigned table = 0; table < TABLE_COUNT; table++) {
        if (!(present >> table & 1))
            continue;
        sizes->row_counts[table] = cursor_u32(cursor);
        cursor->failed |= sizes->row_counts[table] > MAX_ROWS;
    }
}

static bool is_wide(const struct sizes *sizes, uint8_t kind)
{
    if (sizes->all_wide && (kind < U16 || kind >= STRING))
        return true;
    if (kind < U16)
        return sizes->row_counts[kind - ROW(0)] > UINT16_MAX;
    if (kind < STRING)
        return kind == U32;
    if (kind < FIRST_CODED_KIND)
        return sizes->heap_flags & (kind == STRING ? WIDE_STRINGS : kind == GUID ? WIDE_GUIDS : WIDE_BLOBS);
    const struct coded_index *coded = &coded_indices[kind - FIRST_CODED_KIND];
    for (unsigned i = 0; i < coded->count; i++)
        if (sizes->row_counts[coded->tables[i]] >> (16 - coded->tag_bits))
            return true;
    return false;
}

static bool read_tables(struct metadata *metadata, struct error *error)
{
    struct sizes sizes = {.all_wide = metadata->all_wide};
    if (metadata->pdb_stream.data) {
        struct cursor pdb = cursor_at(metadata->pdb_stream, PDB_ID_SIZE + 4);
        read_row_counts(&pdb, cursor_u64(&pdb), &sizes);
    }
    struct cursor cursor = cursor_at(metadata->table_stream, 6);
    sizes.heap_flags = cursor_u8(&cursor);
    cursor_u8(&cursor);
    uint64_t present = cursor_u64(&cursor);
    cursor_u64(&cursor); /* which are sorted */
    read_row_counts(&cursor, present, &sizes);
    if (sizes.heap_flags & EXTRA_HEADER_WORD)
        cursor_u32(&cursor);

    for (unsigned index = 0; index < COUNT_OF(schema); index++) {
        if (!(present >> index & 1))
            continue;
        if (!schema[index][0])
            return fail(error, "the metadata has the unknown table 0x%x", index);
        struct table *table = &metadata->tables[index];
        for (unsigned column = 0; column < MAX_COLUMNS; column++) {
            uint8_t kind = schema[index][column];
            table->offsets[column + 1] = (uint8_t)(table->offsets[column] + (!kind                   ? 0
                                                                             : is_wide(&sizes, kind) ? 4
                                                                                                     : 2));
        }
        table->count = sizes.row_counts[index];
        table->rows = cursor_bytes(&cursor, (uint64_t)table->count * table->offsets[MAX_COLUMNS]);
    }
    return !cursor.failed || fail(error, "the metadata tables do not fit in their stream");
}

struct metadata *metadata_open(struct bytes bytes, struct error *error)
{
    struct metadata *metadata = allocate(1, sizeof *metadata);
    if (read_streams(metadata, bytes, error) && read_tables(metadata, error))
        return metadata;
    free(metadata);
    return NULL;
}

void metadata_close(struct metadata *metadata)
{
    free(metadata);
}

uint32_t metadata_row_count(const struct metadata *metadata, enum metadata_table table)
{
    return table < COUNT_OF(schema) ? metadata->tables[table].count : 0;
}

static bool has_row(const struct metadata *metadata, enum metadata_table table, uint32_t row)
{
    return row && row <= metadata_row_count(metadata, table);
}

uint32_t metadata_cell(const struct metadata *metadata, enum metadata_table table, uint32_t row, unsigned column)
{
    if (!has_row(metadata, table, row) || column >= MAX_COLUMNS)
        return 0;
    const uint8_t *offsets = metadata->tables[table].offsets;
    struct bytes rows = metadata->tables[table].rows;
    uint64_t offset = (uint64_t)(row - 1) * offsets[MAX_COLUMNS] + offsets[column];
    return offsets[column + 1] - offsets[column] == 4 ? bytes_u32(rows, offset) : bytes_u16(rows, offset);
}

uint32_t metadata_token_cell(const struct metadata *metadata, enum metadata_table table, uint32_t row, unsigned column)
{
    if (!has_row(metadata, table, row) || column >= MAX_COLUMNS || schema[table][column] < FIRST_CODED_KIND)
        return 0;
    const struct coded_index *coded = &coded_indices[schema[table][column] - FIRST_CODED_KIND];
    uint32_t cell = metadata_cell(metadata, table, row, column);
    uint32_t tag = cell & ((1U << coded->tag_bits) - 1), target = cell >> coded->tag_bits;
    return tag < coded->count && target && target <= MAX_ROWS ? make_token(coded->tables[tag], target) : 0;
}

const char *metadata_string_cell(const struct metadata *metadata, enum metadata_table table, uint32_t row,
                                 unsigned column)
{
    if (!has_row(metadata, table, row))
        return NULL;
    struct bytes rest = bytes_from(metadata->strings, metadata_cell(metadata, table, row, column));
    rest.size = rest.size < MAX_METADATA_NAME_LENGTH ? rest.size : MAX_METADATA_NAME_LENGTH;
    return bytes_string(rest, 0);
}

static struct bytes counted_bytes(struct bytes heap, uint32_t index)
{
    struct cursor cursor = cursor_at(heap, index);
    return cursor_bytes(&cursor, cursor_compressed(&cursor));
}

struct bytes metadata_blob(const struct metadata *metadata, uint32_t index)
{
    return counted_bytes(metadata->blobs, index);
}

struct bytes metadata_blob_cell(const struct metadata *metadata, enum metadata_table table, uint32_t row,
                                unsigned column)
{
    if (!has_row(metadata, table, row))
        return (struct bytes){0};
    return metadata_blob(metadata, metadata_cell(metadata, table, row, column));
}

struct bytes metadata_guid_cell(const struct metadata *metadata, enum metadata_table table, uint32_t row,
                                unsigned column)
{
    uint64_t index = metadata_cell(metadata, table, row, column);
    return index ? bytes_slice(metadata->guids, (index - 1) * GUID_SIZE, GUID_SIZE) : (struct bytes){0};
}

struct bytes metadata_user_string(const struct metadata *metadata, uint32_t token)
{
    struct bytes string = counted_bytes(metadata->user_strings, token_row(token));
    string.size &= ~(size_t)1; /* a byte of flags follows the text */
    return string;
}

struct bytes metadata_pdb_id(const struct metadata *metadata)
{
    return bytes_slice(metadata->pdb_stream, 0, PDB_ID_SIZE);
}

uint32_t metadata_lower_bound(const struct metadata *metadata, enum metadata_table table, unsigned column,
                              uint32_t value)
{
    uint32_t low = 1, high = metadata_row_count(metadata, table) + 1;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (metadata_cell(metadata, table, middle, column) < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint32_t cursor_compressed(struct cursor *cursor)
{
    uint32_t value = cursor_u8(cursor);
    if (value < 0x80)
        return value;
    if (value < 0xc0)
        return (value & 0x3f) << 8 | cursor_u8(cursor);
    cursor->failed |= value >= 0xe0;
    value &= 0x1f;
    for (int i = 0; i < 3; i++)
        value = value << 8 | cursor_u8(cursor);
    return cursor->failed ? 0 : value;
}

int32_t cursor_compressed_signed(struct cursor *cursor)
{
    size_t start = cursor->offset;
    uint32_t value = cursor_compressed(cursor);
    size_t size = cursor->offset - start;
    /* The sign was rotated into the lowest bit. */
    int32_t bias = size == 1 ? 1 << 6 : size == 2 ? 1 << 13 : 1 << 28;
    return (int32_t)(value >> 1) - (value & 1 ? bias : 0);
}
