/* What the files of this layer share about a process and its images. */
#pragma once

#include "base/map.h"
#include "image/process.h"

enum {
    IDENTITY_SIZE = 64,
    PAGE_BYTES = 4096,
    READ_AHEAD_SIZE = 4 * PAGE_BYTES,
};

/* A loadable segment, at its run-time address. */
struct image_segment {
    uint64_t start, size, file_offset, file_size;
    bool writable, executable;
};

struct address_range {
    uint64_t start, size;
};

struct image_state {
    uint64_t bias;        /* a run-time address less its address in the file */
    struct bytes headers; /* program headers or load commands; none while neither dump nor file has given them */
    VECTOR(struct image_segment) segments;
    bool in_memory_only; /* the vDSO */
    struct process_file *file;
    struct bytes whole_file; /* more than its contents, if it is fat */
    bool debug_file_sought, debug_file_is_systems;
    struct bytes debug_file;
    struct symbol_index *symbols;
    struct line_reader *lines;
    struct map relocated_sections; /* of a PE file, by their place among the segments */
};

struct backed_range {
    uint64_t start;
    struct bytes contents;
};

struct process_state {
    const struct dump_segment *last_segment;
    struct arena arena;
    struct file_options options;
    VECTOR(struct backed_range) backed_ranges;
    VECTOR(struct bytes) mapped_files;
    struct search_index *search_index;
    struct image *main_image;
    uint64_t copied_bytes;
    uint64_t ahead_start;
    uint8_t ahead[READ_AHEAD_SIZE];
};

void find_images(struct process *process);
void image_release(struct image *image);
/* Takes `size` from the budget for copies of tables. */
bool process_may_copy(struct process *process, uint64_t size);
/* Exactly `size` bytes of the dump, copied if they span segments, or none. */
struct bytes saved_bytes(struct process *process, uint64_t address, uint64_t size);
/* A string in the process's memory, or NULL when it is empty or absent. */
const char *saved_string(struct process *process, uint64_t address);
const struct image_segment *image_segment_at(const struct image *image, uint64_t address);
/* Takes the headers from the file if the dump lacks them. False when neither has them. */
bool image_has_headers(struct process *process, struct image *image);
/* False for a file that is mapped as data, or is laid out differently from the one that was loaded. */
bool image_fits_mappings(const struct dump *dump, const struct image *image);
/* The part of a candidate file that could be the image's, and its identity. */
struct bytes image_slice(struct process *process, const struct image *image, struct bytes file,
                         char identity[static IDENTITY_SIZE]);
/* The verified separate symbol file, or none. */
struct bytes image_debug_file(struct process *process, struct image *image);
void format_identity(struct bytes identity, char text[static IDENTITY_SIZE]);

/* What differs between ELF, Mach-O and PE images. */
struct image_format {
    enum file_kind file_kind;
    /* The program headers or load commands of an image in the dump, or of a file; none if it is of another kind. */
    struct bytes (*saved_headers)(struct process *process, uint64_t address);
    struct bytes (*file_headers)(struct process *process, struct bytes file);
    /* Sets the bias and the segments from the headers. */
    void (*place)(struct image *image);
    struct bytes (*saved_identity)(struct process *process, struct image *image);
    void (*identify_file)(struct process *process, struct bytes file, char identity[static IDENTITY_SIZE]);
    bool (*has_code)(struct bytes file);
    /* The name that the image gives itself, or NULL. */
    const char *(*own_name)(struct process *process, struct image *image);
};

extern const struct image_format elf_image_format, macho_image_format, pe_image_format;

static inline const struct image_format *format_of(const struct image *image)
{
    return image->kind == IMAGE_ELF  ? &elf_image_format
           : image->kind == IMAGE_PE ? &pe_image_format
                                     : &macho_image_format;
}
