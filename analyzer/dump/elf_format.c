#include "dump/elf_format.h"

#include <libelf.h>

static bool translate(struct bytes table, uint64_t index, Elf_Type type, void *record, size_t size)
{
    memset(record, 0, size);
    if (index >= table.size / size)
        return false;
    memcpy(record, table.data + index * size, size);
    Elf_Data data = {.d_buf = record, .d_type = type, .d_size = size, .d_version = EV_CURRENT};
    return elf64_xlatetom(&data, &data, ELFDATA2LSB) != NULL;
}

bool is_elf(struct bytes bytes)
{
    return bytes_start_with(bytes, ELFMAG, SELFMAG);
}

bool elf_read_header(struct bytes file, Elf64_Ehdr *header)
{
    return translate(file, 0, ELF_T_EHDR, header, sizeof *header) && is_elf(file) &&
           header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] == ELFDATA2LSB;
}

bool elf_read_segment(struct bytes table, uint64_t index, Elf64_Phdr *segment)
{
    return translate(table, index, ELF_T_PHDR, segment, sizeof *segment);
}

bool elf_read_section(struct bytes table, uint64_t index, Elf64_Shdr *section)
{
    return translate(table, index, ELF_T_SHDR, section, sizeof *section);
}

bool elf_next_note(struct cursor *notes, struct elf_note *note)
{
    cursor_align(notes, 4);
    uint64_t owner_size = cursor_u32(notes);
    uint64_t data_size = cursor_u32(notes);
    note->type = cursor_u32(notes);
    note->owner = cursor_bytes(notes, (owner_size + 3) / 4 * 4);
    note->data = cursor_bytes(notes, data_size < cursor_left(notes) ? data_size : cursor_left(notes));
    return !notes->failed;
}

bool elf_note_is_from(const struct elf_note *note, const char *owner)
{
    size_t length = strlen(owner);
    return bytes_start_with(note->owner, owner, length) && bytes_u8(note->owner, length) == 0;
}
