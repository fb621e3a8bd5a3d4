#include "metadata/debug_info.h"

#include "base/budgets.h"
#include "metadata/nibbles.h"

/* IL offsets are stored plus 3, so that the three lowest values can have these meanings. */
enum stored_offset {
    STORED_EPILOG,
    STORED_PROLOG,
    STORED_NO_MAPPING,
    STORED_FIRST_OFFSET,
};

enum {
    HAS_PATCHPOINTS = 1,
    HAS_RICH_INFO = 2,
    LONGEST_HEADER = 40,
};

/* Offsets here count from the start of the header. */
struct extent {
    uint64_t offset, size;
};

struct parts {
    struct extent bounds, variables;
};

/* When a profiler has rewritten the IL, a second copy of the bounds refers to the IL that the PDB describes. */
static struct parts read_header(struct bytes header, enum debug_info_format format)
{
    struct nibble_reader reader = {.bytes = header};
    uint64_t size = read_number(&reader), original_size = 0, variables_size;
    bool variables_first = format == DEBUG_INFO_PACKED_WIDE;
    if (format == DEBUG_INFO_PACKED_WIDE && size == 0) {
        size = read_number(&reader);
        variables_size = read_number(&reader);
        original_size = read_number(&reader);
        for (int later_parts = 0; later_parts < 3; later_parts++)
            read_number(&reader);
    } else {
        if (format == DEBUG_INFO_PACKED && size == UINT32_MAX) {
            size = read_number(&reader);
            original_size = read_number(&reader);
        }
        variables_size = read_number(&reader);
    }
    if (reader.failed || variables_size > MAX_DEBUG_INFO_SIZE)
        return (struct parts){0};
    uint64_t start = next_byte(&reader);
    struct extent original = {start + size + (variables_first ? variables_size : 0), original_size};
    return (struct parts){
        original_size ? original : (struct extent){start, size},
        {start + size + (variables_first ? 0 : original_size), variables_size},
    };
}

static uint32_t bits_at(struct bytes bytes, uint64_t position, uint32_t count)
{
    struct bytes rest = bytes_from(bytes, position / 8);
    uint64_t word = bytes_integer(rest, 0, rest.size < 8 ? rest.size : 8);
    return (uint32_t)(word >> position % 8 & ((UINT64_C(1) << count) - 1));
}

static bool search_bounds(struct bytes bounds, enum debug_info_format format, uint32_t native_offset,
                          uint32_t *il_offset)
{
    struct nibble_reader reader = {.bytes = bounds};
    uint32_t count = read_number(&reader), native_bits = 0, il_bits = 0;
    uint32_t source_bits = format == DEBUG_INFO_PACKED ? 2 : 3;
    uint64_t position = 0;
    if (format != DEBUG_INFO_NIBBLES) {
        native_bits = read_number(&reader) + 1;
        il_bits = read_number(&reader) + 1;
        position = next_byte(&reader) * 8;
        if (native_bits > 32 || il_bits > 32 ||
            position + (uint64_t)count * (source_bits + native_bits + il_bits) > bounds.size * 8)
            return false;
    }
    uint64_t start = 0;
    uint32_t found = STORED_NO_MAPPING, highest = STORED_FIRST_OFFSET;
    for (uint32_t i = 0; i < count && !reader.failed; i++) {
        uint32_t stored;
        if (format == DEBUG_INFO_NIBBLES) {
            start += read_number(&reader);
            stored = read_number(&reader);
            read_number(&reader); /* the kind of boundary */
        } else {
            start += bits_at(bounds, position + source_bits, native_bits);
            stored = bits_at(bounds, position + source_bits + native_bits, il_bits);
            position += source_bits + native_bits + il_bits;
        }
        found = start <= native_offset ? stored : found;
        highest = stored > highest ? stored : highest;
    }
    /* Entries fill the bounds to the last byte. If not, this is damage or another format. */
    size_t used = format == DEBUG_INFO_NIBBLES ? next_byte(&reader) : (position + 7) / 8;
    if (reader.failed || used != bounds.size || found == STORED_NO_MAPPING)
        return false;
    *il_offset = found == STORED_PROLOG ? 0 : (found == STORED_EPILOG ? highest : found) - STORED_FIRST_OFFSET;
    return true;
}

bool debug_info_il_offset(struct bytes map, enum debug_info_format format, uint32_t native_offset, uint32_t *il_offset)
{
    struct extent bounds = read_header(map, format).bounds;
    return bounds.size <= MAX_DEBUG_INFO_SIZE &&
           search_bounds(bytes_slice(map, bounds.offset, bounds.size), format, native_offset, il_offset);
}

static bool skip_prefix(struct process *process, const struct debug_info_prefix *prefix, uint64_t *address)
{
    uint8_t flags;
    uint32_t count;
    if (!memory_readable(process_read(process, (*address)++, &flags, 1)) || flags > (HAS_PATCHPOINTS | HAS_RICH_INFO))
        return false;
    if (flags & HAS_PATCHPOINTS) {
        if (!process_read_u32(process, *address + prefix->patchpoint_local_count, &count))
            return false;
        *address += prefix->patchpoint_size + (uint64_t)count * sizeof(uint32_t);
    }
    if (flags & HAS_RICH_INFO) {
        if (!process_read_u32(process, *address, &count))
            return false;
        *address += sizeof count + count;
    }
    return true;
}

/* Moves `address` to the header. */
static struct parts read_jit_header(struct process *process, uint64_t *address, enum debug_info_format format,
                                    const struct debug_info_prefix *prefix)
{
    if (!*address || (prefix->has_flags && !skip_prefix(process, prefix, address)))
        return (struct parts){0};
    /* A short map may end just before a page that the dump lacks. */
    uint8_t header[LONGEST_HEADER];
    size_t held = 0;
    while (held < sizeof header && memory_readable(process_read(process, *address + held, &header[held], 1)))
        held++;
    return read_header((struct bytes){header, held}, format);
}

struct bytes jit_variables(struct process *process, uint64_t address, enum debug_info_format format,
                           const struct debug_info_prefix *prefix, struct arena *arena)
{
    struct extent extent = read_jit_header(process, &address, format, prefix).variables;
    uint8_t *copy = arena_allocate(arena, extent.size, 1);
    bool held = extent.size && memory_readable(process_read(process, address + extent.offset, copy, extent.size));
    return held ? (struct bytes){copy, extent.size} : (struct bytes){0};
}

bool jit_il_offset(struct process *process, uint64_t address, enum debug_info_format format,
                   const struct debug_info_prefix *prefix, uint32_t native_offset, uint32_t *il_offset)
{
    struct extent extent = read_jit_header(process, &address, format, prefix).bounds;
    if (!extent.size || extent.size > MAX_DEBUG_INFO_SIZE)
        return false;
    uint8_t *bounds = allocate(extent.size, 1);
    bool found = memory_readable(process_read(process, address + extent.offset, bounds, extent.size)) &&
                 search_bounds((struct bytes){bounds, extent.size}, format, native_offset, il_offset);
    free(bounds);
    return found;
}

enum {
    EXPORT_ADDRESS_TABLE = 28,
    READY_TO_RUN_MAJOR_VERSION = 4,
    READY_TO_RUN_SECTION_COUNT = 12,
    READY_TO_RUN_SECTIONS = 16,
    READY_TO_RUN_SECTION_SIZE = 12,
    SECTION_DEBUG_INFO = 105,
    FIRST_PACKED_VERSION = 16,
    FIRST_PACKED_WIDE_VERSION = 17,
    SPARSE_BLOCK_SIZE = 16,
};

/* The count of trailing ones in the first byte says how many more bytes follow. */
static uint32_t read_native_unsigned(struct cursor *cursor)
{
    uint32_t first = cursor_u8(cursor);
    unsigned more = (unsigned)__builtin_ctz(~first);
    cursor->failed |= more > 4;
    if (more >= 4)
        return cursor_u32(cursor);
    uint32_t rest = (uint32_t)bytes_integer(cursor_bytes(cursor, more), 0, more);
    return (rest << 8 | first) >> (more + 1);
}

/* A sparse array: the offset of each block of 16 elements, and in each block a binary tree. */
static bool seek_element(struct cursor *cursor, uint32_t index)
{
    uint32_t header = read_native_unsigned(cursor);
    size_t base = cursor->offset, width = (size_t)1 << (header & 3);
    if (index >= header >> 2 || width > sizeof(uint32_t))
        return false;
    *cursor =
        cursor_at(cursor->bytes, base + bytes_integer(cursor->bytes, base + index / SPARSE_BLOCK_SIZE * width, width));
    for (uint32_t bit = SPARSE_BLOCK_SIZE / 2; bit && !cursor->failed; bit /= 2) {
        size_t node_offset = cursor->offset;
        uint32_t node = read_native_unsigned(cursor);
        if (!(node & 3))
            return !cursor->failed && node >> 2 == index % SPARSE_BLOCK_SIZE; /* the only element below here */
        if (!(node & (index & bit ? 2 : 1)))
            return false;
        if (index & bit)
            *cursor = cursor_at(cursor->bytes, node_offset + (node >> 2));
    }
    return !cursor->failed;
}

/* A composite image has no CLI header, and exports this one as its only symbol. */
static struct bytes ready_to_run_header(struct pe_image *image, const struct pe_headers *headers)
{
    struct bytes cli = pe_image_optional_bytes(image, pe_directory(headers, PE_DIRECTORY_CLI));
    if (cli.data)
        return pe_image_optional_bytes(image, pe_range_at(cli, CLI_NATIVE_HEADER));
    struct bytes exports = pe_image_optional_bytes(image, pe_directory(headers, PE_DIRECTORY_EXPORTS));
    struct pe_range first = {bytes_u32(exports, EXPORT_ADDRESS_TABLE), exports.data ? sizeof(uint32_t) : 0};
    struct pe_range header = {bytes_u32(pe_image_optional_bytes(image, first), 0), READY_TO_RUN_SECTIONS};
    if (!header.rva)
        return (struct bytes){0};
    header.size +=
        READY_TO_RUN_SECTION_SIZE * bytes_u8(pe_image_optional_bytes(image, header), READY_TO_RUN_SECTION_COUNT);
    return pe_image_optional_bytes(image, header);
}

struct bytes ready_to_run_section(struct pe_image *image, uint32_t type, uint16_t *version)
{
    const struct pe_headers *headers = pe_image_headers(image);
    struct bytes header = headers ? ready_to_run_header(image, headers) : (struct bytes){0};
    if (!bytes_start_with(header, "RTR", 4))
        return (struct bytes){0};
    if (version)
        *version = bytes_u16(header, READY_TO_RUN_MAJOR_VERSION);
    struct cursor sections = cursor_at(header, READY_TO_RUN_SECTIONS);
    for (uint32_t left = bytes_u32(header, READY_TO_RUN_SECTION_COUNT); left && !sections.failed; left--) {
        struct bytes section = cursor_bytes(&sections, READY_TO_RUN_SECTION_SIZE);
        if (bytes_u32(section, 0) == type)
            return pe_image_optional_bytes(image, pe_range_at(section, 4));
    }
    return (struct bytes){0};
}

static struct bytes ready_to_run_map(struct pe_image *image, uint32_t function_index, enum debug_info_format *format)
{
    uint16_t version = 0;
    struct bytes section = ready_to_run_section(image, SECTION_DEBUG_INFO, &version);
    *format = version < FIRST_PACKED_VERSION        ? DEBUG_INFO_NIBBLES
              : version < FIRST_PACKED_WIDE_VERSION ? DEBUG_INFO_PACKED
                                                    : DEBUG_INFO_PACKED_WIDE;
    struct cursor cursor = cursor_at(section, 0);
    if (!seek_element(&cursor, function_index))
        return (struct bytes){0};
    /* A method whose map equals an earlier one stores only the distance back to it. */
    size_t element = cursor.offset;
    uint32_t distance = read_native_unsigned(&cursor);
    return cursor.failed || distance > element ? (struct bytes){0}
                                               : bytes_from(section, distance ? element - distance : cursor.offset);
}

bool ready_to_run_il_offset(struct pe_image *image, uint32_t function_index, uint32_t native_offset,
                            uint32_t *il_offset)
{
    enum debug_info_format format;
    struct bytes map = ready_to_run_map(image, function_index, &format);
    return debug_info_il_offset(map, format, native_offset, il_offset);
}

struct bytes ready_to_run_variables(struct pe_image *image, uint32_t function_index)
{
    enum debug_info_format format;
    struct bytes map = ready_to_run_map(image, function_index, &format);
    struct extent extent = read_header(map, format).variables;
    return bytes_slice(map, extent.offset, extent.size);
}
