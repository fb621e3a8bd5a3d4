/*
 * NativeAOT's metadata. It is not ECMA-335's: records are runs of variable-length integers, addressed by their offset.
 * Names are spelled as in metadata.h, so that a program reads the same under both runtimes.
 */
#pragma once

#include "base/text.h"
#include "base/vector.h"

struct native_metadata {
    struct bytes records;
    unsigned kind_bits; /* how many bits of a handle say what kind of record it is */
};

/* A record. Kind 0 is none. */
struct native_handle {
    uint32_t kind, offset;
};

uint32_t native_unsigned(struct cursor *cursor);
/* A handle as the tables outside the metadata store it. */
struct native_handle native_token(const struct native_metadata *metadata, uint32_t token);

/* A quick test, by the last part of the name alone. */
bool native_type_may_be(const struct native_metadata *metadata, struct native_handle type, const char *full_name);

/* These give false when the metadata is damaged, and may then have appended a part. */

/* Namespace.Outer+Inner`1 */
bool native_append_type_name(const struct native_metadata *metadata, struct native_handle type, struct text *name);
/* The simple name of the assembly that defines the type. */
bool native_append_assembly_name(const struct native_metadata *metadata, struct native_handle type, struct text *name);

struct native_method {
    uint64_t address; /* of its code */
    struct native_handle owner;
    uint32_t name, signature; /* offsets of records */
    uint32_t parameter_names; /* the offset of the list of its type parameters' names, or 0 */
    bool names_are_records;   /* that list holds GenericParameter records, and not strings */
};

typedef VECTOR(struct native_method) native_method_list;

/* Post */
bool native_append_simple_name(const struct native_metadata *metadata, const struct native_method *method,
                               struct text *name);
/* Ledger.Invoice.Post(System.Action). Generic code is spelled as its definition: Box`1.Put[U](!0, !!0). */
bool native_append_method_name(const struct native_metadata *metadata, const struct native_method *method,
                               struct text *name);
/* Fills in the name and the signature from a Method record. */
bool native_method_read(const struct native_metadata *metadata, uint32_t offset, struct native_method *method);
/* Appends the methods of a program's stack trace table, whose first byte lies at `address`. */
void native_stack_trace_methods(const struct native_metadata *metadata, struct bytes table, uint64_t address,
                                native_method_list *methods);

/* Visits the entries of a hash table, in no useful order. */
struct native_table_walk {
    struct cursor slots;
    size_t end;
};

struct native_table_walk native_table_start(struct bytes table);
bool native_table_next(struct native_table_walk *walk, struct cursor *entry);
