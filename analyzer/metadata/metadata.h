/* ECMA-335 metadata: its tables, and names spelled as SOS spells them. Rows count from 1. */
#pragma once

#include "base/vector.h"
#include "metadata/tables.h"

/* Names are NULL, and rows 0, for a bad row. */
const char *metadata_assembly_name(const struct metadata *metadata);
const char *metadata_method_name(const struct metadata *metadata, uint32_t method_row);
const char *metadata_field_name(const struct metadata *metadata, uint32_t field_row);
/* The TypeDef row that declares a method. */
uint32_t metadata_method_owner(const struct metadata *metadata, uint32_t method_row);
/* The TypeDef row of Namespace.Outer+Inner. */
uint32_t metadata_find_type(struct metadata *metadata, const char *full_name);

/* The first row and the row after the last. */
struct row_range {
    uint32_t first, end;
};

struct type_definition {
    const char *name_space, *name;
    uint32_t attributes;
    uint32_t base_token;    /* a TypeDef, TypeRef or TypeSpec, or 0 */
    uint32_t enclosing_row; /* or 0 */
    struct row_range fields, methods;
};

struct method_definition {
    const char *name;
    uint32_t rva; /* of its IL, or 0 */
    uint16_t attributes, implementation_attributes;
    struct bytes signature;
};

struct field_definition {
    const char *name;
    uint16_t attributes;
    struct bytes signature;
};

bool metadata_type(const struct metadata *metadata, uint32_t type_row, struct type_definition *type);
bool metadata_method(const struct metadata *metadata, uint32_t method_row, struct method_definition *method);
bool metadata_field(const struct metadata *metadata, uint32_t field_row, struct field_definition *field);
/* The TypeDef row that declares a field. */
uint32_t metadata_field_owner(const struct metadata *metadata, uint32_t field_row);
/* `owner_token` is a TypeDef or a MethodDef. NULL when it has no such parameter. */
const char *metadata_generic_parameter_name(const struct metadata *metadata, uint32_t owner_token, uint32_t index);
/* `position` counts from 1 and leaves out `this`. */
const char *metadata_parameter_name(const struct metadata *metadata, uint32_t method_row, uint32_t position);
/* The 16 bytes that identify this compilation of the module. */
struct bytes metadata_mvid(const struct metadata *metadata);

/* These append nothing and give false when the metadata is damaged. */

/* Namespace.Outer+Inner`1 */
bool metadata_append_type_name(struct metadata *metadata, uint32_t type_row, struct text *name);

/* Inner`1 for a nested type, else Namespace.Name: how a signature spells a TypeDef or TypeRef. */
bool metadata_append_short_type_name(const struct metadata *metadata, uint32_t token, struct text *name);
/* The full name of a TypeDef, TypeRef or TypeSpec; Type.Member for a MethodDef, Field, MemberRef or MethodSpec. */
bool metadata_append_token_name(struct metadata *metadata, uint32_t token, struct text *name);
/* 10.0.0+commit, from AssemblyInformationalVersionAttribute. */
bool metadata_append_informational_version(const struct metadata *metadata, struct text *version);

/*
 * The names of the type arguments of a method's type and of the method itself, for !0 and !!0. Spell them as a
 * signature does: with element_type_name() or metadata_append_short_type_name(), then <Argument,Argument>.
 */
struct generic_context {
    const char *const *type_arguments, *const *method_arguments;
    size_t type_argument_count, method_argument_count;
    /* Names a type handle, which signatures that the runtime made for its stubs hold. May be NULL. */
    bool (*append_type_handle)(void *owner, uint64_t type_handle, struct text *name);
    void *owner;
};

/* (System.String, Int32 ByRef) as in SOS's clrstack. `context` may be NULL. */
bool metadata_append_parameters(struct metadata *metadata, uint32_t method_row, const struct generic_context *context,
                                struct text *name);
/* The same for a bare method signature, whose tokens belong to `metadata`. */
bool metadata_append_signature(struct metadata *metadata, struct bytes signature, const struct generic_context *context,
                               struct text *name);
/* One type, as in a TypeSpec. */
bool metadata_append_signature_type(struct metadata *metadata, struct bytes type, const struct generic_context *context,
                                    struct text *name);
bool metadata_append_field_type(struct metadata *metadata, uint32_t field_row, const struct generic_context *context,
                                struct text *name);

/* Where each type starts in a signature: of a method's parameters, or of its locals. */
struct signature_types {
    struct bytes *items;
    size_t count, capacity;
    bool has_this;
};

/* Release `types` with vector_free(), also after a failure. */
bool metadata_signature_types(const struct metadata *metadata, struct bytes signature, struct signature_types *types);

enum element_type {
    ELEMENT_VOID = 0x01,
    ELEMENT_BOOLEAN = 0x02,
    ELEMENT_CHAR = 0x03,
    ELEMENT_I1 = 0x04,
    ELEMENT_U1 = 0x05,
    ELEMENT_I2 = 0x06,
    ELEMENT_U2 = 0x07,
    ELEMENT_I4 = 0x08,
    ELEMENT_U4 = 0x09,
    ELEMENT_I8 = 0x0a,
    ELEMENT_U8 = 0x0b,
    ELEMENT_R4 = 0x0c,
    ELEMENT_R8 = 0x0d,
    ELEMENT_STRING = 0x0e,
    ELEMENT_POINTER = 0x0f,
    ELEMENT_BY_REF = 0x10,
    ELEMENT_VALUE_TYPE = 0x11,
    ELEMENT_CLASS = 0x12,
    ELEMENT_TYPE_VARIABLE = 0x13,
    ELEMENT_ARRAY = 0x14,
    ELEMENT_GENERIC_INSTANCE = 0x15,
    ELEMENT_TYPED_BY_REF = 0x16,
    ELEMENT_NATIVE_INT = 0x18,
    ELEMENT_NATIVE_UINT = 0x19,
    ELEMENT_FUNCTION_POINTER = 0x1b,
    ELEMENT_OBJECT = 0x1c,
    ELEMENT_VECTOR = 0x1d,
    ELEMENT_METHOD_VARIABLE = 0x1e,
    ELEMENT_REQUIRED_MODIFIER = 0x1f,
    ELEMENT_OPTIONAL_MODIFIER = 0x20,
    ELEMENT_INTERNAL = 0x21,
    ELEMENT_INTERNAL_MODIFIER = 0x22,
    ELEMENT_SENTINEL = 0x41,
    ELEMENT_PINNED = 0x45,
};

/* Int32, System.String; NULL for an element type that is not a whole type by itself. */
const char *element_type_name(enum element_type type);
/* Signatures leave the namespace off primitive types. The name starts at `start`. */
void shorten_primitive_name(struct text *name, size_t start);

/* The outermost part of a field's type. */
struct field_type {
    enum element_type element; /* for a generic instance: ELEMENT_CLASS or ELEMENT_VALUE_TYPE */
    uint32_t token;            /* a class's or value type's TypeDef or TypeRef; a variable's index; else 0 */
    bool is_generic_instance;
};

bool metadata_field_type(const struct metadata *metadata, uint32_t field_row, struct field_type *type);
