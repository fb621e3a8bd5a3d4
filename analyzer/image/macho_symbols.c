#include "dump/macho_format.h"
#include "image/macho_image.h"
#include "image/symbol_table.h"

enum {
    NLIST_SIZE = 16,
    N_EXTERNAL = 0x01,
    N_KIND = 0xee, /* the bits of debugging entries, and the type */
    N_SECTION = 0x0e,
};

static bool decode_symbol(struct bytes entry, struct table_entry *decoded)
{
    uint8_t type = bytes_u8(entry, 4);
    *decoded =
        (struct table_entry){.address = bytes_u64(entry, 8), .name = bytes_u32(entry, 0), .global = type & N_EXTERNAL};
    return (type & N_KIND) == N_SECTION;
}

static void add_table(struct symbol_index *index, struct bytes entries, struct bytes strings)
{
    if (entries.size && strings.size)
        vector_push(&index->tables,
                    (struct symbol_table){
                        .entries = entries, .strings = strings, .entry_size = NLIST_SIZE, .decode = decode_symbol});
}

void add_macho_symbol_tables(struct process *process, struct image *image, struct symbol_index *index)
{
    struct bytes dsym = image_debug_file(process, image);
    struct macho_header header;
    macho_read_header(dsym, &header);
    struct bytes table = macho_find_command(header.commands, LC_SYMTAB);
    add_table(index, bytes_slice(dsym, bytes_u32(table, 0), (uint64_t)bytes_u32(table, 4) * NLIST_SIZE),
              bytes_slice(dsym, bytes_u32(table, 8), bytes_u32(table, 12)));

    table = macho_find_command(image->state->headers, LC_SYMTAB);
    add_table(index, macho_link_edit(process, image, bytes_u32(table, 0), (uint64_t)bytes_u32(table, 4) * NLIST_SIZE),
              macho_link_edit(process, image, bytes_u32(table, 8), bytes_u32(table, 12)));
}

static void read_function_starts(struct process *process, struct image *image, address_list *starts)
{
    struct bytes command = macho_find_command(image->state->headers, LC_FUNCTION_STARTS);
    struct cursor steps = cursor_at(macho_link_edit(process, image, bytes_u32(command, 0), bytes_u32(command, 4)), 0);
    struct macho_section text;
    if (!macho_find_section(image->state->headers, "__text", &text))
        return;
    uint64_t end = image->state->bias + text.address + text.size;
    for (uint64_t address = image->start, step; (step = cursor_uleb(&steps)) && address < end && step < end - address;)
        vector_push(starts, address += step);
    if (starts->count)
        vector_push(starts, end);
}

static int locate_between(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const uint64_t *start = item;
    return (address >= start[1]) - (address < start[0]);
}

bool macho_function_at(struct process *process, struct image *image, uint64_t address, struct address_range *function)
{
    struct symbol_index *index = symbol_index_of(process, image);
    address_list *starts = &index->function_starts;
    if (!index->function_starts_read)
        read_function_starts(process, image, starts);
    index->function_starts_read = true;
    const uint64_t *found =
        starts->count ? bsearch(&address, starts->items, starts->count - 1, sizeof *found, locate_between) : NULL;
    if (found)
        *function = (struct address_range){found[0], found[1] - found[0]};
    return found != NULL;
}
