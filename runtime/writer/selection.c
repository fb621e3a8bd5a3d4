#include "writer/selection.h"

#include <string.h>
#include <sys/mman.h>

enum {
    /* Untouched memory is a hole in the file, but tools that copy a core fill holes in. So long runs are left out. */
    LONGEST_HOLE = 64 << 20,
    /* A library with this little code and this much else, such as ICU's data, explains no crash. */
    DATA_LIBRARY_CODE = 64 << 10,
    DATA_LIBRARY_SIZE = 8 << 20,
};

/* A mapped program, library or managed assembly. */
struct mapped_image {
    uint64_t device, inode;
    uint64_t size, code_size;
    bool is_assembly;
};

static struct mapped_image *find_image(const struct scratch *images, const struct mapping *mapping)
{
    scratch_each (struct mapped_image, image, images)
        if (image->inode == mapping->inode && image->device == mapping->device)
            return image;
    return NULL;
}

static bool may_be_read(const struct mapping *mapping)
{
    return (mapping->protection & PROT_READ) && !mapping->excluded;
}

static void find_images(const struct memory *memory, struct scratch *images)
{
    scratch_each (const struct mapping, mapping, &memory->mappings) {
        if (!mapping_is_file(mapping) || !may_be_read(mapping) || find_image(images, mapping))
            continue;
        char magic[SELFMAG] = {0};
        if (mapping->file_offset == 0)
            memory_read_some(memory, mapping->start, magic, sizeof magic);
        struct mapped_image image = {mapping->device, mapping->inode, .is_assembly = memcmp(magic, "MZ", 2) == 0};
        if (image.is_assembly || memcmp(magic, ELFMAG, SELFMAG) == 0 || (mapping->protection & PROT_EXEC))
            scratch_append(images, &image, sizeof image);
    }
    scratch_each (const struct mapping, mapping, &memory->mappings) {
        struct mapped_image *image = mapping_is_file(mapping) ? find_image(images, mapping) : NULL;
        if (!image)
            continue;
        image->size += mapping->end - mapping->start;
        if (mapping->protection & PROT_EXEC)
            image->code_size += mapping->end - mapping->start;
    }
}

/*
 * Images are saved whole. That takes in their headers, symbols, unwind tables and metadata without parsing any of
 * them. A deleted file exists nowhere else; .NET keeps its generated code and loader heaps in one.
 */
static uint64_t file_bytes_to_save(const struct memory *memory, const struct scratch *images,
                                   const struct mapping *mapping)
{
    uint64_t size = mapping->end - mapping->start;
    if (mapping->deleted || mapping->has_private_data)
        return size;
    const struct mapped_image *image = find_image(images, mapping);
    if (!image)
        return 0;
    bool is_data_library = !image->is_assembly && image->code_size <= DATA_LIBRARY_CODE;
    return is_data_library && size >= DATA_LIBRARY_SIZE ? memory->page_size : size;
}

static void add_segment(struct scratch *segments, const struct mapping *mapping, struct segment segment)
{
    segment.protection = mapping->protection;
    if (segment.start < segment.end)
        scratch_append(segments, &segment, sizeof segment);
}

static void add_anonymous_part(struct scratch *segments, const struct mapping *mapping, uint64_t start, uint64_t end)
{
    add_segment(segments, mapping, (struct segment){start, end, end - start, .zero_until_touched = true});
}

/* The lowest stack pointer in the mapping, or 0. */
static uint64_t stack_pointer_in(const struct tracee *tracee, const struct mapping *mapping)
{
    uint64_t lowest = 0;
    scratch_each (const struct tracee_thread, thread, &tracee->threads) {
        uint64_t sp = machine_stack_pointer(&thread->machine);
        if (sp >= mapping->start && sp < mapping->end && (!lowest || sp < lowest))
            lowest = sp;
    }
    return lowest;
}

/* A thread's stack begins just above an inaccessible guard. */
static bool follows_guard(const struct memory *memory, const struct mapping *mapping)
{
    return (const char *)mapping != memory->mappings.data && mapping[-1].end == mapping->start &&
           mapping[-1].protection == PROT_NONE;
}

static void add_anonymous(const struct tracee *tracee, const struct memory *memory, const struct mapping *mapping,
                          struct scratch *segments)
{
    uint64_t saved_from = mapping->start;
    for (uint64_t start = mapping->start, end; start < mapping->end; start = end) {
        bool touched = false;
        end = mapping->has_private_data ? memory_run_end(memory, start, mapping->end, &touched) : mapping->end;
        bool is_unused_stack = !touched && start == mapping->start && follows_guard(memory, mapping) &&
                               stack_pointer_in(tracee, mapping) >= end;
        if (is_unused_stack || (!touched && end - start > LONGEST_HOLE)) {
            add_anonymous_part(segments, mapping, saved_from, start);
            add_segment(segments, mapping, (struct segment){.start = start, .end = end});
            saved_from = end;
        }
    }
    add_anonymous_part(segments, mapping, saved_from, mapping->end);
}

void select_segments(const struct tracee *tracee, const struct memory *memory, struct scratch *segments)
{
    struct scratch images = {0};
    find_images(memory, &images);
    scratch_each (const struct mapping, mapping, &memory->mappings) {
        struct segment segment = {.start = mapping->start, .end = mapping->end};
        if (!may_be_read(mapping)) {
            segment.saved_size = 0;
        } else if (mapping_is_file(mapping)) {
            segment.saved_size = file_bytes_to_save(memory, &images, mapping);
        } else if (mapping->shared || strcmp(mapping->path, "[vdso]") == 0) {
            segment.saved_size = mapping->end - mapping->start;
        } else {
            add_anonymous(tracee, memory, mapping, segments);
            continue;
        }
        add_segment(segments, mapping, segment);
    }
    segments->failed |= images.failed;
    scratch_free(&images);
}
