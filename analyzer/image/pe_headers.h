/* The headers of a PE file. They lie at its start in both the flat and the mapped layout. */
#pragma once

#include "dump/dump.h"

enum {
    PE_MACHINE_X86 = 0x14c, /* also of assemblies for any processor */
    PE_MACHINE_X64 = 0x8664,
};

enum pe_directory {
    PE_DIRECTORY_EXPORTS = 0,
    PE_DIRECTORY_EXCEPTIONS = 3,
    PE_DIRECTORY_RELOCATIONS = 5,
    PE_DIRECTORY_DEBUG = 6,
    PE_DIRECTORY_CLI = 14,
};

struct pe_range {
    uint32_t rva, size;
};

struct pe_section {
    uint32_t rva, file_offset;
    uint32_t size; /* of what comes from the file */
    uint32_t virtual_size;
    bool writable, executable;
};

/* Borrows the bytes that it was parsed from. */
struct pe_headers {
    uint16_t machine;
    bool is_64_bit;
    uint32_t timestamp, image_size;
    uint64_t preferred_base; /* of a 64-bit image */
    size_t size;             /* up to the end of the section table */
    unsigned section_count;
    struct bytes directories, sections;
};

bool pe_parse_headers(struct bytes start, struct pe_headers *headers);
/* The headers of the image at `base`, or none. A small minidump holds them in pieces, which this joins. */
struct bytes pe_saved_headers(const struct dump *dump, uint64_t base, struct arena *arena);
/* Of a 64-bit or 32-bit image, even if the dump lacks its table of sections. */
bool pe_saved_directory(const struct dump *dump, uint64_t base, enum pe_directory directory, struct pe_range *range);
/* The timestamp and SizeOfImage, as symbol servers spell them. */
void pe_format_identity(const struct pe_headers *headers, char identity[static 64]);
void pe_format_listed_identity(const struct dump_image *image, char identity[static 64]);
/* The same for a PDB's GUID. */
void pe_format_guid(struct bytes guid, char identity[static 64]);
/* An RVA and a size as PE and CLI headers store them. Zero when they lie outside. */
struct pe_range pe_range_at(struct bytes bytes, uint64_t offset);
struct pe_range pe_directory(const struct pe_headers *headers, enum pe_directory directory);
struct pe_section pe_section(const struct pe_headers *headers, unsigned index);
/* False unless the whole range lies in the headers or in one section. */
bool pe_file_offset(const struct pe_headers *headers, struct pe_range range, uint64_t *offset);

/* From a whole file, or none. */
struct bytes pe_file_bytes(struct bytes file, const struct pe_headers *headers, struct pe_range range);

/* Offsets in the CLI header, each of a range. */
enum {
    CLI_METADATA = 8,
    CLI_NATIVE_HEADER = 64,
    CLI_HEADER_SIZE = 72,
};
