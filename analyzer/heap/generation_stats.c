#include "heap/generation_stats.h"

#include "heap/heap_stats.h"

enum {
    PAGE = 4096,
};

/* A segment's own record fills its first page. That of a region lies outside the heap. */
uint64_t segment_memory_start(const struct gc_heap *shape, const struct heap_segment *segment)
{
    return shape->regions || segment->frozen ? segment->start / PAGE * PAGE : segment->address;
}

uint64_t segment_committed_size(const struct gc_heap *shape, const struct heap_segment *segment)
{
    uint64_t start = segment_memory_start(shape, segment);
    return segment->committed > start ? segment->committed - start : 0;
}

static unsigned space_at(const struct gc_heap *shape, const struct heap_segment *segment, uint64_t address)
{
    return segment->frozen ? SPACE_FROZEN : gc_heap_generation_at(shape, segment, address);
}

/* Without regions, the young generations are the end of one segment. */
static void add_segment(const struct gc_heap *shape, const struct heap_segment *segment, struct space_stats *spaces)
{
    uint64_t end = segment->end;
    for (unsigned young = GENERATION_0; young < GENERATION_2 && segment->ephemeral && !shape->regions; young++) {
        uint64_t start = shape->heaps[segment->heap].generation_start[young];
        if (start >= segment->start && start <= end) {
            spaces[young].allocated += end - start;
            end = start;
        }
    }
    struct space_stats *space = &spaces[segment->frozen ? SPACE_FROZEN : segment->generation];
    space->allocated += end - segment->start;
    space->committed += segment_committed_size(shape, segment);
}

struct gathering {
    struct generation_stats stats;
    const struct object_set *live;
    struct map place_of_size[2][SPACE_COUNT];
};

static void add_object(struct gathering *gathering, struct space_stats *spaces, unsigned space,
                       const struct typed_object *object)
{
    size_counts *sizes = &gathering->stats.sizes[object->type->is_free][space];
    struct map *places = &gathering->place_of_size[object->type->is_free][space];
    if (object->type->is_free)
        spaces[space].free += object->size;
    else if (gathering->live && !object_set_has(gathering->live, object->address))
        spaces[space].unrooted += object->size;
    uint64_t size = (object->size + 7) / 8 * 8;
    if (!sizes->count || !map_has(places, size)) {
        map_put_address(places, size, sizes->count);
        vector_push(sizes, (struct size_count){size, 0});
    }
    sizes->items[map_get_address(places, size)].count++;
}

static int compare_sizes(const void *left, const void *right)
{
    return compare_u64(((const struct size_count *)left)->size, ((const struct size_count *)right)->size);
}

static void add_up(struct space_stats (*heaps)[SPACE_COUNT], unsigned count, unsigned space)
{
    struct space_stats *sum = &heaps[count][space];
    for (unsigned heap = 0; heap < count; heap++) {
        sum->allocated += heaps[heap][space].allocated;
        sum->committed += heaps[heap][space].committed;
        sum->free += heaps[heap][space].free;
        sum->unrooted += heaps[heap][space].unrooted;
    }
}

struct generation_stats generation_stats_gather(struct heap_scan *scan, const struct object_set *live)
{
    const struct gc_heap *shape = scan->shape;
    struct gathering gathering = {.stats.heaps = allocate(shape->heap_count + 1, sizeof *gathering.stats.heaps),
                                  .live = live};
    vector_each (segment, &shape->segments)
        add_segment(shape, segment, gathering.stats.heaps[segment->heap]);
    /* A first pass finds where the pieces start. */
    struct heap_stats first = heap_stats_gather(scan, &(struct object_filter){0});
    heap_stats_free(&first);
    for (size_t i = 0; i < scan->pieces.count && !heap_scan_interrupted(scan, i, scan->pieces.count); i++) {
        const struct heap_segment *segment = scan->pieces.items[i].segment;
        for (struct heap_cursor *cursor = heap_scan_revisit(scan, i); heap_cursor_next(cursor);)
            vector_each (object, cursor)
                add_object(&gathering, gathering.stats.heaps[segment->heap], space_at(shape, segment, object->address),
                           object);
    }
    for (unsigned space = 0; space < SPACE_COUNT; space++) {
        add_up(gathering.stats.heaps, shape->heap_count, space);
        for (unsigned is_free = 0; is_free < 2; is_free++) {
            vector_sort(&gathering.stats.sizes[is_free][space], compare_sizes);
            map_free(&gathering.place_of_size[is_free][space]);
        }
    }
    return gathering.stats;
}

void generation_stats_free(struct generation_stats *stats)
{
    free(stats->heaps);
    for (unsigned space = 0; space < SPACE_COUNT; space++)
        for (unsigned is_free = 0; is_free < 2; is_free++)
            vector_free(&stats->sizes[is_free][space]);
}
