/*
 * What is known of classes' fields. The program's metadata has none, so they come from the symbol file, or for some of
 * the framework from layout/. Structs and static classes often have no MethodTable, so each class also has a handle
 * that serves as one.
 */
#pragma once

#include "aot/program.h"

enum member_place {
    MEMBER_IN_INSTANCE,   /* at `offset` from the start of the object or struct */
    MEMBER_AT_ADDRESS,    /* a static without references */
    MEMBER_BEHIND_CELL,   /* a static, at `offset` in the object that `address` points to */
    MEMBER_FOUND_BY_TYPE, /* a static, which alone holds an object of `type_name` */
    MEMBER_OF_THREAD,     /* the same for a thread static */
};

struct aot_member {
    const char *name;
    const char *type_name; /* or NULL. That of a struct is the `key` of a class. */
    enum element_type element;
    enum member_place place;
    uint64_t offset, address;
    bool is_alias; /* the name that CoreCLR gives the field with the same job */
};

struct aot_class {
    const char *key;         /* as the symbol file or the table spells it */
    const char *name;        /* as CoreCLR would, where that is known */
    struct module *assembly; /* or NULL */
    uint64_t handle;
    uint64_t size; /* with the MethodTable pointer of an object; 0 for a static class */
    bool is_struct, from_symbols;
    struct aot_member *items; /* without those that it inherits */
    size_t count;
};

struct class_list {
    VECTOR(struct aot_class *) all;
    struct map framework, in_symbols; /* by the hash of their keys */
    bool symbols_read;
};

#define CLASS_HANDLE_BIT (UINT64_C(1) << 62)

/* No address has that bit. */
static inline bool is_class_handle(uint64_t method_table)
{
    return method_table >> 62 == 1;
}

/* classes.c. These give NULL when there is none. */
const struct aot_class *aot_class_of_handle(struct program *program, uint64_t handle);
const struct aot_class *aot_framework_class(struct program *program, const char *name);
/* Never NULL. It takes a copy of the members. */
struct aot_class *aot_class_add(struct program *program, const char *key, const struct aot_member *members,
                                size_t count);
void aot_classes_free(struct program *program);

/* symbol_classes.c. The first call reads all classes of the symbol file, which takes a second for a large program. */
const struct aot_class *aot_symbol_class(struct program *program, const char *key);
const struct aot_class *aot_symbol_class_of(struct program *program, uint64_t method_table);
/* The MethodTable that the symbol file has under that name, or 0. */
uint64_t aot_symbol_type(struct program *program, const char *key);
void aot_read_symbol_classes(struct program *program);

/* fields.c: a name for a field that is known only by its offset. */
const char *aot_offset_name(struct program *program, uint64_t offset);
/* The offsets of the references in an object of that type, which is no array. The caller frees them. */
address_list aot_reference_offsets(struct clr *clr, uint64_t method_table);
