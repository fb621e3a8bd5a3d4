#include "image/pe_module.h"

#include "base/budgets.h"
#include "image/symbols.h"
#include "image/unwind_tables.h"

enum {
    CLI_FLAGS = 16,
    CLI_IL_ONLY_OR_READY_TO_RUN = 0x5,
    RELOCATION_BLOCK_HEADER_SIZE = 8,
    RELOCATION_OF_64_BITS = 10,
    UNWIND_HEADER_SIZE = 4,
    UNWIND_IS_CHAINED = 0x20,
    FUNCTION_ENTRY_SIZE = 12,
};

static struct bytes x64_headers(struct bytes start)
{
    struct pe_headers headers;
    bool fits = pe_parse_headers(start, &headers) && headers.machine == PE_MACHINE_X64 && headers.is_64_bit;
    return fits ? bytes_slice(start, 0, headers.size) : (struct bytes){0};
}

static struct bytes saved_headers(struct process *process, uint64_t address)
{
    return x64_headers(pe_saved_headers(process->dump, address, &process->state->arena));
}

static struct bytes file_headers(struct process *process, struct bytes file)
{
    (void)process;
    return x64_headers(file);
}

static void place(struct image *image)
{
    struct image_state *state = image->state;
    struct pe_headers headers;
    if (!pe_parse_headers(state->headers, &headers))
        return;
    state->bias = image->start;
    vector_push(&state->segments, (struct image_segment){image->start, headers.size, 0, headers.size, false, false});
    for (unsigned i = 0; i < headers.section_count; i++) {
        struct pe_section section = pe_section(&headers, i);
        vector_push(&state->segments,
                    (struct image_segment){image->start + section.rva, section.virtual_size, section.file_offset,
                                           section.size, section.writable, section.executable});
    }
}

static void identify_file(struct process *process, struct bytes file, char identity[static IDENTITY_SIZE])
{
    struct pe_headers headers;
    (void)process;
    *identity = '\0';
    if (pe_parse_headers(file, &headers))
        pe_format_identity(&headers, identity);
}

static bool has_code(struct bytes file)
{
    (void)file;
    return true;
}

/* A minidump lists each image's path and identity, so nothing reads those from memory. */
const struct image_format pe_image_format = {
    .file_kind = FILE_KIND_PE,
    .saved_headers = saved_headers,
    .file_headers = file_headers,
    .place = place,
    .identify_file = identify_file,
    .has_code = has_code,
};

bool pe_module_directory(struct process *process, struct image *image, enum pe_directory directory,
                         struct pe_range *range)
{
    struct pe_headers headers;
    if (!image->state->headers.data && pe_saved_directory(process->dump, image->start, directory, range))
        return true;
    if (!image_has_headers(process, image) || !pe_parse_headers(image->state->headers, &headers))
        return false;
    *range = pe_directory(&headers, directory);
    return true;
}

bool pe_module_is_managed(const struct dump *dump, uint64_t base)
{
    struct pe_range cli;
    uint32_t flags;
    return pe_saved_directory(dump, base, PE_DIRECTORY_CLI, &cli) && cli.size &&
           (!dump_read(dump, base + cli.rva + CLI_FLAGS, &flags, sizeof flags) || flags & CLI_IL_ONLY_OR_READY_TO_RUN);
}

static void relocate(struct bytes blocks, uint64_t distance, uint64_t rva, uint8_t *section, size_t size)
{
    for (struct bytes block;
         (block = bytes_slice(blocks, 0, bytes_u32(blocks, 4))).size >= RELOCATION_BLOCK_HEADER_SIZE;
         blocks = bytes_from(blocks, block.size)) {
        for (size_t entry = RELOCATION_BLOCK_HEADER_SIZE; entry < block.size; entry += 2) {
            uint64_t offset = bytes_u32(block, 0) + (uint64_t)bytes_u16(block, entry) % PAGE_BYTES - rva, pointer;
            if (bytes_u16(block, entry) / PAGE_BYTES != RELOCATION_OF_64_BITS || offset >= size ||
                size - offset < sizeof pointer)
                continue;
            memcpy(&pointer, section + offset, sizeof pointer);
            pointer += distance;
            memcpy(section + offset, &pointer, sizeof pointer);
        }
    }
}

/* x64 code has no absolute addresses to speak of, so only data is copied. */
struct bytes pe_module_relocated(struct process *process, struct image *image, const struct image_segment *section,
                                 struct bytes stored)
{
    struct image_state *state = image->state;
    uint64_t key = (uint64_t)(section - state->segments.items);
    uint8_t *copy = map_get(&state->relocated_sections, key);
    if (copy)
        return (struct bytes){copy, stored.size};
    struct bytes file = state->file->contents;
    struct pe_headers headers;
    if (!key || section->executable || !stored.size || !pe_parse_headers(file, &headers) ||
        headers.preferred_base == image->start)
        return stored;
    if (!process_may_copy(process, stored.size))
        return (struct bytes){0};
    copy = arena_copy(&process->state->arena, stored.data, stored.size, 1);
    relocate(pe_file_bytes(file, &headers, pe_directory(&headers, PE_DIRECTORY_RELOCATIONS)),
             image->start - headers.preferred_base, section->start - image->start, copy, stored.size);
    map_put(&state->relocated_sections, key, copy);
    return (struct bytes){copy, stored.size};
}

static bool pe_function_read(struct process *process, uint64_t base, uint64_t entry, struct pe_function *function)
{
    uint32_t words[3];
    bool read = memory_readable(process_read(process, entry, words, sizeof words));
    *function = (struct pe_function){base + words[0], base + words[1], base + words[2]};
    return read;
}

enum pe_function_search pe_function_at(struct process *process, struct image *image, uint64_t address,
                                       struct pe_function *function)
{
    struct pe_range table;
    if (!pe_module_directory(process, image, PE_DIRECTORY_EXCEPTIONS, &table) || !table.size)
        return PE_FUNCTION_UNKNOWN;
    for (uint64_t low = 0, high = table.size / FUNCTION_ENTRY_SIZE; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (!pe_function_read(process, image->start, image->start + table.rva + middle * FUNCTION_ENTRY_SIZE, function))
            return PE_FUNCTION_UNKNOWN;
        if (address < function->start)
            high = middle;
        else if (address >= function->end)
            low = middle + 1;
        else
            return PE_FUNCTION_FOUND;
    }
    return PE_FUNCTION_LEAF;
}

bool pe_function_parent(struct process *process, uint64_t base, struct pe_function *function)
{
    /* An odd address leads straight to the entry whose unwind data this one shares. */
    if (function->unwind_info % 2)
        return pe_function_read(process, base, function->unwind_info - 1, function);
    uint8_t header[UNWIND_HEADER_SIZE];
    if (!memory_readable(process_read(process, function->unwind_info, header, sizeof header)) ||
        !(header[0] & UNWIND_IS_CHAINED))
        return false;
    uint64_t codes_size = (header[2] + UINT64_C(1)) / 2 * 4;
    return pe_function_read(process, base, function->unwind_info + sizeof header + codes_size, function);
}

uint64_t pe_function_entry_point(struct process *process, uint64_t base, struct pe_function function)
{
    for (unsigned links = 0; links < MAX_UNWIND_CHAIN && pe_function_parent(process, base, &function);)
        links++;
    return function.start;
}
