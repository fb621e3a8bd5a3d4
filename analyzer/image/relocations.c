/* What the loader would have written into an image's data, for dumps that do not hold that data. */
#include "image/elf_image.h"
#include "image/macho_image.h"
#include "image/symbol_table.h"
#include "image/symbols.h"

enum {
    TAG_RELR_SIZE = 35,
    TAG_RELR = 36,
    CHAINED_POINTER = 2,
    CHAINED_OFFSET = 6,
    CHAIN_ABSENT = 0xffff,
    CHAIN_STRIDE = 4,
};

static struct bytes dynamic_table(struct process *process, struct image *image, uint64_t tag, uint64_t size_tag)
{
    uint64_t address = elf_dynamic_address(process, image, tag);
    return address ? image_bytes(process, image, address, elf_dynamic_value(process, image, size_tag))
                   : (struct bytes){0};
}

static int locate_relocation(const void *key, const void *item)
{
    return compare_u64(*(const uint64_t *)key, bytes_u64((struct bytes){item, sizeof(Elf64_Rela)}, 0));
}

/* Linkers sort the relative relocations, which are nearly all of them. */
static struct bytes find_relocation(struct bytes table, uint64_t sorted_count, uint64_t offset)
{
    const size_t size = sizeof(Elf64_Rela);
    const uint8_t *found = table.data && sorted_count <= table.size / size
                               ? bsearch(&offset, table.data, sorted_count, size, locate_relocation)
                               : NULL;
    for (size_t at = 0; !found && at + size <= table.size; at += size)
        if (bytes_u64(table, at) == offset)
            found = table.data + at;
    return (struct bytes){found, found ? size : 0};
}

/* An even word is an address; an odd one is a bitmap of the 63 words that follow. */
static bool is_in_packed_relocations(struct bytes table, uint64_t offset)
{
    uint64_t next = 0;
    for (struct cursor words = cursor_at(table, 0); cursor_left(&words);) {
        uint64_t word = cursor_u64(&words);
        uint64_t slot = (offset - next) / 8;
        if (word & 1 ? slot < 63 && word >> (slot + 1) & 1 : word == offset)
            return true;
        next = word & 1 ? next + 63 * sizeof word : word + sizeof word;
    }
    return false;
}

static uint64_t elf_pointer(struct process *process, struct image *image, uint64_t address, uint64_t stored)
{
    uint64_t bias = image->state->bias;
    struct bytes relocation = find_relocation(dynamic_table(process, image, DT_RELA, DT_RELASZ),
                                              elf_dynamic_value(process, image, DT_RELACOUNT), address - bias);
    if (!relocation.data)
        return !bias || is_in_packed_relocations(dynamic_table(process, image, TAG_RELR, TAG_RELR_SIZE), address - bias)
                   ? stored + bias
                   : 0;
    uint64_t info = bytes_u64(relocation, offsetof(Elf64_Rela, r_info));
    uint64_t addend = bytes_u64(relocation, offsetof(Elf64_Rela, r_addend));
    switch (ELF64_R_TYPE(info)) {
    case R_X86_64_RELATIVE:
    case R_AARCH64_RELATIVE:
        return bias + addend;
    case R_X86_64_64:
    case R_X86_64_GLOB_DAT:
    case R_AARCH64_ABS64:
    case R_AARCH64_GLOB_DAT: {
        uint64_t entry = elf_dynamic_address(process, image, DT_SYMTAB) + ELF64_R_SYM(info) * sizeof(Elf64_Sym);
        struct table_entry symbol;
        return decode_elf_symbol(image_bytes(process, image, entry, sizeof(Elf64_Sym)), &symbol)
                   ? bias + symbol.address + addend
                   : 0;
    }
    default:
        return 0;
    }
}

/* Each page's pointers form a chain, and each holds its target and the distance to the next. */
static uint64_t chained_pointer(struct process *process, struct image *image, struct bytes segment, uint64_t address)
{
    uint64_t page_size = bytes_u16(segment, 4), offset = address - image->start - bytes_u64(segment, 8);
    uint16_t format = bytes_u16(segment, 6);
    if (!page_size || offset / page_size >= bytes_u16(segment, 20) ||
        (format != CHAINED_POINTER && format != CHAINED_OFFSET))
        return 0;
    struct bytes page = image_file_view(process, image, address - offset % page_size);
    for (uint64_t link = bytes_u16(segment, 22 + offset / page_size * 2);
         link != CHAIN_ABSENT && link <= offset % page_size;) {
        uint64_t word = bytes_u64(page, link), distance = (word >> 51 & 0xfff) * CHAIN_STRIDE;
        bool binds = word >> 63;
        if (link == offset % page_size && !binds)
            return ((word & 0xfffffffff) | (word >> 36 & 0xff) << 56) +
                   (format == CHAINED_OFFSET ? image->start : image->state->bias);
        link = distance ? link + distance : CHAIN_ABSENT;
    }
    return 0;
}

static uint64_t macho_pointer(struct process *process, struct image *image, uint64_t address, uint64_t stored)
{
    struct bytes command = macho_find_command(image->state->headers, LC_DYLD_CHAINED_FIXUPS);
    if (!command.data)
        return stored && image_segment_at(image, stored + image->state->bias) ? stored + image->state->bias : 0;
    struct bytes fixups = macho_link_edit(process, image, bytes_u32(command, 0), bytes_u32(command, 4));
    struct bytes starts = bytes_from(fixups, bytes_u32(fixups, 4));
    struct cursor offsets = cursor_at(starts, 0);
    uint64_t pointer = 0;
    for (uint32_t count = cursor_u32(&offsets); count && !pointer && !offsets.failed; count--) {
        uint32_t offset = cursor_u32(&offsets);
        pointer = offset ? chained_pointer(process, image, bytes_from(starts, offset), address) : 0;
    }
    return pointer;
}

uint64_t image_file_pointer(struct process *process, struct image *image, uint64_t address)
{
    struct bytes stored = image_file_view(process, image, address);
    if (stored.size < sizeof(uint64_t))
        return 0;
    if (image->kind == IMAGE_PE)
        return bytes_u64(stored, 0);
    return (image->kind == IMAGE_ELF ? elf_pointer : macho_pointer)(process, image, address, bytes_u64(stored, 0));
}
