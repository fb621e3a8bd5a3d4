/* Finds a process's images: from the container, from the loader's list in memory, or by their headers. */
#include <inttypes.h>

#include "base/budgets.h"
#include "base/text.h"
#include "dump/macho_format.h"
#include "image/elf_image.h"
#include "image/pe_module.h"

enum {
    DEBUG_LINK_MAP = 8,
    LINK_MAP_BIAS = 0,
    LINK_MAP_PATH = 8,
    LINK_MAP_NEXT = 24,
    DYLD_COUNT = 4,
    DYLD_ARRAY = 8,
    DYLD_HEADER = 32,
    DYLD_SELF = 104,
    DYLD_ENTRY_PATH = 8,
    DYLD_ENTRY_SIZE = 24,
};

struct image_list {
    struct process *process;
    struct map by_start;
    VECTOR(struct image *) images; /* the process gets them when they are sorted */
};

static void set_path(struct image *image, const char *path)
{
    image->path = path;
    image->name = path_name(path);
}

static void set_identity(struct process *process, struct image *image, struct bytes identity)
{
    char text[IDENTITY_SIZE];
    format_identity(identity, text);
    if (*text)
        image->identity = arena_string(&process->state->arena, text);
}

/* In dyld's shared cache an image's data lies far from its code, among that of other images. */
static uint64_t end_of_segments(const struct image *image)
{
    uint64_t end = image->start;
    vector_each (segment, &image->state->segments)
        if (segment->start + segment->size > end && (image->kind == IMAGE_ELF || segment->start <= end))
            end = segment->start + segment->size;
    return end;
}

/* NULL when the dump holds no image's header there. */
static struct image *read_image(struct process *process, uint64_t start)
{
    struct bytes header = dump_view(process->dump, start);
    struct image_state state = {0};
    struct image image = {.kind = is_macho(header) ? IMAGE_MACHO : IMAGE_ELF, .start = start, .state = &state};
    state.headers = format_of(&image)->saved_headers(process, start);
    format_of(&image)->place(&image);
    image.end = end_of_segments(&image);
    if (image.end == start || !image_fits_mappings(process->dump, &image)) {
        vector_free(&state.segments);
        return NULL;
    }
    image.is_main = image.kind == IMAGE_MACHO && bytes_u32(header, 12) == MH_EXECUTE;
    set_identity(process, &image, format_of(&image)->saved_identity(process, &image));
    image.state = arena_copy(&process->state->arena, &state, 1, sizeof state);
    return arena_copy(&process->state->arena, &image, 1, sizeof image);
}

static void add(struct image_list *list, struct image *image)
{
    map_put(&list->by_start, image->start, image);
    vector_push(&list->images, image);
}

/* `path` may be NULL; another source can supply it later. */
static struct image *add_saved(struct image_list *list, uint64_t start, const char *path)
{
    struct image *image = map_get(&list->by_start, start);
    if (!image && list->images.count < MAX_IMAGES && (image = read_image(list->process, start)))
        add(list, image);
    if (image && path && !image->path)
        set_path(image, path);
    return image;
}

static struct image *add_named(struct image_list *list, uint64_t start, uint64_t end, const char *path,
                               enum image_kind kind)
{
    struct arena *arena = &list->process->state->arena;
    struct image *image = arena_new(arena, struct image);
    *image = (struct image){.kind = kind, .start = start, .end = end, .state = arena_new(arena, struct image_state)};
    set_path(image, path);
    add(list, image);
    return image;
}

/* An image whose header the dump lacks. An `end` of 0 leaves its size to its file. */
static struct image *add_unsaved(struct image_list *list, uint64_t start, uint64_t end, const char *path,
                                 enum image_kind kind)
{
    if (!path || !start || list->images.count >= MAX_IMAGES || map_has(&list->by_start, start) ||
        dump_view(list->process->dump, start).data)
        return NULL;
    return add_named(list, start, end, path, kind);
}

/* A minidump lists the managed assemblies too, which are no native images. */
static void add_minidump_modules(struct image_list *list)
{
    struct process *process = list->process;
    const struct dump *dump = process->dump;
    vector_each (listed, &dump->images) {
        if (dump->of_windows && pe_module_is_managed(dump, listed->address))
            continue;
        struct image *image = add_named(list, listed->address, listed->address + listed->size, listed->path,
                                        dump->of_windows ? IMAGE_PE : IMAGE_ELF);
        image->state->headers = format_of(image)->saved_headers(process, image->start);
        format_of(image)->place(image);
        if (dump->of_windows) {
            char identity[IDENTITY_SIZE];
            pe_format_listed_identity(listed, identity);
            image->identity = arena_string(&process->state->arena, identity);
            const char *extension = strrchr(image->name, '.');
            image->is_main = extension && strcasecmp(extension, ".exe") == 0;
        } else {
            set_identity(process, image, listed->uuid);
        }
    }
}

static void add_mapped_files(struct image_list *list)
{
    const struct dump *dump = list->process->dump;
    uint64_t covered = 0;
    vector_each (mapping, &dump->mappings) {
        if (mapping->file_offset || mapping->start < covered)
            continue;
        const struct image *image = add_saved(list, mapping->start, mapping->path);
        /* With no header to go by, a loaded library is a file that is mapped in several pieces. */
        const struct dump_mapping *last = mapping;
        while (!image && last < vector_last(&dump->mappings) && last[1].file_offset &&
               !strcmp(last[1].path, mapping->path))
            last++;
        if (last != mapping && !ends_with(mapping->path, ".dll") && !starts_with(mapping->path, "/memfd:"))
            image = add_unsaved(list, mapping->start, last->end, mapping->path,
                                ends_with(mapping->path, ".dylib") ? IMAGE_MACHO : IMAGE_ELF);
        covered = image ? image->end : covered;
    }
}

static void add_listed_images(struct image_list *list)
{
    vector_each (listed, &list->process->dump->images) {
        struct image *image = add_saved(list, listed->address, listed->path);
        if (image)
            continue;
        bool elf = listed->path && strstr(path_name(listed->path), ".so");
        image = add_unsaved(list, listed->address, 0, listed->path, elf ? IMAGE_ELF : IMAGE_MACHO);
        if (image && !elf)
            set_identity(list->process, image, listed->uuid);
    }
}

static void add_link_map(struct image_list *list, const struct image *program)
{
    struct process *process = list->process;
    const struct dump *dump = process->dump;
    Elf64_Phdr dynamic;
    if (!elf_find_segment(program->state->headers, PT_DYNAMIC, &dynamic))
        return;
    uint64_t entry = 0;
    for (uint64_t at = program->state->bias + dynamic.p_vaddr; dump_u64_or_zero(dump, at) != DT_NULL;
         at += sizeof(Elf64_Dyn))
        if (dump_u64_or_zero(dump, at) == DT_DEBUG)
            entry = dump_u64_or_zero(dump, dump_u64_or_zero(dump, at + 8) + DEBUG_LINK_MAP);
    for (size_t count = 0; entry && count < MAX_IMAGES;
         count++, entry = dump_u64_or_zero(dump, entry + LINK_MAP_NEXT)) {
        uint64_t start = dump_u64_or_zero(dump, entry + LINK_MAP_BIAS); /* libraries are linked at 0 */
        const char *path = saved_string(process, dump_u64_or_zero(dump, entry + LINK_MAP_PATH));
        if (!add_saved(list, start, path))
            add_unsaved(list, start, 0, path, IMAGE_ELF);
    }
}

static void add_by_auxiliary_vector(struct image_list *list)
{
    const struct dump_loader *loader = &list->process->dump->loader;
    uint64_t start = loader->program_headers / PAGE_BYTES * PAGE_BYTES;
    const char *path = saved_string(list->process, loader->program_path);
    struct image *program = add_saved(list, start, path);
    if (!program)
        program = add_unsaved(list, start, 0, path, IMAGE_ELF);
    if (program && image_has_headers(list->process, program))
        add_link_map(list, program);
}

/* dyld can hand over to a copy of itself, which leaves a stale list behind; the live one points to itself. */
static bool add_dyld_list(struct image_list *list, uint64_t infos)
{
    const struct dump *dump = list->process->dump;
    uint32_t count = bytes_u32(dump_view(dump, infos), DYLD_COUNT);
    /* While dyld edits its list, it clears the array's address and leaves the count. */
    if (!count || count > MAX_IMAGES || dump_u64_or_zero(dump, infos + DYLD_SELF) != infos ||
        !dump_u64_or_zero(dump, infos + DYLD_ARRAY))
        return false;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t entry = dump_u64_or_zero(dump, infos + DYLD_ARRAY) + i * DYLD_ENTRY_SIZE;
        const char *path = saved_string(list->process, dump_u64_or_zero(dump, entry + DYLD_ENTRY_PATH));
        if (!add_saved(list, dump_u64_or_zero(dump, entry), path))
            add_unsaved(list, dump_u64_or_zero(dump, entry), 0, path, IMAGE_MACHO);
    }
    add_saved(list, dump_u64_or_zero(dump, infos + DYLD_HEADER), NULL);
    return true;
}

static bool add_list_of_dyld(struct image_list *list, const struct image *image)
{
    struct macho_section section;
    return image && image->kind == IMAGE_MACHO &&
           macho_find_section(image->state->headers, "__all_image_info", &section) &&
           add_dyld_list(list, image->state->bias + section.address);
}

/* Tries the first `page_count` pages of each segment. True once dyld's list has been found. */
static bool scan_for_headers(struct image_list *list, uint64_t page_count, bool code_only)
{
    uint64_t budget = MAX_SCANNED_PAGES;
    vector_each (segment, &list->process->dump->segments) {
        if (code_only && !segment->executable)
            continue;
        uint64_t offset = -segment->start % PAGE_BYTES;
        for (uint64_t page = 0; page < page_count && offset < segment->bytes.size && budget;
             page++, offset += PAGE_BYTES) {
            struct bytes start = bytes_from(segment->bytes, offset);
            budget--;
            if ((is_elf(start) || is_macho(start)) &&
                add_list_of_dyld(list, add_saved(list, segment->start + offset, NULL)))
                return true;
        }
    }
    return false;
}

static void add_unlisted_images(struct image_list *list)
{
    const struct dump *dump = list->process->dump;
    add_by_auxiliary_vector(list);
    uint64_t hint = dump->loader.main_binary;
    if (add_dyld_list(list, hint) || add_list_of_dyld(list, add_saved(list, hint, NULL)) ||
        scan_for_headers(list, 1, false))
        return;
    if (dump->format == DUMP_MACHO && scan_for_headers(list, UINT64_MAX, true))
        return;
    /* A wrapped Linux process has no auxiliary vector, but its program still leads to the paths. */
    for (size_t i = 0, count = list->images.count; i < count && !dump->loader.program_headers; i++)
        if (list->images.items[i]->kind == IMAGE_ELF)
            add_link_map(list, list->images.items[i]);
}

static int compare_images(const void *left, const void *right)
{
    return compare_u64((*(struct image *const *)left)->start, (*(struct image *const *)right)->start);
}

static void complete_image(struct process *process, struct image *image)
{
    if (!image->path) {
        const char *name = format_of(image)->own_name(process, image);
        set_path(image, name ? name : arena_format(&process->state->arena, "image@0x%" PRIx64, image->start));
    }
    if (!image->end)
        image->end = image_has_headers(process, image) ? end_of_segments(image) : image->start + PAGE_BYTES;
    uint64_t program_headers = process->dump->loader.program_headers;
    Elf64_Phdr interpreter;
    if (program_headers)
        image->is_main = program_headers >= image->start && program_headers < image->end;
    else if (image->kind == IMAGE_ELF && !strstr(image->name, ".so"))
        image->is_main = elf_find_segment(image->state->headers, PT_INTERP, &interpreter);
}

static enum system system_of(const struct process *process)
{
    if (process->dump->of_windows)
        return SYSTEM_WINDOWS;
    bool macos = process->dump->format == DUMP_MACHO && !process->images.count;
    vector_each (image, &process->images) {
        if (starts_with((*image)->name, "ld-musl-") || starts_with((*image)->name, "libc.musl-") ||
            !strcmp((*image)->name, "libc.so"))
            return SYSTEM_LINUX_MUSL;
        macos = macos || (*image)->kind == IMAGE_MACHO;
    }
    return macos ? SYSTEM_MACOS : SYSTEM_LINUX;
}

static void add_images_of_core(struct image_list *list)
{
    const struct dump *dump = list->process->dump;
    add_mapped_files(list);
    add_listed_images(list);
    if (!list->images.count || (dump->truncated && !dump->threads.count))
        add_unlisted_images(list);
    else if (dump->producer == PRODUCER_CREATEDUMP) /* it lists no library whose file was deleted */
        add_by_auxiliary_vector(list);
    add_saved(list, dump->runtime_base, NULL);
    struct image *vdso = add_saved(list, dump->loader.vdso, "linux-vdso.so.1");
    if (vdso)
        vdso->state->in_memory_only = true;
}

void find_images(struct process *process)
{
    struct image_list list = {.process = process};
    if (process->dump->format == DUMP_MINIDUMP)
        add_minidump_modules(&list);
    else
        add_images_of_core(&list);
    if (list.images.count >= MAX_IMAGES)
        process->limit_met = "the process has too many native images, and some were left out";
    vector_each (image, &list.images)
        complete_image(process, *image);
    vector_sort(&list.images, compare_images);
    vector_each (image, &list.images) {
        if (process->images.count && (*image)->start < (*vector_last(&process->images))->end)
            image_release(*image);
        else
            vector_push(&process->images, *image);
    }
    vector_each (image, &process->images)
        if ((*image)->is_main)
            process->state->main_image = *image;
    process->system = system_of(process);
    vector_free(&list.images);
    map_free(&list.by_start);
}
