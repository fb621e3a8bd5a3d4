#include "target/memory/malloc.h"

enum {
    PAGE = 4096,
    CHUNK_ALIGNMENT = 16,
    CHUNK_HEADER = 16, /* the size of the chunk before, if that is free; then its own size and flags */
    PREVIOUS_IN_USE = 1,
    IS_MAPPED = 2,
    CHUNK_FLAGS = 7,
    HEAP_ALIGNMENT = 64 << 20, /* of the heaps of every arena but the main one */
    LEAST_HEAP_HEADER = 32,
    MOST_HEAP_HEADER = 2560, /* an arena's first heap also holds the arena, whose size differs between releases */
    MOST_SEGMENTS_IN_A_HEAP = 1024,
    CHUNKS_AS_PROOF = 64,
};

static uint64_t size_word(const struct dump *dump, uint64_t chunk)
{
    return dump_u64_or_zero(dump, chunk + 8);
}

/* 0 unless a chunk that fits before `end` starts there. */
static uint64_t chunk_size(const struct dump *dump, uint64_t chunk, uint64_t end)
{
    uint64_t word = size_word(dump, chunk), size = word & ~(uint64_t)CHUNK_FLAGS;
    return word & IS_MAPPED || size % CHUNK_ALIGNMENT || size > end - chunk ? 0 : size;
}

/* True when chunks follow each other up to the end, or for longer than chance explains. */
static bool starts_chain(const struct dump *dump, uint64_t chunk, uint64_t end, unsigned least)
{
    unsigned count = 0;
    if (!(size_word(dump, chunk) & PREVIOUS_IN_USE))
        return false;
    for (uint64_t size; count < CHUNKS_AS_PROOF && chunk < end && (size = chunk_size(dump, chunk, end)) != 0; count++)
        chunk += size;
    return count == CHUNKS_AS_PROOF || (count >= least && end - chunk <= CHUNK_HEADER);
}

static void count_used(struct malloc_usage *usage, uint64_t chunk, uint64_t size)
{
    uint64_t place = map_get_address(&usage->place_of_size, size);
    if (!place) {
        vector_push(&usage->sizes, (struct chunk_size){.size = size});
        map_put_address(&usage->place_of_size, size, place = usage->sizes.count);
    }
    struct chunk_size *sizes = &usage->sizes.items[place - 1];
    /* One from the middle is likelier to be typical than the first. */
    if (!(sizes->count & (sizes->count + 1)))
        sizes->example = chunk + CHUNK_HEADER;
    sizes->count++;
    usage->used += size;
    usage->chunk_count++;
}

/* Each chunk records whether the one before it is in use. The last one is the free rest of the heap. */
static uint64_t count_chain(const struct dump *dump, uint64_t chunk, uint64_t end, struct malloc_usage *usage)
{
    for (uint64_t size; chunk < end && (size = chunk_size(dump, chunk, end)) != 0; chunk += size) {
        if (chunk + size < end && size_word(dump, chunk + size) & PREVIOUS_IN_USE)
            count_used(usage, chunk, size);
        else
            usage->free += size;
    }
    return chunk;
}

/* The header has the arena, the heap before this one, the size in use and the size that is writable. */
static uint64_t read_arena_heap(const struct dump *dump, uint64_t heap, uint64_t limit, struct malloc_usage *usage)
{
    uint64_t arena = dump_u64_or_zero(dump, heap), size = dump_u64_or_zero(dump, heap + 16);
    uint64_t writable = dump_u64_or_zero(dump, heap + 24);
    if (!arena || arena % HEAP_ALIGNMENT > PAGE || dump_u64_or_zero(dump, heap + 8) % HEAP_ALIGNMENT || !size ||
        size % PAGE || size > writable || writable > HEAP_ALIGNMENT || size > limit - heap)
        return 0;
    for (uint64_t chunk = heap + LEAST_HEAP_HEADER; chunk < heap + MOST_HEAP_HEADER; chunk += CHUNK_ALIGNMENT) {
        if (starts_chain(dump, chunk, heap + size, 1)) {
            usage->arenas += arena - heap < PAGE;
            count_chain(dump, chunk, heap + size, usage);
            return writable < limit - heap ? writable : size;
        }
    }
    return 0;
}

/* The main heap can be saved as several segments. */
static uint64_t end_of_run(const struct dump *dump, const struct dump_segment *segment)
{
    for (unsigned left = MOST_SEGMENTS_IN_A_HEAP;
         left && segment < vector_last(&dump->segments) && segment[1].start == segment->end && segment[1].writable;
         left--)
        segment++;
    return segment->end;
}

uint64_t malloc_read_at(const struct dump *dump, const struct dump_segment *segment, uint64_t page,
                        struct malloc_usage *usage)
{
    uint64_t word = size_word(dump, page), size = word - IS_MAPPED;
    if (dump_u64_or_zero(dump, page))
        return page % HEAP_ALIGNMENT ? 0 : read_arena_heap(dump, page, end_of_run(dump, segment), usage);
    if (word % PAGE == IS_MAPPED && size && size <= end_of_run(dump, segment) - page) {
        count_used(usage, page, size);
        return size;
    }
    if (page != segment->start || !starts_chain(dump, page, end_of_run(dump, segment), CHUNKS_AS_PROOF))
        return 0;
    usage->arenas++;
    return (count_chain(dump, page, end_of_run(dump, segment), usage) - page + PAGE - 1) / PAGE * PAGE;
}

static int compare_bytes(const void *left, const void *right)
{
    const struct chunk_size *one = left, *other = right;
    return one->size * one->count != other->size * other->count
               ? compare_u64(other->size * other->count, one->size * one->count)
               : compare_u64(one->size, other->size);
}

void malloc_usage_finish(struct malloc_usage *usage)
{
    map_free(&usage->place_of_size);
    vector_sort(&usage->sizes, compare_bytes);
}

void malloc_usage_free(struct malloc_usage *usage)
{
    map_free(&usage->place_of_size);
    vector_free(&usage->sizes);
}
