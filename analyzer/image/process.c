#include "image/process.h"

#include "base/budgets.h"
#include "base/file.h"
#include "base/text.h"
#include "image/search.h"
#include "image/state.h"
#include "image/symbols.h"

const char *system_name(enum system system)
{
    static const char *const names[] = {
        [SYSTEM_LINUX] = "linux",
        [SYSTEM_LINUX_MUSL] = "linux-musl",
        [SYSTEM_MACOS] = "osx",
        [SYSTEM_WINDOWS] = "win",
    };
    return names[system];
}

struct process *process_open(const struct dump *dump, const struct file_options *options)
{
    static const struct dump_segment no_segment;
    struct process *process = allocate(1, sizeof *process);
    process->dump = dump;
    process->arch = dump->arch;
    process->state = allocate(1, sizeof *process->state);
    process->state->last_segment = &no_segment;
    if (options)
        process->state->options = *options;
    find_images(process);
    return process;
}

void process_close(struct process *process)
{
    if (!process)
        return;
    struct process_state *state = process->state;
    vector_each (image, &process->images)
        image_release(*image);
    vector_each (file, &state->mapped_files)
        file_unmap(file);
    search_index_destroy(state->search_index);
    vector_free(&state->mapped_files);
    vector_free(&state->backed_ranges);
    vector_free(&process->images);
    vector_free(&process->files);
    arena_free(&state->arena);
    free(state);
    free(process);
}

static inline bool holds(const struct dump_segment *segment, uint64_t address)
{
    return address - segment->start < segment->bytes.size;
}

static const struct dump_segment *saved_segment(struct process *process, uint64_t address)
{
    const struct dump_segment *segment = process->state->last_segment;
    if (!holds(segment, address))
        segment = dump_segment_at(process->dump, address);
    return segment && holds(segment, address) ? process->state->last_segment = segment : NULL;
}

static struct bytes saved_view(struct process *process, uint64_t address)
{
    const struct dump_segment *segment = saved_segment(process, address);
    if (!segment)
        return (struct bytes){0};
    uint64_t offset = address - segment->start;
    return (struct bytes){segment->bytes.data + offset, segment->bytes.size - offset};
}

static struct bytes unchanging_image_view(struct process *process, uint64_t address)
{
    struct image *image = process_image_at(process, address);
    if (!image || !image_has_headers(process, image))
        return (struct bytes){0};
    const struct image_segment *segment = image_segment_at(image, address);
    return segment && !segment->writable ? image_file_view(process, image, address) : (struct bytes){0};
}

/* A single-file application maps its assemblies from its own program file. */
static struct bytes bundle_view(struct process *process, uint64_t address)
{
    struct image *program = process->state->main_image;
    const struct dump_mapping *mapping = dump_mapping_at(process->dump, address);
    if (!program || !mapping || strcmp(mapping->path, program->path) != 0 || process_image_at(process, address))
        return (struct bytes){0};
    const struct dump_segment *segment = dump_segment_at(process->dump, address);
    if (segment && segment->writable)
        return (struct bytes){0};
    if (!image_file(process, program)->contents.data)
        program->state->file->missed = true;
    struct bytes mapped = bytes_from(program->state->whole_file, mapping->file_offset);
    if (mapped.size > mapping->end - mapping->start)
        mapped.size = mapping->end - mapping->start;
    return bytes_from(mapped, address - mapping->start);
}

static struct bytes file_view(struct process *process, uint64_t address)
{
    struct bytes view = unchanging_image_view(process, address);
    if (!view.size)
        view = bundle_view(process, address);
    vector_each (range, &process->state->backed_ranges)
        if (!view.size && address - range->start < range->contents.size)
            view = bytes_from(range->contents, address - range->start);
    if (!view.size)
        return (struct bytes){0};
    /* End the view where the dump's next segment starts, since saved bytes win over the file's. */
    const struct dump *dump = process->dump;
    size_t next = dump_segment_index(dump, address);
    next += next < dump->segments.count && dump->segments.items[next].start <= address;
    if (next < dump->segments.count && dump->segments.items[next].start - address < view.size)
        view.size = dump->segments.items[next].start - address;
    return view;
}

struct bytes process_view(struct process *process, uint64_t address)
{
    struct bytes view = saved_view(process, address);
    return view.data ? view : file_view(process, address);
}

enum memory_status process_read(struct process *process, uint64_t address, void *buffer, size_t size)
{
    enum memory_status status = MEMORY_PRESENT;
    for (uint8_t *next = buffer; size;) {
        struct bytes view = saved_view(process, address);
        if (!view.data) {
            view = file_view(process, address);
            status = MEMORY_FROM_FILE;
        }
        if (!view.data) {
            memset(next, 0, size);
            status = dump_status(process->dump, address);
            return status == MEMORY_UNMAPPED && process_image_at(process, address) ? MEMORY_NOT_SAVED : status;
        }
        size_t piece = view.size < size ? view.size : size;
        memcpy(next, view.data, piece);
        next += piece;
        address += piece;
        size -= piece;
    }
    return status;
}

bool process_fetch(struct process *process, uint64_t address, size_t size, uint64_t *value)
{
    const struct dump_segment *segment = saved_segment(process, address);
    if (segment && segment->bytes.size >= sizeof *value)
        *process_window(process, address) =
            (struct memory_window){segment->start, segment->bytes.size - sizeof *value + 1, segment->bytes.data};
    if (process_peek(process, address, size, value))
        return true;
    *value = 0;
    if (memory_readable(process_read(process, address, value, size)))
        return true;
    *value = 0;
    return false;
}

void process_read_ahead(struct process *process, uint64_t start, uint64_t end)
{
    struct process_state *state = process->state;
    for (uint64_t offset = 0; offset <= READ_AHEAD_SIZE; offset += PAGE_BYTES)
        if (process_window(process, state->ahead_start + offset)->data == state->ahead)
            *process_window(process, state->ahead_start + offset) = (struct memory_window){0};
    size_t size =
        dump_copy(process->dump, start, state->ahead, end - start < READ_AHEAD_SIZE ? end - start : READ_AHEAD_SIZE);
    state->ahead_start = start;
    for (uint64_t offset = 0; size >= sizeof(uint64_t) && offset < start % PAGE_BYTES + size; offset += PAGE_BYTES)
        *process_window(process, start + offset) =
            (struct memory_window){start, size - sizeof(uint64_t) + 1, state->ahead};
}

void process_back_range(struct process *process, uint64_t start, struct bytes contents)
{
    vector_push(&process->state->backed_ranges, (struct backed_range){start, contents});
}

bool process_may_copy(struct process *process, uint64_t size)
{
    if (size > MAX_COPIED_TABLE_BYTES - process->state->copied_bytes)
        return false;
    process->state->copied_bytes += size;
    return true;
}

struct bytes saved_bytes(struct process *process, uint64_t address, uint64_t size)
{
    struct bytes first = saved_view(process, address);
    if (first.size >= size)
        return bytes_slice(first, 0, size);
    bool contiguous = true;
    for (uint64_t done = 0; done < size;) {
        struct bytes view = saved_view(process, address + done);
        if (!view.data)
            return (struct bytes){0};
        contiguous = contiguous && view.data == first.data + done;
        done += view.size;
    }
    if (contiguous)
        return (struct bytes){first.data, size};
    if (!process_may_copy(process, size))
        return (struct bytes){0};
    uint8_t *copy = arena_allocate(&process->state->arena, size, 1);
    dump_read(process->dump, address, copy, size);
    return (struct bytes){copy, size};
}

const char *saved_string(struct process *process, uint64_t address)
{
    char string[MAX_PATH_LENGTH];
    for (size_t i = 0; i < sizeof string && memory_readable(process_read(process, address + i, &string[i], 1)); i++)
        if (!string[i])
            return i ? arena_string(&process->state->arena, string) : NULL;
    return NULL;
}

static int locate_in_image(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct image *image = *(struct image *const *)item;
    return (address >= image->end) - (address < image->start);
}

struct image *process_image_at(struct process *process, uint64_t address)
{
    if (!process->images.count)
        return NULL;
    struct image **found =
        bsearch(&address, process->images.items, process->images.count, sizeof *found, locate_in_image);
    return found ? *found : NULL;
}

struct image *process_image_named(struct process *process, const char *name)
{
    vector_each (image, &process->images)
        if (strcmp((*image)->name, name) == 0)
            return *image;
    return NULL;
}
