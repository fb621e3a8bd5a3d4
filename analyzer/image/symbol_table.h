/* An image's symbol tables, and the readers that find them for each format. */
#pragma once

#include "image/native_pdb.h"
#include "image/state.h"

enum {
    ABSENT_BYTE = 0xff, /* stands for what a dump lacks of a table; no name holds it */
};

struct table_entry {
    uint64_t address; /* before the bias */
    uint64_t size;    /* 0 when unknown */
    uint32_t name;    /* an offset into the strings */
    bool global;
};

struct symbol_table {
    struct bytes entries, strings;
    size_t entry_size;
    /* False for an entry that defines no address. */
    bool (*decode)(struct bytes entry, struct table_entry *decoded);
    uint64_t lookups;
    VECTOR(struct table_entry) sorted; /* made when lookups have become frequent */
};

struct symbol_index {
    VECTOR(struct symbol_table) tables; /* the fullest first */
    address_list function_starts;       /* Mach-O symbols have no size, so these bound them */
    public_symbols publics;             /* of a PE image, from its PDB */
    bool function_starts_read, publics_read;
    struct map by_address;
};

void add_elf_symbol_tables(struct process *process, struct image *image, struct symbol_index *index);
void add_macho_symbol_tables(struct process *process, struct image *image, struct symbol_index *index);
bool decode_elf_symbol(struct bytes entry, struct table_entry *decoded);
/* The bounds of the Mach-O function at `address`. False when the image has no list, or none lies there. */
bool macho_function_at(struct process *process, struct image *image, uint64_t address, struct address_range *function);

struct symbol_index *symbol_index_of(struct process *process, struct image *image);
void symbol_index_destroy(struct symbol_index *index);
