/* What the process's address space is used for. */
#pragma once

#include "heap/generation_stats.h"
#include "target/memory/malloc.h"
#include "target/target.h"

enum region_kind {
    REGION_GC_HEAP,
    REGION_MALLOC,
    REGION_STACKS, /* the part that is in use */
    REGION_LOADER_HEAPS,
    REGION_CODE,
    REGION_IMAGES, /* and other mapped files */
    REGION_OTHER,
    REGION_KIND_COUNT,
};

struct region {
    uint64_t start, end;
    enum region_kind kind;
    const char *path; /* of a mapped file, or NULL */
};

/* The process's accessible memory. A dump does not tell which of it was resident. */
struct memory_map {
    VECTOR(struct region) regions; /* sorted */
    uint64_t bytes[REGION_KIND_COUNT];
    uint64_t other_written; /* the pages of REGION_OTHER that are not all zeros */
    struct malloc_usage malloc;
};

struct memory_map map_memory(struct target *target);
void memory_map_free(struct memory_map *map);
const char *region_kind_name(enum region_kind kind);
