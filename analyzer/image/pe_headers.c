#include "image/pe_headers.h"

#include <stdio.h>

#include "base/budgets.h"

enum {
    DOS_PE_OFFSET = 0x3c,
    SECTION_COUNT = 6, /* from the signature, as are the next two */
    OPTIONAL_SIZE = 20,
    OPTIONAL_HEADER = 24,
    OPTIONAL_BASE = 24,
    SECTION_EXECUTABLE_BIT = 29,
    PE32_MAGIC = 0x10b,
    PE32_PLUS_MAGIC = 0x20b,
    OPTIONAL_IMAGE_SIZE = 56,
    PE32_DIRECTORIES = 96,
    PE32_PLUS_DIRECTORIES = 112,
    SECTION_HEADER_SIZE = 40,
    MAX_SECTIONS = 96, /* the format's own limit */
    SECTION_WRITABLE_BIT = 31,
};

bool pe_parse_headers(struct bytes start, struct pe_headers *headers)
{
    struct cursor cursor = cursor_at(start, bytes_u32(start, DOS_PE_OFFSET));
    if (!bytes_start_with(start, "MZ", 2) || !bytes_start_with(cursor_bytes(&cursor, 4), "PE\0\0", 4))
        return false;
    struct pe_headers parsed = {.machine = cursor_u16(&cursor)};
    parsed.section_count = cursor_u16(&cursor);
    parsed.timestamp = cursor_u32(&cursor);
    cursor_skip(&cursor, 8); /* the symbol table */
    uint16_t optional_size = cursor_u16(&cursor);
    cursor_u16(&cursor); /* characteristics */
    struct bytes optional = cursor_bytes(&cursor, optional_size);
    parsed.sections = cursor_bytes(&cursor, parsed.section_count * SECTION_HEADER_SIZE);
    uint16_t magic = bytes_u16(optional, 0);
    if (cursor.failed || parsed.section_count > MAX_SECTIONS || (magic != PE32_MAGIC && magic != PE32_PLUS_MAGIC))
        return false;
    parsed.is_64_bit = magic == PE32_PLUS_MAGIC;
    parsed.preferred_base = bytes_u64(optional, OPTIONAL_BASE);
    parsed.image_size = bytes_u32(optional, OPTIONAL_IMAGE_SIZE);
    parsed.directories = bytes_from(optional, magic == PE32_MAGIC ? PE32_DIRECTORIES : PE32_PLUS_DIRECTORIES);
    parsed.size = cursor.offset;
    *headers = parsed;
    return true;
}

/* The offset of the PE signature, or 0. */
static uint32_t saved_signature(const struct dump *dump, uint64_t base, uint8_t header[static OPTIONAL_HEADER + 2])
{
    uint32_t offset;
    bool found = dump_read(dump, base + DOS_PE_OFFSET, &offset, sizeof offset) &&
                 dump_read(dump, base + offset, header, OPTIONAL_HEADER + 2) && memcmp(header, "PE\0\0", 4) == 0;
    return found ? offset : 0;
}

struct bytes pe_saved_headers(const struct dump *dump, uint64_t base, struct arena *arena)
{
    uint8_t start[OPTIONAL_HEADER + 2], joined[MAX_PE_HEADER_SIZE] = {0};
    struct bytes header = {start, sizeof start};
    uint64_t offset = saved_signature(dump, base, start);
    if (!offset)
        return (struct bytes){0};
    uint64_t size = (uint64_t)OPTIONAL_HEADER + bytes_u16(header, OPTIONAL_SIZE) +
                    (uint64_t)bytes_u16(header, SECTION_COUNT) * SECTION_HEADER_SIZE;
    if (offset + size > sizeof joined || !dump_read(dump, base, joined, DOS_PE_OFFSET + 4) ||
        !dump_read(dump, base + offset, joined + offset, size))
        return (struct bytes){0};
    return (struct bytes){arena_copy(arena, joined, offset + size, 1), offset + size};
}

bool pe_saved_directory(const struct dump *dump, uint64_t base, enum pe_directory directory, struct pe_range *range)
{
    uint8_t start[OPTIONAL_HEADER + 2];
    uint64_t offset = saved_signature(dump, base, start);
    if (!offset)
        return false;
    offset += bytes_u16((struct bytes){start, sizeof start}, OPTIONAL_HEADER) == PE32_MAGIC ? PE32_DIRECTORIES
                                                                                            : PE32_PLUS_DIRECTORIES;
    return dump_read(dump, base + offset + OPTIONAL_HEADER + directory * sizeof *range, range, sizeof *range);
}

void pe_format_guid(struct bytes guid, char identity[static 64])
{
    snprintf(identity, 64, "%08x%04x%04x%016llx", bytes_u32(guid, 0), bytes_u16(guid, 4), bytes_u16(guid, 6),
             (unsigned long long)__builtin_bswap64(bytes_u64(guid, 8)));
}

void pe_format_identity(const struct pe_headers *headers, char identity[static 64])
{
    snprintf(identity, 64, "%08X%x", headers->timestamp, headers->image_size);
}

void pe_format_listed_identity(const struct dump_image *image, char identity[static 64])
{
    pe_format_identity(&(struct pe_headers){.timestamp = image->timestamp, .image_size = image->size}, identity);
}

struct pe_range pe_range_at(struct bytes bytes, uint64_t offset)
{
    return (struct pe_range){bytes_u32(bytes, offset), bytes_u32(bytes, offset + 4)};
}

struct pe_range pe_directory(const struct pe_headers *headers, enum pe_directory directory)
{
    return pe_range_at(headers->directories, (uint64_t)directory * 8);
}

struct pe_section pe_section(const struct pe_headers *headers, unsigned index)
{
    struct cursor cursor = cursor_at(headers->sections, (uint64_t)index * SECTION_HEADER_SIZE + 8);
    uint32_t virtual_size = cursor_u32(&cursor), rva = cursor_u32(&cursor);
    uint32_t raw_size = cursor_u32(&cursor), file_offset = cursor_u32(&cursor);
    cursor_skip(&cursor, 12); /* relocations and line numbers */
    uint32_t flags = cursor_u32(&cursor);
    return (struct pe_section){
        .rva = rva,
        .file_offset = file_offset,
        .size = virtual_size && virtual_size < raw_size ? virtual_size : raw_size,
        .virtual_size = virtual_size ? virtual_size : raw_size,
        .writable = flags >> SECTION_WRITABLE_BIT,
        .executable = flags >> SECTION_EXECUTABLE_BIT & 1,
    };
}

bool pe_file_offset(const struct pe_headers *headers, struct pe_range range, uint64_t *offset)
{
    uint64_t end = (uint64_t)range.rva + range.size;
    *offset = range.rva;
    for (unsigned i = 0; i < headers->section_count; i++) {
        struct pe_section section = pe_section(headers, i);
        if (range.rva >= section.rva && end <= (uint64_t)section.rva + section.size) {
            *offset = (uint64_t)section.file_offset + (range.rva - section.rva);
            return true;
        }
    }
    return end <= headers->size;
}

struct bytes pe_file_bytes(struct bytes file, const struct pe_headers *headers, struct pe_range range)
{
    uint64_t offset;
    if (!range.size || !pe_file_offset(headers, range, &offset))
        return (struct bytes){0};
    return bytes_slice(file, offset, range.size);
}
