/*
 * A managed assembly as the process had it loaded. Bytes come from the dump where it has them, else from the
 * assembly's file, which is looked for only then.
 */
#pragma once

#include "image/process.h"

struct pe_image;

struct pe_location {
    uint64_t base, size;
    bool mapped;      /* sections lie at their RVAs, not at their file offsets */
    const char *path; /* NULL for an assembly that was loaded from memory or from a single-file bundle */
    const char *name; /* the assembly's simple name, or NULL */
    /* Asked about a file when the dump holds no PE stamp to compare; false refuses it. May be NULL. */
    bool (*metadata_fits)(void *context, struct bytes metadata);
    void *context;
};

/* Reads nothing yet. */
struct pe_image *pe_image_create(struct process *process, const struct pe_location *location);
void pe_image_destroy(struct pe_image *image);

/* Exactly `size` bytes, or none. They live as long as the image. */
struct bytes pe_image_bytes(struct pe_image *image, uint32_t rva, uint32_t size);
/* The whole ECMA-335 metadata, or none. */
struct bytes pe_image_metadata(struct pe_image *image);
/* The file, or NULL when it has not been needed. */
const struct process_file *pe_image_file(const struct pe_image *image);
