/* Separate symbol files, and the DWARF sections in them or in the image's own file. */
#include <zlib.h>

#include "base/budgets.h"
#include "base/text.h"
#include "dump/codec.h"
#include "image/dwarf_types.h"
#include "image/elf_image.h"
#include "image/macho_image.h"
#include "image/search.h"
#include "image/symbols.h"

enum {
    COMPRESSED_WITH_ZSTD = 2,
};

struct wanted_symbols {
    struct process *process;
    const struct image *image;
    const char *identity;
};

static enum file_state judge_symbols(void *context, struct bytes candidate, char identity[static IDENTITY_SIZE])
{
    const struct wanted_symbols *wanted = context;
    candidate = image_slice(wanted->process, wanted->image, candidate, identity);
    Elf64_Shdr section;
    bool has_symbols = is_elf(candidate) ? elf_find_section(candidate, ".symtab", &section) ||
                                               elf_find_section(candidate, ".debug_info", &section)
                                         : !macho_image_format.has_code(candidate);
    return has_symbols && strcmp(identity, wanted->identity) == 0 ? FILE_VERIFIED : FILE_WRONG;
}

static bool search_elf_symbols(struct file_search *search, const struct image *image, const char *path)
{
    struct arena *arena = &search->process->state->arena;
    const char *identity = search->file->wanted_identity;
    int directory = (int)(path_name(path) - path);
    if (search_path(search, "%s.dbg", path) ||
        search_path(search, "/usr/lib/debug/.build-id/%.2s/%s.debug", identity, identity + 2))
        return true;
    struct bytes file = image->state->file->contents;
    Elf64_Shdr section;
    const char *link =
        elf_find_section(file, ".gnu_debuglink", &section) ? bytes_string(elf_section_bytes(file, &section), 0) : NULL;
    if (link && (search_path(search, "%.*s%s", directory, path, link) ||
                 search_path(search, "%.*s.debug/%s", directory, path, link) ||
                 search_path(search, "/usr/lib/debug%.*s%s", directory, path, link)))
        return true;
    return search_name(search, arena_format(arena, "%s.dbg", image->name)) || search_renamed(search, ".debug") ||
           search_renamed(search, ".dbg");
}

/* .NET ships the file of a dSYM bundle on its own, as NAME.dwarf. */
static bool search_macho_symbols(struct file_search *search, const struct image *image, const char *path)
{
    return search_path(search, "%s.dSYM/Contents/Resources/DWARF/%s", path, path_name(path)) ||
           search_path(search, "%s.dwarf", path) || search_name(search, image->name) ||
           search_name(search, arena_format(&search->process->state->arena, "%s.dwarf", image->name));
}

struct bytes image_debug_file(struct process *process, struct image *image)
{
    struct image_state *state = image->state;
    if (state->debug_file_sought)
        return state->debug_file;
    state->debug_file_sought = true;
    const struct process_file *own = image_file(process, image);
    const char *identity = own->state == FILE_UNVERIFIED ? own->found_identity : image->identity;
    if (!identity || state->in_memory_only || image->kind == IMAGE_PE)
        return state->debug_file;

    struct wanted_symbols wanted = {process, image, identity};
    struct process_file file = {.recorded_path = image->path, .wanted_identity = identity, .state = FILE_MISSING};
    struct file_search search = {process, &file, judge_symbols, &wanted};
    const char *path = own->contents.data ? own->found_path : image->path;
    char found[IDENTITY_SIZE];
    bool elf = image->kind == IMAGE_ELF;
    if (!(elf ? search_elf_symbols : search_macho_symbols)(&search, image, path))
        process_download_file(process, &file, elf ? FILE_KIND_ELF_SYMBOLS : FILE_KIND_MACHO_SYMBOLS, judge_symbols,
                              &wanted);
    state->debug_file = image_slice(process, image, file.contents, found);
    state->debug_file_is_systems = file.contents.data && starts_with(file.found_path, "/usr/lib/debug/");
    return state->debug_file;
}

static struct debug_section section_of_file(struct bytes file, const char *name)
{
    struct debug_section found = {.name = name};
    Elf64_Shdr section;
    struct macho_header header;
    struct macho_section macho_section;
    char macho_name[MACHO_NAME_SIZE + 1] = "__";
    memcpy(macho_name + 2, name + 1, strnlen(name + 1, MACHO_NAME_SIZE - 2));
    if (elf_find_section(file, name, &section)) {
        found.stored = elf_section_bytes(file, &section);
        found.compressed = section.sh_flags & SHF_COMPRESSED;
    } else if (macho_read_header(file, &header) && macho_find_section(header.commands, macho_name, &macho_section)) {
        found.stored = bytes_slice(file, macho_section.file_offset, macho_section.size);
    }
    found.size = found.compressed ? bytes_u64(found.stored, offsetof(Elf64_Chdr, ch_size)) : found.stored.size;
    return found;
}

struct bytes unpack_debug_section(struct arena *arena, struct debug_section *section)
{
    if (!section->compressed)
        return section->stored;
    struct bytes packed = bytes_from(section->stored, sizeof(Elf64_Chdr));
    uint32_t method = bytes_u32(section->stored, offsetof(Elf64_Chdr, ch_type));
    section->compressed = false;
    section->stored = (struct bytes){0};
    if (section->size > MAX_DEBUG_SECTION_SIZE || section->size / MAX_COMPRESSION_RATIO >= packed.size)
        return section->stored;
    uint8_t *data = arena_allocate(arena, section->size, 1);
    uLongf size = section->size;
    if (method == COMPRESSED_WITH_ZSTD)
        size = codec_for(packed) ? codec_unpack(codec_for(packed), packed, data, size) : 0;
    else if (uncompress(data, &size, packed.data, packed.size) != Z_OK)
        size = 0;
    if (size == section->size)
        section->stored = (struct bytes){data, size};
    return section->stored;
}

static struct bytes file_with_section(struct process *process, struct image *image, const char *name)
{
    struct bytes file = image_file(process, image)->contents;
    return section_of_file(file, name).size ? file : image_debug_file(process, image);
}

struct bytes image_debug_section(struct process *process, struct image *image, const char *name)
{
    struct debug_section section = section_of_file(file_with_section(process, image, name), name);
    return unpack_debug_section(&process->state->arena, &section);
}

static struct debug_section *sections_of_file(struct process *process, struct bytes file, size_t *count)
{
    static const char *const names[] = {".debug_info",   ".debug_abbrev",      ".debug_line", ".debug_line_str",
                                        ".debug_str",    ".debug_str_offsets", ".debug_addr", ".debug_aranges",
                                        ".debug_ranges", ".debug_rnglists"};
    struct debug_section *sections = arena_allocate(&process->state->arena, COUNT_OF(names), sizeof *sections);
    *count = 0;
    for (size_t i = 0; file.data && i < COUNT_OF(names); i++) {
        sections[*count] = section_of_file(file, names[i]);
        *count += sections[*count].size != 0;
    }
    return sections;
}

struct type_reader *image_open_types(struct process *process, struct image *image)
{
    size_t count;
    struct debug_section *sections =
        sections_of_file(process, file_with_section(process, image, ".debug_info"), &count);
    return image_has_headers(process, image) ? type_reader_create(&process->state->arena, sections, count) : NULL;
}

uint64_t image_load_bias(const struct image *image)
{
    return image->state->bias;
}

bool image_debug_names_hold(struct process *process, struct image *image, const char *name)
{
    struct bytes names = image_debug_section(process, image, ".debug_str");
    return names.data && memmem(names.data, names.size, name, strlen(name) + 1);
}

static struct line_reader *create_line_reader(struct process *process, struct image *image)
{
    struct bytes file = file_with_section(process, image, ".debug_line");
    if (image->state->debug_file_is_systems && !process->state->options.system_lines &&
        section_of_file(file, ".debug_info").compressed)
        file = (struct bytes){0};
    size_t count;
    struct debug_section *sections = sections_of_file(process, file, &count);
    return line_reader_create(&process->state->arena, sections, count);
}

bool image_source_line(struct process *process, struct image *image, uint64_t address, const char **file,
                       uint32_t *line)
{
    if (image->kind == IMAGE_PE || !image_has_headers(process, image))
        return false;
    if (!image->state->lines)
        image->state->lines = create_line_reader(process, image);
    return line_reader_find(image->state->lines, address - image->state->bias, file, line);
}
