/*
 * The physical form of ECMA-335 metadata (II.24) and of portable PDBs: heaps, and tables whose column widths depend on
 * the row counts. Opening reads only the headers. Rows count from 1 and columns from 0, in the standard's order.
 */
#pragma once

#include "base/text.h"

enum metadata_table {
    TABLE_MODULE = 0x00,
    TABLE_TYPE_REF = 0x01,
    TABLE_TYPE_DEF = 0x02,
    TABLE_FIELD_POINTER = 0x03,
    TABLE_FIELD = 0x04,
    TABLE_METHOD_POINTER = 0x05,
    TABLE_METHOD_DEF = 0x06,
    TABLE_PARAM = 0x08,
    TABLE_INTERFACE_IMPL = 0x09,
    TABLE_MEMBER_REF = 0x0a,
    TABLE_CONSTANT = 0x0b,
    TABLE_CUSTOM_ATTRIBUTE = 0x0c,
    TABLE_DECL_SECURITY = 0x0e,
    TABLE_STAND_ALONE_SIG = 0x11,
    TABLE_EVENT = 0x14,
    TABLE_PROPERTY = 0x17,
    TABLE_MODULE_REF = 0x1a,
    TABLE_TYPE_SPEC = 0x1b,
    TABLE_ASSEMBLY = 0x20,
    TABLE_ASSEMBLY_REF = 0x23,
    TABLE_FILE = 0x26,
    TABLE_EXPORTED_TYPE = 0x27,
    TABLE_MANIFEST_RESOURCE = 0x28,
    TABLE_NESTED_CLASS = 0x29,
    TABLE_GENERIC_PARAM = 0x2a,
    TABLE_METHOD_SPEC = 0x2b,
    TABLE_GENERIC_PARAM_CONSTRAINT = 0x2c,
    TABLE_DOCUMENT = 0x30,
    TABLE_METHOD_DEBUG_INFORMATION = 0x31,
};

static inline uint32_t make_token(enum metadata_table table, uint32_t row)
{
    return (uint32_t)table << 24 | row;
}

static inline enum metadata_table token_table(uint32_t token)
{
    return (enum metadata_table)(token >> 24);
}

static inline uint32_t token_row(uint32_t token)
{
    return token & 0xffffff;
}

struct metadata;

/* Borrows `bytes`. NULL when they are not metadata. */
struct metadata *metadata_open(struct bytes bytes, struct error *error);
void metadata_close(struct metadata *metadata);

uint32_t metadata_row_count(const struct metadata *metadata, enum metadata_table table);

/* A cell as it is stored; 0 for a bad row. */
uint32_t metadata_cell(const struct metadata *metadata, enum metadata_table table, uint32_t row, unsigned column);
/* A coded index as a token; 0 for a bad row. */
uint32_t metadata_token_cell(const struct metadata *metadata, enum metadata_table table, uint32_t row, unsigned column);
/* What a cell refers to in a heap; NULL or none for a bad row or index. */
const char *metadata_string_cell(const struct metadata *metadata, enum metadata_table table, uint32_t row,
                                 unsigned column);
struct bytes metadata_blob_cell(const struct metadata *metadata, enum metadata_table table, uint32_t row,
                                unsigned column);
struct bytes metadata_guid_cell(const struct metadata *metadata, enum metadata_table table, uint32_t row,
                                unsigned column);

struct bytes metadata_blob(const struct metadata *metadata, uint32_t index);
/* The UTF-16 text of an ldstr token. */
struct bytes metadata_user_string(const struct metadata *metadata, uint32_t token);
/* The 20 bytes that identify a portable PDB; none in an assembly. */
struct bytes metadata_pdb_id(const struct metadata *metadata);

/* In a table that is sorted by `column`, the first row whose cell is at least `value`; else the row count plus one. */
uint32_t metadata_lower_bound(const struct metadata *metadata, enum metadata_table table, unsigned column,
                              uint32_t value);

/* The compressed integers of II.23.2. */
uint32_t cursor_compressed(struct cursor *cursor);
int32_t cursor_compressed_signed(struct cursor *cursor);
