/* MethodTables, their EEClasses and their type arguments. */
#pragma once

#include "clr/types/module.h"

enum method_table_flag {
    TABLE_FLAG_INSTANTIATION = 0x10,
    TABLE_FLAG_GENERICS = 0x30, /* both bits: a generic definition */
    TABLE_FLAG_VECTOR = 0x20000,
    TABLE_CATEGORY_VALUE_TYPE = 0x40000,
    TABLE_CATEGORY_ARRAY = 0x80000,
    TABLE_CATEGORY_INTERFACE = 0xc0000,
    TABLE_FLAG_HAS_REFERENCES = 0x1000000,
};

struct method_table {
    uint64_t address;
    uint32_t flags, flags2, base_size, component_size;
    uint32_t row; /* in its module's TypeDef table */
    uint64_t parent;
    uint64_t canonical; /* the table that owns the class: itself, unless it shares code with other instantiations */
    uint64_t ee_class;  /* 0 when the canonical table cannot be read */
};

enum validity {
    VALIDITY_UNKNOWN, /* the dump lacks what would tell */
    VALID,
    INVALID,
};

/* Reads without judging. */
bool method_table_read(struct clr *clr, uint64_t address, struct method_table *table);
/* Valid when its class points back to it, or its module lists it: one damaged link does not disqualify it. */
enum validity method_table_validity(struct clr *clr, uint64_t address);

bool method_table_is_array(const struct method_table *table);
bool method_table_is_interface(const struct method_table *table);
bool method_table_is_value_type(const struct method_table *table);
bool method_table_has_references(const struct method_table *table);
bool method_table_is_generic(const struct method_table *table);
bool method_table_is_generic_definition(const struct method_table *table);
/* Holds the state of a suspended async method, from .NET 11 on. The runtime makes such types, without metadata. */
bool method_table_is_continuation(struct clr *clr, const struct method_table *table);
/* 0 for a vector, T[]. */
unsigned method_table_array_rank(struct clr *clr, const struct method_table *table);
/* A type handle. */
uint64_t method_table_element_type(struct clr *clr, const struct method_table *table);

/* Before .NET 9: the address of the optional pointer that this bit of `flags2` announces. */
uint64_t method_table_optional_slot(struct clr *clr, const struct method_table *table, uint64_t flag);
/* The address of the pointer to the module that defines the type; 0 when the dump lacks what would tell. */
uint64_t method_table_module_slot(struct clr *clr, const struct method_table *table);
/* Or NULL. */
struct module *method_table_module(struct clr *clr, const struct method_table *table);
bool method_table_derives_from(struct clr *clr, uint64_t address, uint64_t base);

/* A list of type handles. Only type_argument() knows how it is stored. */
struct type_arguments {
    uint64_t address;
    unsigned count;
};

/* 0 when the dump lacks it. */
uint64_t type_argument(struct clr *clr, struct type_arguments arguments, uint64_t index);
struct type_arguments method_table_arguments(struct clr *clr, const struct method_table *table);

/* A type handle is a MethodTable, or a tagged TypeDesc: a pointer, reference, function pointer or type variable. */
enum {
    TYPE_DESC_TAG = 2,
};
