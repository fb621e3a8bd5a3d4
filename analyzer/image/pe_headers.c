#include "image/pe_headers.h"

#include <stdio.h>

enum {
    DOS_PE_OFFSET = 0x3c,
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
    parsed.image_size = bytes_u32(optional, OPTIONAL_IMAGE_SIZE);
    parsed.directories = bytes_from(optional, magic == PE32_MAGIC ? PE32_DIRECTORIES : PE32_PLUS_DIRECTORIES);
    parsed.size = cursor.offset;
    *headers = parsed;
    return true;
}

void pe_format_identity(const struct pe_headers *headers, char identity[static 64])
{
    snprintf(identity, 64, "%08X%x", headers->timestamp, headers->image_size);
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
    return (struct pe_section){
        .rva = rva,
        .file_offset = file_offset,
        .size = virtual_size && virtual_size < raw_size ? virtual_size : raw_size,
        .writable = cursor_u32(&cursor) >> SECTION_WRITABLE_BIT,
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
