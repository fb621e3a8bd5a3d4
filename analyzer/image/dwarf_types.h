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
