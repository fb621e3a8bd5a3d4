/* Portable PDBs: from a method and an IL offset to a place in the source. */
#pragma once

#include "base/text.h"
#include "image/pe.h"

struct pdb;

/*
 * The PDB that an assembly's debug directory names: beside the assembly, where the process's other files are looked
 * for, or embedded. NULL when there is none with the right id.
 */
struct pdb *pdb_find(struct pe_image *image);
/* Borrows `bytes`. NULL when they are no portable PDB. */
struct pdb *pdb_open(struct bytes bytes);
void pdb_close(struct pdb *pdb);

/* Appends the file's path as the compiler recorded it. False, and nothing appended, when the method has no lines. */
bool pdb_source_line(const struct pdb *pdb, uint32_t method_row, uint32_t il_offset, struct text *file, uint32_t *line);
