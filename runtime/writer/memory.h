/* The tracee's address space: its mappings, its bytes, and which of its pages were ever touched. */
#pragma once

#include "writer/tracee.h"

struct mapping {
    uint64_t start, end, file_offset;
    uint64_t device, inode;
    const char *path; /* a file, a name in brackets, or empty */
    int protection;   /* PROT_ bits */
    bool shared, deleted;
    bool excluded;         /* by MADV_DONTDUMP, or as device memory */
    bool has_private_data; /* some page differs from the file, or from zero */
};

struct memory {
    pid_t owner;
    uint64_t page_size;
    struct scratch mappings; /* struct mapping, sorted */
    struct scratch text;     /* holds the paths */
    int mem_file, pagemap_file;
};

static inline bool mapping_is_file(const struct mapping *mapping)
{
    return mapping->path[0] == '/';
}

/* Close it after a failure too. */
bool memory_open(struct memory *memory, pid_t owner, struct problem *problem);
void memory_close(struct memory *memory);

/* Returns how many bytes could be read before the first unreadable page. */
size_t memory_read_some(const struct memory *memory, uint64_t address, void *buffer, size_t size);
/*
 * For private anonymous memory, where an untouched page is known to hold zeros: the end of the run of pages from
 * `start` that are all touched or all untouched. Without the kernel's page map every page counts as touched.
 */
uint64_t memory_run_end(const struct memory *memory, uint64_t start, uint64_t end, bool *touched);
