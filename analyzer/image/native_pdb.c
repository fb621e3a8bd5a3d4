/* A PDB is a small file system: a directory gives each stream's size, and then the blocks that each is made of. */
#include "image/native_pdb.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "image/pe_headers.h"

static const char MAGIC[] = "Microsoft C/C++ MSF 7.00\r\n\x1a"
                            "DS";

enum {
    HEADER_BLOCK_SIZE = 32,
    HEADER_DIRECTORY_SIZE = 44,
    HEADER_DIRECTORY_MAP = 52,
    SMALLEST_BLOCK = 512,
    INFO_STREAM = 1,
    INFO_GUID = 12,
    INFO_SIZE = 28,
    CODE_VIEW_GUID = 4,
    CODE_VIEW_AGE = 20,
    CODE_VIEW_PATH = 24,
};

/* The DBI stream, whose last part numbers some further streams. */
enum {
    DBI_STREAM = 3,
    DBI_AGE = 8,
    DBI_SYMBOL_STREAM = 20,
    DBI_HEADER_SIZE = 64,
    EXTRA_MOVED_ADDRESSES = 4,
    EXTRA_SECTIONS = 5,
    EXTRA_ORIGINAL_SECTIONS = 10,
    NO_STREAM = 0xffff,
};

enum {
    RECORD_PUBLIC = 0x110e,
    PUBLIC_OFFSET = 8,
    PUBLIC_SECTION = 12,
    PUBLIC_NAME = 14,
    SECTION_HEADER_SIZE = 40,
    SECTION_RVA = 12,
    MOVE_SIZE = 8,
};

struct pdb_file {
    struct bytes file, directory;
    uint32_t block_size;
    struct arena copies;
};

static uint64_t block_count(const struct pdb_file *pdb, uint32_t size)
{
    return size == UINT32_MAX ? 0 : ((uint64_t)size + pdb->block_size - 1) / pdb->block_size;
}

/* The first `size` bytes of the blocks with those numbers, or none. */
static struct bytes join_blocks(struct pdb_file *pdb, struct bytes numbers, uint32_t size)
{
    if (!size || size > pdb->file.size || numbers.size / 4 < block_count(pdb, size))
        return (struct bytes){0};
    uint8_t *joined = arena_allocate(&pdb->copies, size, 1);
    for (uint64_t done = 0, i = 0; done < size; done += pdb->block_size, i++) {
        struct bytes block = bytes_slice(pdb->file, (uint64_t)bytes_u32(numbers, 4 * i) * pdb->block_size,
                                         size - done < pdb->block_size ? size - done : pdb->block_size);
        if (!block.data)
            return (struct bytes){0};
        memcpy(joined + done, block.data, block.size);
    }
    return (struct bytes){joined, size};
}

static bool open_pdb(struct bytes file, struct pdb_file *pdb)
{
    *pdb = (struct pdb_file){.file = file, .block_size = bytes_u32(file, HEADER_BLOCK_SIZE)};
    if (!bytes_start_with(file, MAGIC, sizeof MAGIC) || pdb->block_size < SMALLEST_BLOCK)
        return false;
    struct bytes numbers = bytes_from(file, (uint64_t)bytes_u32(file, HEADER_DIRECTORY_MAP) * pdb->block_size);
    pdb->directory = join_blocks(pdb, numbers, bytes_u32(file, HEADER_DIRECTORY_SIZE));
    return pdb->directory.data;
}

static struct bytes read_stream(struct pdb_file *pdb, uint16_t number, uint32_t most)
{
    uint64_t count = bytes_u32(pdb->directory, 0), first_block = 0;
    if (number >= count || number == NO_STREAM)
        return (struct bytes){0};
    for (uint64_t i = 0; i < number; i++)
        first_block += block_count(pdb, bytes_u32(pdb->directory, 4 + 4 * i));
    uint32_t size = bytes_u32(pdb->directory, 4 + UINT64_C(4) * number);
    return size == UINT32_MAX
               ? (struct bytes){0}
               : join_blocks(pdb, bytes_from(pdb->directory, 4 + 4 * (count + first_block)), size < most ? size : most);
}

static void format_pdb_identity(struct bytes guid, uint32_t age, char identity[static 64])
{
    pe_format_guid(guid, identity);
    size_t length = strlen(identity);
    snprintf(identity + length, 64 - length, "%" PRIx32, age);
}

const char *code_view_pdb(struct bytes record, char identity[static 64])
{
    const char *path = bytes_start_with(record, "RSDS", 4) ? bytes_string(record, CODE_VIEW_PATH) : NULL;
    if (!path || !*path_name(path))
        return NULL;
    format_pdb_identity(bytes_from(record, CODE_VIEW_GUID), bytes_u32(record, CODE_VIEW_AGE), identity);
    return path;
}

/* Tools that edit a PDB raise the age in its first stream, while that of the DBI stream stays the image's. */
bool native_pdb_identity(struct bytes file, char identity[static 64])
{
    struct pdb_file pdb;
    struct bytes info = open_pdb(file, &pdb) ? read_stream(&pdb, INFO_STREAM, INFO_SIZE) : (struct bytes){0};
    if (info.size == INFO_SIZE)
        format_pdb_identity(bytes_from(info, INFO_GUID),
                            bytes_u32(read_stream(&pdb, DBI_STREAM, DBI_HEADER_SIZE), DBI_AGE), identity);
    arena_free(&pdb.copies);
    return info.size == INFO_SIZE;
}

static struct bytes extra_stream(struct pdb_file *pdb, struct bytes dbi, uint64_t place)
{
    static const uint8_t sizes_of_earlier_parts[] = {24, 28, 32, 36, 40, 52};
    uint64_t offset = DBI_HEADER_SIZE + 2 * place;
    for (size_t i = 0; i < sizeof sizes_of_earlier_parts; i++)
        offset += bytes_u32(dbi, sizes_of_earlier_parts[i]);
    return bytes_slice(dbi, offset, 2).data ? read_stream(pdb, bytes_u16(dbi, offset), UINT32_MAX) : (struct bytes){0};
}

/* Windows' own libraries are rearranged after linking, and a table says where each piece went. 0 if it was dropped. */
static uint64_t moved_address(struct bytes moves, uint64_t rva)
{
    size_t low = 0, high = moves.size / MOVE_SIZE;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (bytes_u32(moves, middle * MOVE_SIZE) <= rva)
            low = middle + 1;
        else
            high = middle;
    }
    struct pe_range move = low ? pe_range_at(moves, (low - 1) * MOVE_SIZE) : (struct pe_range){0};
    uint32_t from = move.rva, to = move.size;
    return to ? to + rva - from : 0;
}

static int compare_publics(const void *left, const void *right)
{
    const struct public_symbol *a = left, *b = right;
    if (a->rva != b->rva)
        return compare_u64(a->rva, b->rva);
    return strlen(a->name) != strlen(b->name) ? compare_u64(strlen(b->name), strlen(a->name))
                                              : strcmp(b->name, a->name);
}

public_symbols native_pdb_publics(struct bytes file, struct arena *names)
{
    public_symbols publics = {0};
    struct pdb_file pdb;
    struct bytes dbi = open_pdb(file, &pdb) ? read_stream(&pdb, DBI_STREAM, UINT32_MAX) : (struct bytes){0};
    struct bytes moves = extra_stream(&pdb, dbi, EXTRA_MOVED_ADDRESSES);
    struct bytes sections = extra_stream(&pdb, dbi, moves.size ? EXTRA_ORIGINAL_SECTIONS : EXTRA_SECTIONS);
    struct bytes records = sections.size ? read_stream(&pdb, bytes_u16(dbi, DBI_SYMBOL_STREAM), UINT32_MAX) : sections;
    for (struct bytes record; (record = bytes_slice(records, 0, bytes_u16(records, 0) + UINT64_C(2))).data;
         records = bytes_from(records, record.size)) {
        const char *name = bytes_u16(record, 2) == RECORD_PUBLIC ? bytes_string(record, PUBLIC_NAME) : NULL;
        uint64_t section = bytes_u16(record, PUBLIC_SECTION);
        if (!name || !*name || !section || section > sections.size / SECTION_HEADER_SIZE)
            continue;
        uint64_t rva = bytes_u32(sections, (section - 1) * SECTION_HEADER_SIZE + SECTION_RVA);
        rva += bytes_u32(record, PUBLIC_OFFSET);
        rva = moves.size ? moved_address(moves, rva) : rva;
        if (rva)
            vector_push(&publics, (struct public_symbol){rva, arena_string(names, name)});
    }
    arena_free(&pdb.copies);
    vector_sort(&publics, compare_publics);
    return publics;
}
