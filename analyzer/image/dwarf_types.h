/* Types and global variables in an image's DWARF, by name. Namespaces and enclosing types are left out of names. */
#pragma once

#include "image/dwarf.h"

/* A type's place in .debug_info; 0 for none. */
typedef uint64_t debug_type;

/* Borrows the sections, and indexes every unit. NULL when they cannot be read. */
struct type_reader *type_reader_create(struct arena *arena, struct debug_section *sections, size_t count);
void type_reader_destroy(struct type_reader *reader);

/* The definition of a struct, class or union, also through a typedef. */
debug_type debug_type_named(struct type_reader *reader, const char *name);
/* 0 when unknown. */
uint64_t debug_type_size(struct type_reader *reader, debug_type type);

struct debug_member {
    uint64_t offset;
    debug_type type; /* when it is a struct, class or union */
};

/* Looks in base classes and anonymous members too. `path` may go through members, as in "m_range.begin". */
bool debug_type_member(struct type_reader *reader, debug_type type, const char *path, struct debug_member *member);
/* The address in the file of the variable with this linkage name, or 0. */
uint64_t debug_variable_address(struct type_reader *reader, const char *symbol);

enum debug_field_kind {
    DEBUG_FIELD_BOOLEAN,
    DEBUG_FIELD_CHARACTER,
    DEBUG_FIELD_SIGNED,
    DEBUG_FIELD_UNSIGNED,
    DEBUG_FIELD_REAL,
    DEBUG_FIELD_POINTER,
    DEBUG_FIELD_REFERENCE,
    DEBUG_FIELD_RECORD,
};

struct debug_record {
    const char *name;
    uint64_t size;
    bool has_base;
};

struct debug_field {
    const char *name;
    const char *type_name; /* for a reference, that of its target; or NULL */
    enum debug_field_kind kind;
    uint64_t size, offset;
    uint64_t address; /* in the file, of a static field; else 0 */
    bool indirect;    /* the static lies at `offset` from where `address` points */
};

typedef void debug_field_visitor(void *context, const struct debug_record *record, const struct debug_field *field);

/* Visits the records at the top of each unit that this producer made: their fields, then one without a name. */
void debug_each_field(struct type_reader *reader, const char *producer, debug_field_visitor *visit, void *context);
