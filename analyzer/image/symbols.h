/* Names, lines and contents of native images, from the dump, the image's file or its separate symbol file. */
#pragma once

#include "image/process.h"

struct symbol {
    const char *name; /* demangled; lives as long as the process */
    uint64_t address, size;
};

/* Only a symbol that covers the address: the nearest export of a stripped library would be a wrong name. */
bool image_symbol_at(struct process *process, struct image *image, uint64_t address, struct symbol *symbol);
/* The run-time address of an exported or local symbol, or 0. Give the mangled name, without Mach-O's underscore. */
uint64_t image_symbol_address(struct process *process, struct image *image, const char *name);
bool image_source_line(struct process *process, struct image *image, uint64_t address, const char **file,
                       uint32_t *line);

/* Never NULL; see its state. Of a fat Mach-O file, `contents` is the right slice. */
struct process_file *image_file(struct process *process, struct image *image);
/* The same, without counting the file among those that the analysis needed. */
const struct process_file *image_file_for_listing(struct process *process, struct image *image);
/* The bytes that the image's file gives to `address` and what follows, writable ones too. Only a PE's are relocated. */
struct bytes image_file_view(struct process *process, struct image *image, uint64_t address);
/* Exactly `size` bytes that the process does not change, from the dump or else from the file, or none. */
struct bytes image_bytes(struct process *process, struct image *image, uint64_t address, uint64_t size);
/* The pointer that the loader put at `address`, by the file's relocations or fixups; 0 when it cannot be told. */
uint64_t image_file_pointer(struct process *process, struct image *image, uint64_t address);
/* A section that is not loaded, by its ELF name, from the file or its symbol file. Unpacked if it is compressed. */
struct bytes image_debug_section(struct process *process, struct image *image, const char *name);
/* Whether some name in the image's DWARF ends in `name`. Far cheaper than opening its types. */
bool image_debug_names_hold(struct process *process, struct image *image, const char *name);
/* See image/dwarf_types.h. NULL without DWARF. */
struct type_reader *image_open_types(struct process *process, struct image *image);
/* A run-time address less its address in the file. */
uint64_t image_load_bias(const struct image *image);
