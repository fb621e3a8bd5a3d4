/* The public symbols of a native PDB. Portable PDBs, which managed code has, are in metadata/pdb.h. */
#pragma once

#include "base/cursor.h"
#include "base/vector.h"

struct public_symbol {
    uint64_t rva;
    const char *name; /* mangled */
};

typedef VECTOR(struct public_symbol) public_symbols;

/* The path in an RSDS record, and the identity of that PDB as symbol servers spell it. NULL for another record. */
const char *code_view_pdb(struct bytes record, char identity[static 64]);
/* False when it is no native PDB. */
bool native_pdb_identity(struct bytes file, char identity[static 64]);
/* Sorted by address; of several at one address, the shortest name is last. The caller frees the list. */
public_symbols native_pdb_publics(struct bytes file, struct arena *names);
