#include "target/memory/regions.h"
#include "clr/types/types.h"
#include "target/stacks.h"

enum {
    PAGE = 4096,
    ABOVE_FRAMES = 16 << 10, /* a stack ends with its thread's variables, or with the program's arguments */
};

const char *region_kind_name(enum region_kind kind)
{
    static const char *const NAMES[] = {"gc-heap", "malloc", "stacks", "loader-heaps", "code", "images", "other"};
    return NAMES[kind];
}

/* From the innermost frame to the outermost. */
struct stack_part {
    uint64_t start, end;
};

struct mapping_work {
    struct target *target;
    struct memory_map map;
    /* By the index of a segment of the dump. */
    bool *has_types;
    struct stack_part *stacks;
    uint64_t counted_until; /* a heap of malloc can reach into the following segments */
};

static void add_region(struct memory_map *map, struct region region)
{
    struct region *last = map->regions.count ? vector_last(&map->regions) : NULL;
    map->bytes[region.kind] += region.end - region.start;
    if (last && last->end == region.start && last->kind == region.kind &&
        (last->path && region.path ? strcmp(last->path, region.path) == 0 : last->path == region.path))
        last->end = region.end;
    else
        vector_push(&map->regions, region);
}

/* The runtime maps its code and its loader heaps from a file in memory, so that they can be written elsewhere. */
static bool is_runtime_memory(const struct dump_mapping *mapping)
{
    return starts_with(mapping->path, "/memfd:doublemapper");
}

static size_t segment_index(const struct dump *dump, uint64_t address)
{
    const struct dump_segment *segment = dump_segment_at(dump, address);
    return segment ? (size_t)(segment - dump->segments.items) : dump->segments.count;
}

static void mark_segments(struct mapping_work *work)
{
    struct target *target = work->target;
    const struct dump *dump = target->dump;
    work->has_types = allocate(dump->segments.count + 1, sizeof *work->has_types);
    work->stacks = allocate(dump->segments.count + 1, sizeof *work->stacks);
    vector_each (thread, &target->threads) {
        if (!thread->os)
            continue;
        /* A thread in a signal handler runs on another stack, and its outermost frame is on its own. */
        vector_each (frame, &thread_stack(target, thread)->frames) {
            struct stack_part *part = &work->stacks[segment_index(dump, frame->sp)];
            part->start = part->start && part->start < frame->sp ? part->start : frame->sp;
            part->end = part->end > frame->sp ? part->end : frame->sp;
        }
    }
    if (!target->clr)
        return;
    vector_each (type, clr_types(target->clr)) {
        struct method_table table;
        work->has_types[segment_index(dump, type->method_table)] = true;
        if (method_table_read(target->clr, type->method_table, &table))
            work->has_types[segment_index(dump, table.ee_class)] = true;
    }
}

static bool belongs_to_gc(const struct mapping_work *work, const struct dump_segment *segment)
{
    if (!work->target->heap)
        return false;
    const struct gc_heap *shape = heap_shape(work->target->heap);
    if (segment->start >= shape->lowest && segment->end <= shape->highest)
        return true;
    size_t after = vector_lower_bound(&shape->segments, start, segment->end);
    return after && shape->segments.items[after - 1].committed > segment->start &&
           !shape->segments.items[after - 1].frozen;
}

static bool is_written(const struct dump *dump, uint64_t page)
{
    static const uint8_t ZEROS[PAGE];
    struct bytes bytes = dump_view(dump, page);
    return bytes.size && memcmp(bytes.data, ZEROS, bytes.size < PAGE ? bytes.size : PAGE) != 0;
}

/* The kernel joins neighbouring mappings, so any page can start one of malloc's, even right above a stack. */
static void add_anonymous(struct mapping_work *work, const struct dump_segment *segment, uint64_t page,
                          uint64_t outermost_frame)
{
    const struct dump *dump = work->target->dump;
    bool has_glibc = work->target->process->system == SYSTEM_LINUX && segment->writable;
    while (page < segment->end && page - segment->start < segment->bytes.size) {
        uint64_t size = has_glibc ? malloc_read_at(dump, segment, page, &work->map.malloc) : 0;
        uint64_t step = size ? size : segment->end - page < PAGE ? segment->end - page : PAGE;
        enum region_kind kind = size                                    ? REGION_MALLOC
                                : page < outermost_frame + ABOVE_FRAMES ? REGION_STACKS
                                                                        : REGION_OTHER;
        add_region(&work->map, (struct region){page, page + step, kind, NULL});
        work->map.other_written += kind == REGION_OTHER && is_written(dump, page) ? step : 0;
        page += step;
    }
    if (page < segment->end)
        add_region(&work->map, (struct region){page, segment->end, REGION_OTHER, NULL});
    work->counted_until = page;
}

static void add_segment(struct mapping_work *work, size_t index)
{
    const struct dump_segment *segment = &work->target->dump->segments.items[index];
    const struct dump_mapping *mapping = dump_mapping_at(work->target->dump, segment->start);
    struct region region = {segment->start > work->counted_until ? segment->start : work->counted_until, segment->end,
                            REGION_OTHER, NULL};
    if (!segment->readable || region.start >= region.end || (mapping && !is_runtime_memory(mapping)))
        return;
    if (belongs_to_gc(work, segment)) {
        region.kind = REGION_GC_HEAP;
    } else if (work->stacks[index].start) {
        uint64_t top = work->stacks[index].start / PAGE * PAGE;
        region.start = top > region.start ? top : region.start;
    } else if (process_image_at(work->target->process, segment->start)) {
        region.kind = REGION_IMAGES;
    } else if (segment->executable) {
        region.kind = REGION_CODE;
    } else if (mapping || work->has_types[index]) {
        region.kind = REGION_LOADER_HEAPS;
    }
    if (region.kind == REGION_OTHER)
        add_anonymous(work, segment, region.start, work->stacks[index].end);
    else
        add_region(&work->map, region);
}

static int compare_regions(const void *left, const void *right)
{
    return compare_u64(((const struct region *)left)->start, ((const struct region *)right)->start);
}

struct memory_map map_memory(struct target *target)
{
    struct mapping_work work = {.target = target};
    mark_segments(&work);
    for (size_t i = 0; i < target->dump->segments.count; i++)
        add_segment(&work, i);
    vector_each (mapping, &target->dump->mappings)
        if (!is_runtime_memory(mapping))
            add_region(&work.map, (struct region){mapping->start, mapping->end, REGION_IMAGES, mapping->path});
    vector_sort(&work.map.regions, compare_regions);
    malloc_usage_finish(&work.map.malloc);
    free(work.has_types);
    free(work.stacks);
    return work.map;
}

void memory_map_free(struct memory_map *map)
{
    vector_free(&map->regions);
    malloc_usage_free(&map->malloc);
}
