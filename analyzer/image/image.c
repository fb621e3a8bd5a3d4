/* An image's own file: finding it, verifying it and reading from it. */
#include "arch/instruction.h"
#include "dump/macho_format.h"
#include "image/dwarf.h"
#include "image/pe_module.h"
#include "image/symbol_table.h"
#include "image/symbols.h"

struct wanted_image {
    struct process *process;
    struct image *image;
};

void format_identity(struct bytes identity, char text[static IDENTITY_SIZE])
{
    static const char digits[] = "0123456789abcdef";
    size_t length = 0;
    for (size_t i = 0; i < identity.size && length + 2 < IDENTITY_SIZE; i++) {
        text[length++] = digits[identity.data[i] >> 4];
        text[length++] = digits[identity.data[i] & 15];
    }
    text[length] = '\0';
}

const struct image_segment *image_segment_at(const struct image *image, uint64_t address)
{
    vector_each (segment, &image->state->segments)
        if (address - segment->start < segment->size)
            return segment;
    return NULL;
}

bool image_fits_mappings(const struct dump *dump, const struct image *image)
{
    if (image->kind != IMAGE_ELF || !dump_mapping_at(dump, image->start))
        return true;
    vector_each (segment, &image->state->segments) {
        uint64_t last = segment->start + segment->file_size - 1;
        const struct dump_mapping *mapping = dump_mapping_at(dump, last);
        if (segment->file_size && mapping &&
            mapping->file_offset + (last - mapping->start) != segment->file_offset + segment->file_size - 1)
            return false;
        /* Code may have been moved to huge pages, but data stays with its file. */
        if (segment->file_size && !mapping && segment->writable && !dump->truncated)
            return false;
    }
    return true;
}

/*
 * Single-file applications built on one host share its identity. They differ in the assemblies that follow it, whose
 * pages mostly stay as they are in the file.
 */
static bool bundle_agrees(const struct dump *dump, const struct image *image, struct bytes file)
{
    int64_t agreement = 0;
    vector_each (mapping, &dump->mappings) {
        if ((mapping->start >= image->start && mapping->start < image->end) || strcmp(mapping->path, image->path) != 0)
            continue;
        if (mapping->file_offset >= file.size)
            return false;
        const struct dump_segment *segment = dump_segment_at(dump, mapping->start);
        struct bytes page = bytes_slice(dump_view(dump, mapping->start), 0, PAGE_BYTES);
        if (page.data && !segment->writable && bytes_slice(file, mapping->file_offset, PAGE_BYTES).data)
            agreement += memcmp(file.data + mapping->file_offset, page.data, PAGE_BYTES) == 0 ? 1 : -1;
    }
    return agreement >= 0;
}

/*
 * The pc of a thread in a system call lies beside a syscall instruction; in another build of the file it would not.
 * One mismatch is allowed, since that thread may just have entered a signal handler.
 */
static bool has_its_system_calls(const struct dump *dump, const struct image *placed, struct bytes file)
{
    size_t found = 0, missing = 0;
    vector_each (thread, &dump->threads) {
        const struct image_segment *segment = image_segment_at(placed, thread->registers.pc);
        if (dump->arch->id != ARCH_X64 || thread->system_call < 0 || !segment)
            continue;
        uint64_t offset = segment->file_offset + thread->registers.pc - segment->start;
        if (is_beside_x64_system_call(bytes_u32(file, offset - X64_SYSTEM_CALL_SIZE)))
            found++;
        else
            missing++;
    }
    return missing <= 1 || missing <= found;
}

/* With no identity to compare, a file must at least agree with what the dump does hold of it. */
static bool is_plausible(const struct wanted_image *wanted, struct bytes file, struct bytes headers)
{
    const struct image *image = wanted->image;
    struct image_state state = {.headers = headers};
    struct image placed = {.kind = image->kind, .start = image->start, .state = &state};
    format_of(image)->place(&placed);
    bool plausible = image_fits_mappings(wanted->process->dump, &placed) &&
                     has_its_system_calls(wanted->process->dump, &placed, file);
    vector_each (segment, &state.segments) {
        struct bytes saved = dump_view(wanted->process->dump, segment->start);
        /* Stripping changes the first bytes of a file and nothing else that is loaded. */
        uint64_t skipped = segment->file_offset ? 0 : 64;
        uint64_t size = saved.size < segment->file_size ? saved.size : segment->file_size;
        size = size < PAGE_BYTES ? size : PAGE_BYTES;
        if (!segment->writable && size > skipped)
            plausible = plausible && bytes_start_with(bytes_from(file, segment->file_offset + skipped),
                                                      saved.data + skipped, size - skipped);
    }
    vector_free(&state.segments);
    return plausible;
}

struct bytes image_slice(struct process *process, const struct image *image, struct bytes file,
                         char identity[static IDENTITY_SIZE])
{
    struct bytes chosen = {0}, slice;
    for (unsigned i = 0; (slice = macho_slice(file, process->arch, i)).data; i++) {
        chosen = slice;
        format_of(image)->identify_file(process, slice, identity);
        if (!image->identity || strcmp(identity, image->identity) == 0)
            break;
    }
    return chosen;
}

static enum file_state judge_image(void *context, struct bytes candidate, char identity[static IDENTITY_SIZE])
{
    const struct wanted_image *wanted = context;
    const struct image *image = wanted->image;
    struct bytes whole = candidate;
    candidate = image_slice(wanted->process, image, candidate, identity);
    struct bytes headers = format_of(image)->file_headers(wanted->process, candidate);
    if (!headers.data)
        return FILE_WRONG;
    if (!image->identity)
        return is_plausible(wanted, candidate, headers) ? FILE_UNVERIFIED : FILE_WRONG;
    if (strcmp(identity, image->identity) != 0)
        return FILE_WRONG;
    if (image->is_main && !bundle_agrees(wanted->process->dump, image, whole))
        return FILE_WRONG;
    if (!format_of(image)->has_code(candidate))
        return FILE_MISSING; /* its symbol file */
    /* A packager can move the segments and keep the identity. */
    struct bytes saved = image->state->headers;
    bool same_layout = !saved.data || image->kind != IMAGE_ELF || bytes_start_with(headers, saved.data, saved.size);
    return same_layout ? FILE_VERIFIED : FILE_WRONG;
}

struct process_file *image_file(struct process *process, struct image *image)
{
    struct image_state *state = image->state;
    if (state->file) {
        state->file->only_listed = false;
        return state->file;
    }
    if (state->in_memory_only) {
        state->file = arena_new(&process->state->arena, struct process_file);
        *state->file =
            (struct process_file){.recorded_path = image->path, .contents = dump_view(process->dump, image->start)};
        return state->file;
    }
    struct wanted_image wanted = {process, image};
    char identity[IDENTITY_SIZE];
    state->file = process_find_file(process, image->path, image->identity, judge_image, &wanted);
    process_download_file(process, state->file, format_of(image)->file_kind, judge_image, &wanted);
    state->whole_file = state->file->contents;
    state->file->contents = image_slice(process, image, state->file->contents, identity);
    if (!state->headers.data && state->file->contents.data) {
        state->headers = format_of(image)->file_headers(process, state->file->contents);
        format_of(image)->place(image);
    }
    return state->file;
}

const struct process_file *image_file_for_listing(struct process *process, struct image *image)
{
    if (!image->state->file)
        image_file(process, image)->only_listed = true;
    return image->state->file;
}

bool image_has_headers(struct process *process, struct image *image)
{
    if (!image->state->headers.data && !image_file(process, image)->contents.data)
        image->state->file->missed = true;
    return image->state->headers.data != NULL;
}

struct bytes image_file_view(struct process *process, struct image *image, uint64_t address)
{
    struct process_file *file = image_file(process, image);
    if (!file->contents.data) {
        file->missed = true;
        return (struct bytes){0};
    }
    const struct image_segment *segment = image_segment_at(image, address);
    if (!segment || address - segment->start >= segment->file_size)
        return (struct bytes){0};
    struct bytes stored = bytes_slice(file->contents, segment->file_offset, segment->file_size);
    if (image->kind == IMAGE_PE)
        stored = pe_module_relocated(process, image, segment, stored);
    return bytes_from(stored, address - segment->start);
}

struct bytes image_bytes(struct process *process, struct image *image, uint64_t address, uint64_t size)
{
    struct bytes saved = saved_bytes(process, address, size);
    return saved.data || !size ? saved : bytes_slice(image_file_view(process, image, address), 0, size);
}

void image_release(struct image *image)
{
    vector_free(&image->state->segments);
    map_free(&image->state->relocated_sections);
    symbol_index_destroy(image->state->symbols);
    line_reader_destroy(image->state->lines);
}
