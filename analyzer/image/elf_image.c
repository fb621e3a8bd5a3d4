#include "image/elf_image.h"

#include "base/budgets.h"
#include "image/symbols.h"

bool elf_find_segment(struct bytes headers, uint32_t type, Elf64_Phdr *segment)
{
    for (uint64_t i = 0; elf_read_segment(headers, i, segment); i++)
        if (segment->p_type == type)
            return true;
    return false;
}

static struct bytes section_table(struct bytes file, Elf64_Ehdr *header)
{
    if (!elf_read_header(file, header))
        return (struct bytes){0};
    return bytes_slice(file, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr));
}

bool elf_section_at(struct bytes file, uint64_t index, Elf64_Shdr *section)
{
    Elf64_Ehdr header;
    return elf_read_section(section_table(file, &header), index, section);
}

struct bytes elf_section_bytes(struct bytes file, const Elf64_Shdr *section)
{
    return section->sh_type == SHT_NOBITS ? (struct bytes){0} : bytes_slice(file, section->sh_offset, section->sh_size);
}

bool elf_find_section(struct bytes file, const char *name, Elf64_Shdr *section)
{
    Elf64_Ehdr header;
    struct bytes table = section_table(file, &header);
    if (!elf_read_section(table, header.e_shstrndx, section))
        return false;
    struct bytes names = elf_section_bytes(file, section);
    for (uint64_t i = 1; elf_read_section(table, i, section); i++)
        if (bytes_start_with(bytes_from(names, section->sh_name), name, strlen(name) + 1))
            return true;
    return false;
}

uint64_t elf_dynamic_value(struct process *process, struct image *image, uint64_t tag)
{
    Elf64_Phdr dynamic;
    if (!image_has_headers(process, image) || !elf_find_segment(image->state->headers, PT_DYNAMIC, &dynamic))
        return 0;
    uint64_t size = dynamic.p_filesz < PAGE_BYTES ? dynamic.p_filesz : PAGE_BYTES;
    struct cursor entries = cursor_at(image_bytes(process, image, image->state->bias + dynamic.p_vaddr, size), 0);
    for (uint64_t found; (found = cursor_u64(&entries)) != DT_NULL;) {
        uint64_t value = cursor_u64(&entries);
        if (found == tag)
            return value;
    }
    return 0;
}

/* glibc relocates these entries in place; musl and the file do not. */
uint64_t elf_dynamic_address(struct process *process, struct image *image, uint64_t tag)
{
    uint64_t value = elf_dynamic_value(process, image, tag);
    return !value || (value >= image->start && value < image->end) ? value : value + image->state->bias;
}

static bool read_image_header(struct process *process, struct bytes start, Elf64_Ehdr *header)
{
    return elf_read_header(start, header) && (header->e_type == ET_EXEC || header->e_type == ET_DYN) &&
           header->e_machine == process->arch->elf_machine && header->e_phnum && header->e_phnum <= MAX_IMAGE_SEGMENTS;
}

static struct bytes saved_headers(struct process *process, uint64_t address)
{
    Elf64_Ehdr header;
    if (!read_image_header(process, dump_view(process->dump, address), &header))
        return (struct bytes){0};
    return saved_bytes(process, address + header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
}

static struct bytes file_headers(struct process *process, struct bytes file)
{
    Elf64_Ehdr header;
    if (!read_image_header(process, file, &header))
        return (struct bytes){0};
    return bytes_slice(file, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
}

static void place(struct image *image)
{
    struct image_state *state = image->state;
    Elf64_Phdr header;
    for (uint64_t i = 0; elf_read_segment(state->headers, i, &header); i++) {
        if (header.p_type != PT_LOAD)
            continue;
        if (!state->segments.count)
            state->bias = image->start - (header.p_vaddr - header.p_offset);
        struct image_segment segment = {
            .start = state->bias + header.p_vaddr,
            .size = header.p_memsz,
            .file_offset = header.p_offset,
            .file_size = header.p_filesz,
            .writable = header.p_flags & PF_W,
            .executable = header.p_flags & PF_X,
        };
        vector_push(&state->segments, segment);
    }
}

static struct bytes build_id_in(struct bytes notes)
{
    struct elf_note note;
    for (struct cursor cursor = cursor_at(notes, 0); elf_next_note(&cursor, &note);)
        if (note.type == NT_GNU_BUILD_ID && elf_note_is_from(&note, "GNU"))
            return note.data;
    return (struct bytes){0};
}

static struct bytes saved_identity(struct process *process, struct image *image)
{
    struct bytes id = {0};
    Elf64_Phdr header;
    for (uint64_t i = 0; !id.size && elf_read_segment(image->state->headers, i, &header); i++)
        if (header.p_type == PT_NOTE && header.p_filesz <= PAGE_BYTES)
            id = build_id_in(saved_bytes(process, image->state->bias + header.p_vaddr, header.p_filesz));
    return id;
}

/* The program headers of a symbol file need not lead to its notes. */
static void identify_file(struct process *process, struct bytes file, char identity[static IDENTITY_SIZE])
{
    struct bytes id = {0}, headers = file_headers(process, file);
    Elf64_Phdr header;
    for (uint64_t i = 0; !id.size && elf_read_segment(headers, i, &header); i++)
        if (header.p_type == PT_NOTE)
            id = build_id_in(bytes_slice(file, header.p_offset, header.p_filesz));
    Elf64_Shdr section;
    if (!id.size && elf_find_section(file, ".note.gnu.build-id", &section))
        id = build_id_in(elf_section_bytes(file, &section));
    format_identity(id, identity);
}

static bool has_code(struct bytes file)
{
    Elf64_Shdr text;
    return !elf_find_section(file, ".text", &text) || text.sh_type != SHT_NOBITS;
}

/* Reads only the dump: the image has no path yet, so its file cannot be looked for. */
static const char *own_name(struct process *process, struct image *image)
{
    struct process_file none = {.state = FILE_MISSING};
    image->state->file = &none;
    uint64_t name = elf_dynamic_value(process, image, DT_SONAME);
    uint64_t strings = elf_dynamic_address(process, image, DT_STRTAB);
    image->state->file = NULL;
    return name && strings ? saved_string(process, strings + name) : NULL;
}

const struct image_format elf_image_format = {FILE_KIND_ELF,  saved_headers, file_headers, place,
                                              saved_identity, identify_file, has_code,     own_name};
