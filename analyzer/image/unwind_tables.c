#include "image/unwind_tables.h"

#include <dwarf.h>

#include "image/elf_image.h"
#include "image/macho_image.h"
#include "image/symbol_table.h"
#include "image/symbols.h"

enum {
    ENCODING_BASE = 0x70,
    SEARCH_TABLE_ENCODING = DW_EH_PE_datarel | DW_EH_PE_sdata4,
    SEARCH_ENTRY_SIZE = 8,
};

struct unwind_tables image_unwind_tables(struct process *process, struct image *image)
{
    struct unwind_tables tables = {0};
    if (image->kind == IMAGE_PE || !image_has_headers(process, image))
        return tables;
    const struct image_state *state = image->state;
    struct macho_section section;
    Elf64_Phdr header;
    Elf64_Shdr frames;
    if (image->kind == IMAGE_MACHO) {
        if (macho_find_section(state->headers, "__eh_frame", &section))
            tables = (struct unwind_tables){.eh_frame = state->bias + section.address, .eh_frame_size = section.size};
        if (macho_find_section(state->headers, "__unwind_info", &section)) {
            tables.compact = state->bias + section.address;
            tables.compact_size = section.size;
        }
    } else if (elf_find_segment(state->headers, PT_GNU_EH_FRAME, &header)) {
        tables.eh_frame_header = state->bias + header.p_vaddr;
    } else if (elf_find_section(image_file(process, image)->contents, ".eh_frame", &frames)) {
        tables = (struct unwind_tables){.eh_frame = state->bias + frames.sh_addr, .eh_frame_size = frames.sh_size};
    }
    tables.bias = state->bias;
    return tables;
}

bool image_is_code(struct process *process, struct image *image, uint64_t address)
{
    const struct image_segment *segment = image_has_headers(process, image) ? image_segment_at(image, address) : NULL;
    return segment && segment->executable;
}

uint64_t image_function_start(struct process *process, struct image *image, uint64_t address)
{
    struct address_range function;
    struct symbol symbol;
    if (image->kind == IMAGE_MACHO && macho_function_at(process, image, address, &function))
        return function.start;
    struct pe_function entry;
    if (image->kind == IMAGE_PE && pe_function_at(process, image, address, &entry) == PE_FUNCTION_FOUND)
        return pe_function_entry_point(process, image->start, entry);
    return image_symbol_at(process, image, address, &symbol) ? symbol.address : 0;
}

uint64_t read_eh_pointer(struct cursor *cursor, uint8_t encoding, uint64_t base)
{
    uint64_t origin = (encoding & ENCODING_BASE) == DW_EH_PE_pcrel ? base + cursor->offset : 0;
    switch (encoding & EH_ENCODING_FORMAT) {
    case DW_EH_PE_uleb128:
        return origin + cursor_uleb(cursor);
    case DW_EH_PE_sleb128:
        return origin + (uint64_t)cursor_sleb(cursor);
    case DW_EH_PE_udata2:
        return origin + cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return origin + sign_extend(cursor_u16(cursor), 16);
    case DW_EH_PE_udata4:
        return origin + cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return origin + sign_extend(cursor_u32(cursor), 32);
    default:
        return origin + cursor_u64(cursor);
    }
}

uint64_t search_eh_frame_header(struct process *process, uint64_t header, uint64_t pc)
{
    uint8_t start[20];
    if (!header || !memory_readable(process_read(process, header, start, sizeof start)) ||
        start[3] != SEARCH_TABLE_ENCODING)
        return 0;
    struct cursor cursor = cursor_at((struct bytes){start, sizeof start}, 4);
    read_eh_pointer(&cursor, start[1], header);
    uint64_t low = 0, high = (uint32_t)read_eh_pointer(&cursor, start[2], header), found = 0;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2, entry;
        if (!process_read_u64(process, header + cursor.offset + middle * SEARCH_ENTRY_SIZE, &entry))
            return 0;
        if (header + sign_extend(entry, 32) <= pc) {
            found = header + sign_extend(entry >> 32, 32);
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}
