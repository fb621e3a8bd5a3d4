#include "image/unwind_tables.h"

#include "image/elf_image.h"
#include "image/macho_image.h"
#include "image/symbol_table.h"
#include "image/symbols.h"

struct unwind_tables image_unwind_tables(struct process *process, struct image *image)
{
    struct unwind_tables tables = {0};
    if (!image_has_headers(process, image))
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
    return image_symbol_at(process, image, address, &symbol) ? symbol.address : 0;
}
