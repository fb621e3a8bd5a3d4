/* glibc's heaps, found by the shape of their chunks, so that it needs no symbols. */
#pragma once

#include "base/map.h"
#include "dump/dump.h"

struct chunk_size {
    uint64_t size, count; /* a chunk is 8 to 23 bytes larger than the request */
    uint64_t example;     /* the address that malloc returned */
};

/* A zeroed one is empty. */
struct malloc_usage {
    uint64_t arenas;
    uint64_t used, free; /* chunks in the threads' caches count as used */
    uint64_t chunk_count;
    VECTOR(struct chunk_size) sizes; /* of used chunks */
    struct map place_of_size;
};

/* Counts the heap or the single mapped chunk that starts at the page, and gives its size. 0 when there is none. */
uint64_t malloc_read_at(const struct dump *dump, const struct dump_segment *segment, uint64_t page,
                        struct malloc_usage *usage);
/* After the last read: sorts the sizes by their bytes, largest first. */
void malloc_usage_finish(struct malloc_usage *usage);
void malloc_usage_free(struct malloc_usage *usage);
