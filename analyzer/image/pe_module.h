/* The native PE images of a Windows process. Managed assemblies are in image/pe.h. */
#pragma once

#include "image/pe_headers.h"
#include "image/state.h"

/* From the dump if it holds the headers, even in part; else from the file. False when neither has them. */
bool pe_module_directory(struct process *process, struct image *image, enum pe_directory directory,
                         struct pe_range *range);
/* Whether the dump shows that the image at `base` holds only managed code. */
bool pe_module_is_managed(const struct dump *dump, uint64_t base);
/* A section's bytes in the file, with the base relocations applied. */
struct bytes pe_module_relocated(struct process *process, struct image *image, const struct image_segment *section,
                                 struct bytes stored);

/* In pe_symbols.c. */
uint64_t pe_module_export(struct process *process, struct image *image, const char *name);
/* The mangled name of the function that holds `address`, from the PDB or the exports; or NULL. */
const char *pe_module_function_name(struct process *process, struct image *image, uint64_t address,
                                    struct address_range *function);
