#include "image/pe.h"

#include "base/budgets.h"
#include "base/map.h"
#include "base/text.h"
#include "image/symbols.h"

enum {
    COMPARED_PAGE_SIZE = 4096,
    LEAST_BYTES_THAT_IDENTIFY = 256,
};

struct pe_image {
    struct process *process;
    struct pe_location location;
    struct arena arena;
    struct map copies; /* by RVA and size */
    size_t copied_size;
    bool headers_read, dump_has_headers;
    struct pe_headers dump_headers, file_headers;
    struct process_file *file;
    struct bytes contents; /* of the assembly, in that file */
    struct image *host;    /* of the single-file bundle that holds the assembly, or NULL */
    uint64_t bundle_offset;
};

/* A small dump may lack the runtime's copy of the path, while its list of mapped files has it. */
static const char *find_path(struct pe_image *image, const struct pe_location *location)
{
    if (location->path && *location->path)
        return arena_string(&image->arena, location->path);
    const struct dump_mapping *mapping = dump_mapping_at(image->process->dump, location->base);
    bool is_whole_file = mapping && mapping->start == location->base && mapping->file_offset == 0;
    return is_whole_file && (ends_with(mapping->path, ".dll") || ends_with(mapping->path, ".exe")) ? mapping->path
                                                                                                   : NULL;
}

/* The runtime maps a bundled assembly from the host's own file, and gives it a path at which there is nothing. */
static void find_bundle(struct pe_image *image)
{
    const struct dump_mapping *mapping = dump_mapping_at(image->process->dump, image->location.base);
    image->host =
        mapping && mapping->file_offset ? process_image_named(image->process, path_name(mapping->path)) : NULL;
    if (mapping && image->host)
        image->bundle_offset = mapping->file_offset + (image->location.base - mapping->start);
}

struct pe_image *pe_image_create(struct process *process, const struct pe_location *location)
{
    struct pe_image *image = allocate(1, sizeof *image);
    image->process = process;
    image->location = *location;
    image->location.path = find_path(image, location);
    find_bundle(image);
    return image;
}

void pe_image_destroy(struct pe_image *image)
{
    if (!image)
        return;
    map_free(&image->copies);
    arena_free(&image->arena);
    free(image);
}

const struct process_file *pe_image_file(const struct pe_image *image)
{
    return image->file;
}

const char *pe_image_path(const struct pe_image *image)
{
    return image->location.path;
}

static struct bytes view(struct pe_image *image, uint64_t address, uint64_t most)
{
    struct bytes bytes = dump_view(image->process->dump, address);
    return bytes.size > most ? bytes_slice(bytes, 0, most) : bytes;
}

/* Neighbouring segments mostly lie end to end in the dump's file too, and then nothing is copied. */
static struct bytes read_memory(struct pe_image *image, uint64_t offset, uint32_t size)
{
    uint64_t address = image->location.base + offset, key = offset << 32 | size;
    struct bytes first = view(image, address, size);
    if (!first.size || first.size == size)
        return first.size ? first : (struct bytes){0};
    uint8_t *copy = map_get(&image->copies, key);
    if (copy)
        return (struct bytes){copy, size};

    bool contiguous = true;
    for (uint64_t done = first.size; done < size;) {
        struct bytes piece = view(image, address + done, size - done);
        if (!piece.size)
            return (struct bytes){0};
        contiguous &= (uintptr_t)piece.data == (uintptr_t)first.data + done;
        done += piece.size;
    }
    if (contiguous)
        return (struct bytes){first.data, size};
    if (size > MAX_PE_COPY_SIZE - image->copied_size)
        return (struct bytes){0};
    image->copied_size += size;
    copy = arena_allocate(&image->arena, size, 1);
    struct bytes piece = first;
    for (uint64_t done = 0; piece.size;
         piece = done < size ? view(image, address + done, size - done) : (struct bytes){0}) {
        memcpy(copy + done, piece.data, piece.size);
        done += piece.size;
    }
    map_put(&image->copies, key, copy);
    return (struct bytes){copy, size};
}

static const struct pe_headers *dump_headers(struct pe_image *image)
{
    if (!image->headers_read) {
        image->headers_read = true;
        /* In a bundle, an image starts in the middle of a page. */
        struct bytes start = read_memory(image, 0, MAX_PE_HEADER_SIZE);
        if (!start.data)
            start = view(image, image->location.base, MAX_PE_HEADER_SIZE);
        image->dump_has_headers =
            pe_parse_headers(start, &image->dump_headers) ||
            pe_parse_headers(pe_saved_headers(image->process->dump, image->location.base, &image->arena),
                             &image->dump_headers);
    }
    return image->dump_has_headers ? &image->dump_headers : NULL;
}

static uint64_t section_address(const struct pe_image *image, struct pe_section section)
{
    return image->location.base + (image->location.mapped ? section.rva : section.file_offset);
}

struct likeness {
    uint64_t equal_bytes;
    bool differs;
};

static void compare_held_bytes(const struct dump *dump, uint64_t start, struct bytes expected,
                               struct likeness *likeness)
{
    unsigned pages = 0;
    for (uint64_t offset = 0; offset < expected.size && pages < MAX_PE_PAGES_COMPARED;) {
        uint64_t size = COMPARED_PAGE_SIZE - (start + offset) % COMPARED_PAGE_SIZE;
        struct bytes held = dump_view(dump, start + offset), rest = bytes_from(expected, offset);
        offset += size;
        size = size < held.size ? size : held.size;
        size = size < rest.size ? size : rest.size;
        if (!size)
            continue;
        pages++;
        if (memcmp(held.data, rest.data, size) == 0)
            likeness->equal_bytes += size;
        else
            likeness->differs = true;
    }
}

/* Compares what the loader leaves as it is in the file. */
static struct likeness compare_with_dump(const struct pe_image *image, struct bytes file,
                                         const struct pe_headers *headers)
{
    const struct dump *dump = image->process->dump;
    const struct pe_location *location = &image->location;
    struct likeness likeness = {0};
    if (!location->mapped) {
        likeness.differs = location->size && location->size != file.size;
        compare_held_bytes(dump, location->base, file, &likeness);
        return likeness;
    }
    for (unsigned i = 0; i < headers->section_count; i++) {
        struct pe_section section = pe_section(headers, i);
        if (!section.writable)
            compare_held_bytes(dump, section_address(image, section),
                               bytes_slice(file, section.file_offset, section.size), &likeness);
    }
    /* ReadyToRun's function table shares a section with relocated data, so even a kernel core holds it. */
    struct pe_range functions = pe_directory(headers, PE_DIRECTORY_EXCEPTIONS);
    compare_held_bytes(dump, location->base + functions.rva, pe_file_bytes(file, headers, functions), &likeness);
    return likeness;
}

static struct bytes assembly_in(const struct pe_image *image, struct bytes file)
{
    bool has_size = image->host && !image->location.mapped && image->location.size;
    return has_size ? bytes_slice(file, image->bundle_offset, image->location.size)
                    : bytes_from(file, image->bundle_offset);
}

static enum file_state judge_file(void *context, struct bytes candidate, char identity[static 64])
{
    struct pe_image *image = context;
    struct pe_headers headers;
    candidate = assembly_in(image, candidate);
    if (!pe_parse_headers(candidate, &headers))
        return FILE_WRONG;
    pe_format_identity(&headers, identity);
    const struct pe_headers *wanted = dump_headers(image);
    if (wanted) {
        /* ReadyToRun images for all platforms inherit one timestamp from their IL; `machine` tells them apart. */
        bool same = wanted->timestamp == headers.timestamp && wanted->image_size == headers.image_size &&
                    wanted->machine == headers.machine && wanted->sections.size == headers.sections.size &&
                    memcmp(wanted->sections.data, headers.sections.data, headers.sections.size) == 0;
        return same ? FILE_VERIFIED : FILE_WRONG;
    }
    const struct dump_image *listed = dump_image_at(image->process->dump, image->location.base);
    if (listed) {
        bool for_windows = headers.machine == PE_MACHINE_X64 || headers.machine == PE_MACHINE_X86;
        return for_windows && listed->timestamp == headers.timestamp && listed->size == headers.image_size
                   ? FILE_VERIFIED
                   : FILE_WRONG;
    }
    struct likeness likeness = compare_with_dump(image, candidate, &headers);
    if (likeness.differs)
        return FILE_WRONG;
    if (likeness.equal_bytes >= LEAST_BYTES_THAT_IDENTIFY)
        return FILE_VERIFIED;
    const struct pe_location *location = &image->location;
    struct bytes cli = pe_file_bytes(candidate, &headers, pe_directory(&headers, PE_DIRECTORY_CLI));
    struct pe_range range = pe_range_at(cli, CLI_METADATA);
    struct bytes metadata = pe_file_bytes(candidate, &headers, range);
    if (!metadata.data)
        return FILE_WRONG;
    uint64_t address = location->base + (location->mapped ? range.rva : (uint64_t)(metadata.data - candidate.data));
    bool fits = !location->metadata_fits || location->metadata_fits(location->context, metadata, address);
    return fits ? FILE_UNVERIFIED : FILE_WRONG;
}

static void back_memory_with_file(struct pe_image *image)
{
    struct bytes file = image->contents;
    if (!image->location.mapped) {
        process_back_range(image->process, image->location.base, file);
        return;
    }
    process_back_range(image->process, image->location.base, bytes_slice(file, 0, image->file_headers.size));
    struct pe_range functions = pe_directory(&image->file_headers, PE_DIRECTORY_EXCEPTIONS);
    for (unsigned i = 0; i < image->file_headers.section_count; i++) {
        struct pe_section section = pe_section(&image->file_headers, i);
        struct bytes contents = bytes_slice(file, section.file_offset, section.size);
        uint64_t start = section_address(image, section);
        if (section.writable) {
            /* Nothing writes to the function table. */
            start = image->location.base + functions.rva;
            contents = functions.rva >= section.rva ? bytes_slice(contents, functions.rva - section.rva, functions.size)
                                                    : (struct bytes){0};
        }
        if (contents.size)
            process_back_range(image->process, start, contents);
    }
}

/* All programs built on one runtime have hosts with one build id, so the assembly inside must fit as well. */
static struct process_file *find_host_file(struct pe_image *image, const char *wanted_identity)
{
    char identity[64];
    struct process_file *file = image_file(image->process, image->host);
    if (!file->contents.data || judge_file(image, file->contents, identity) == FILE_VERIFIED)
        return file;
    return process_find_file(image->process, image->host->path, wanted_identity, judge_file, image);
}

static bool open_file(struct pe_image *image)
{
    if (image->file || (!image->location.path && !image->host))
        return image->contents.data;
    char formatted[64];
    const struct pe_headers *wanted = dump_headers(image);
    const struct dump_image *listed = dump_image_at(image->process->dump, image->location.base);
    if (wanted)
        pe_format_identity(wanted, formatted);
    else if (listed)
        pe_format_listed_identity(listed, formatted);
    const char *identity = wanted || listed ? formatted : NULL;
    if (image->host) {
        image->file = find_host_file(image, identity);
    } else {
        image->file = process_find_file(image->process, image->location.path, identity, judge_file, image);
        process_download_file(image->process, image->file, FILE_KIND_PE, judge_file, image);
    }
    struct bytes contents = assembly_in(image, image->file->contents);
    if (pe_parse_headers(contents, &image->file_headers)) {
        image->contents = contents;
        back_memory_with_file(image);
    }
    return image->contents.data;
}

static void note_miss(struct pe_image *image)
{
    if (image->file && !image->contents.data)
        image->file->missed = true;
}

bool pe_image_attach_file(struct pe_image *image)
{
    if (open_file(image))
        return true;
    note_miss(image);
    return false;
}

const struct pe_headers *pe_image_headers(struct pe_image *image)
{
    const struct pe_headers *headers = dump_headers(image);
    return headers ? headers : open_file(image) ? &image->file_headers : NULL;
}

struct bytes pe_image_optional_bytes(struct pe_image *image, struct pe_range range)
{
    uint64_t offset = range.rva;
    const struct pe_headers *headers = range.size && !image->location.mapped ? pe_image_headers(image) : NULL;
    if (!range.size || (!image->location.mapped && !(headers && pe_file_offset(headers, range, &offset))))
        return (struct bytes){0};
    struct bytes bytes = read_memory(image, offset, range.size);
    if (bytes.data || !open_file(image))
        return bytes;
    return pe_file_bytes(image->contents, &image->file_headers, range);
}

struct bytes pe_image_bytes(struct pe_image *image, uint32_t rva, uint32_t size)
{
    struct bytes bytes = pe_image_optional_bytes(image, (struct pe_range){rva, size});
    if (size && !bytes.data)
        note_miss(image);
    return bytes;
}

struct bytes pe_image_metadata(struct pe_image *image)
{
    const struct pe_headers *headers = pe_image_headers(image);
    if (!headers) {
        note_miss(image);
        return (struct bytes){0};
    }
    struct pe_range cli = pe_directory(headers, PE_DIRECTORY_CLI);
    struct pe_range metadata = pe_range_at(pe_image_bytes(image, cli.rva, cli.size), CLI_METADATA);
    return pe_image_bytes(image, metadata.rva, metadata.size);
}

const struct process_file *pe_image_find_pdb(struct pe_image *image, const char *name, const char *identity,
                                             const char *checksum, file_judge *judge, void *context)
{
    const char *beside = image->host ? image->host->path : image->location.path ? image->location.path : "/";
    const char *path = arena_format(&image->arena, "%.*s%s", (int)(path_name(beside) - beside), beside, name);
    /* Most PDBs are missing. With no identity given, that costs no search among files of other names. */
    struct process_file *file = process_find_file(image->process, path, NULL, judge, context);
    file->wanted_identity = arena_string(&image->arena, identity);
    file->wanted_checksum = *checksum ? arena_string(&image->arena, checksum) : NULL;
    process_download_file(image->process, file, FILE_KIND_PDB, judge, context);
    return file;
}

uint64_t pe_image_address(struct pe_image *image, uint32_t rva)
{
    const struct pe_headers *headers = image->location.mapped ? NULL : pe_image_headers(image);
    uint64_t offset = rva;
    if (!image->location.mapped && (!headers || !pe_file_offset(headers, (struct pe_range){rva, 1}, &offset)))
        return 0;
    return image->location.base + offset;
}

bool pe_image_is_mapped(const struct pe_image *image)
{
    return image->location.mapped;
}
