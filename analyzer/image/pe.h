/*
 * A managed assembly as the process had it loaded. Bytes come from the dump where it has them, else from the
 * assembly's file, which is looked for only then.
 */
#pragma once

#include "image/pe_headers.h"
#include "image/process.h"

struct pe_image;

struct pe_location {
    uint64_t base, size;
    bool mapped;      /* sections lie at their RVAs, not at their file offsets */
    const char *path; /* NULL for an assembly that was loaded from memory */
    const char *name; /* the assembly's simple name, or NULL */
    /* Asked when the dump holds nothing to compare a file with; false refuses it. `address` is where the process would
     * have had that metadata. May be NULL. */
    bool (*metadata_fits)(void *context, struct bytes metadata, uint64_t address);
    void *context;
};

/* Reads nothing yet. */
struct pe_image *pe_image_create(struct process *process, const struct pe_location *location);
void pe_image_destroy(struct pe_image *image);

/* Exactly `size` bytes, or none. They live as long as the image. */
struct bytes pe_image_bytes(struct pe_image *image, uint32_t rva, uint32_t size);
/* Whether its sections lie at their RVAs, and not at their file offsets. */
bool pe_image_is_mapped(const struct pe_image *image);
/* Where an RVA lies in the process, or 0. */
uint64_t pe_image_address(struct pe_image *image, uint32_t rva);
/* The whole ECMA-335 metadata, or none. */
struct bytes pe_image_metadata(struct pe_image *image);
/* The file, or NULL when it has not been needed. */
const struct process_file *pe_image_file(const struct pe_image *image);

/* Like pe_image_bytes, for what a report can do without: a failure does not mark the file as missed. */
struct bytes pe_image_optional_bytes(struct pe_image *image, struct pe_range range);
/* From the dump, else from the file; or NULL. */
const struct pe_headers *pe_image_headers(struct pe_image *image);
/*
 * Looks for the file now, so that process_read finds the image's code and unwind data at their addresses. Call it when
 * such a read has failed: without a usable file it gives false and marks the file as missed.
 */
bool pe_image_attach_file(struct pe_image *image);
/* Where the process had loaded it from, or NULL. */
const char *pe_image_path(const struct pe_image *image);
/* Looks for the PDB called `name` beside the assembly, and wherever the process's other files may be. */
const struct process_file *pe_image_find_pdb(struct pe_image *image, const char *name, const char *identity,
                                             const char *checksum, file_judge *judge, void *context);
