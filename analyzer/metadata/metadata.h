/* ECMA-335 metadata: its tables, and names spelled as SOS spells them. Rows count from 1. */
#pragma once

#include "base/text.h"

enum metadata_table {
    TABLE_MODULE = 0x00,
    TABLE_TYPE_REF = 0x01,
    TABLE_TYPE_DEF = 0x02,
    TABLE_FIELD = 0x04,
    TABLE_METHOD_DEF = 0x06,
};

struct metadata;

/* Borrows `bytes`. NULL when they are not metadata. */
struct metadata *metadata_open(struct bytes bytes, struct error *error);
void metadata_close(struct metadata *metadata);

uint32_t metadata_row_count(const struct metadata *metadata, enum metadata_table table);

/* Names are NULL, and rows 0, for a bad row. */
const char *metadata_assembly_name(const struct metadata *metadata);
const char *metadata_method_name(const struct metadata *metadata, uint32_t method_row);
const char *metadata_field_name(const struct metadata *metadata, uint32_t field_row);
/* The TypeDef row that declares a method. */
uint32_t metadata_method_owner(const struct metadata *metadata, uint32_t method_row);
/* The TypeDef row of Namespace.Outer+Inner. */
uint32_t metadata_find_type(struct metadata *metadata, const char *full_name);

/* These append nothing and give false when the metadata is damaged. */

/* Namespace.Outer+Inner`1 */
bool metadata_append_type_name(struct metadata *metadata, uint32_t type_row, struct text *name);

/* The names of the type arguments of a method's type and of the method itself, for !0 and !!0. */
struct generic_context {
    const char *const *type_arguments, *const *method_arguments;
    size_t type_argument_count, method_argument_count;
};

/* (System.String, Int32 ByRef) as in SOS's clrstack. `context` may be NULL. */
bool metadata_append_parameters(struct metadata *metadata, uint32_t method_row, const struct generic_context *context,
                                struct text *name);
/* The same for a bare method signature, whose tokens belong to `metadata`. */
bool metadata_append_signature(struct metadata *metadata, struct bytes signature, const struct generic_context *context,
                               struct text *name);
