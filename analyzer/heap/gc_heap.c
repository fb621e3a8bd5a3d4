#include "heap/gc_heap.h"

#include "base/budgets.h"
#include "clr/threads/thread_store.h"
#include "heap/heap_walk.h"

enum {
    HEAP_TYPE_SERVER = 2,
    SEGMENT_FROZEN = 1,
    SEGMENT_SWEPT = 16,
    BACKGROUND_MARKING = 0,
    BACKGROUND_SWEEPING = 1,
    MAX_GENERATIONS = GENERATION_PINNED + 1,
};

struct heap_reader {
    struct clr *clr;
    struct gc_heap *heap;
    uint64_t variables; /* the GcDacVars: a table of the addresses of the GC's variables */
    uint64_t generation_size, generation_count;
    VECTOR(struct heap_segment) segments;
    VECTOR(struct allocation_gap) gaps;
    struct map seen;
};

/* The workstation GC's globals, or the members of one of the server GC's heaps. */
struct one_heap {
    unsigned index;
    uint64_t generation_table, ephemeral_segment, allocated;
};

static uint32_t read_u32_variable(struct heap_reader *reader, enum layout_key variable)
{
    uint32_t value;
    process_read_u32(reader->clr->process, clr_read_or_zero(reader->clr, reader->variables, variable), &value);
    return value;
}

static void add_gap(struct heap_reader *reader, uint64_t pointer, uint64_t limit, bool in_use)
{
    if (pointer && pointer <= limit)
        vector_push(&reader->gaps, (struct allocation_gap){pointer, limit + MIN_OBJECT_SIZE, in_use});
}

static void read_generation(struct heap_reader *reader, const struct one_heap *heap, enum generation generation)
{
    struct clr *clr = reader->clr;
    uint64_t address =
        clr_read_or_zero(clr, heap->generation_table + generation * reader->generation_size, generation_start_segment);
    for (; address; address = clr_read_or_zero(clr, address, heap_segment_next)) {
        struct heap_segment segment = {
            .address = address,
            .committed = clr_read_or_zero(clr, address, heap_segment_committed),
            .reserved = clr_read_or_zero(clr, address, heap_segment_reserved),
            .generation = generation,
            .heap = heap->index,
            .frozen = clr_read_or_zero(clr, address, heap_segment_flags) & SEGMENT_FROZEN,
            .swept = clr_read_or_zero(clr, address, heap_segment_flags) & SEGMENT_SWEPT,
            .ephemeral = address == heap->ephemeral_segment,
        };
        segment.end = segment.ephemeral ? heap->allocated : clr_read_or_zero(clr, address, heap_segment_allocated);
        if (reader->seen.count >= MAX_GC_SEGMENTS || !map_add(&reader->seen, address) ||
            !clr_read(clr, address, heap_segment_mem, &segment.start) || !segment.start || segment.start % 8 ||
            segment.end < segment.start) {
            reader->heap->problem = "a list of the GC's segments is absent, damaged or being changed";
            return;
        }
        if (segment.end > segment.reserved && segment.committed >= segment.start &&
            segment.committed <= segment.reserved) {
            reader->heap->problem = "a segment of the GC claims more than its memory";
            segment.end = segment.committed;
        }
        reader->heap->heaps[heap->index].has_swept_segment |= segment.swept && generation == GENERATION_2;
        vector_push(&reader->segments, segment);
    }
}

static void read_heap(struct heap_reader *reader, const struct one_heap *heap)
{
    struct clr *clr = reader->clr;
    uint64_t context = heap->generation_table + clr_value_or_zero(clr, generation_allocation_context);
    add_gap(reader, clr_read_or_zero(clr, context, gc_alloc_context_alloc_ptr),
            clr_read_or_zero(clr, context, gc_alloc_context_alloc_limit), true);
    for (enum generation generation = reader->heap->regions ? GENERATION_0 : GENERATION_2;
         generation < reader->generation_count; generation++)
        read_generation(reader, heap, generation);
    for (enum generation generation = 0; !reader->heap->regions && generation < reader->generation_count; generation++)
        reader->heap->heaps[heap->index].generation_start[generation] = clr_read_or_zero(
            clr, heap->generation_table + generation * reader->generation_size, generation_allocation_start);
}

static void read_workstation_heap(struct heap_reader *reader)
{
    struct clr *clr = reader->clr;
    struct one_heap heap = {
        .generation_table = clr_read_or_zero(clr, reader->variables, GcDacVars_generation_table),
        .ephemeral_segment =
            clr_pointer_or_zero(clr, clr_read_or_zero(clr, reader->variables, GcDacVars_ephemeral_heap_segment)),
        .allocated = clr_pointer_or_zero(clr, clr_read_or_zero(clr, reader->variables, GcDacVars_alloc_allocated)),
    };
    reader->heap->heap_count = 1;
    reader->heap->heaps = arena_new(&clr->arena, struct single_heap);
    reader->heap->heaps->finalize_queue =
        clr_pointer_or_zero(clr, clr_read_or_zero(clr, reader->variables, GcDacVars_finalize_queue));
    read_heap(reader, &heap);
}

/* Newer GCs list the offsets in a server heap themselves. */
static uint64_t heap_member(struct heap_reader *reader, uint64_t heap, enum layout_key listed, enum layout_key fixed)
{
    struct clr *clr = reader->clr;
    uint64_t offsets = clr_read_or_zero(clr, reader->variables, GcDacVars_gc_heap_field_offsets);
    return heap + (clr_has(clr, fixed) ? clr_value_or_zero(clr, fixed) : clr_read_or_zero(clr, offsets, listed));
}

static void read_server_heaps(struct heap_reader *reader)
{
    struct clr *clr = reader->clr;
    uint64_t heaps = clr_pointer_or_zero(clr, clr_read_or_zero(clr, reader->variables, GcDacVars_g_heaps));
    uint32_t count = read_u32_variable(reader, GcDacVars_n_heaps);
    reader->heap->heap_count = heaps && count <= MAX_GC_HEAPS ? count : 0;
    reader->heap->heaps = arena_allocate(&clr->arena, reader->heap->heap_count, sizeof(struct single_heap));
    for (unsigned i = 0; i < reader->heap->heap_count; i++) {
        uint64_t address = clr_pointer_or_zero(clr, heaps + 8 * (uint64_t)i);
        struct one_heap heap = {
            .index = i,
            .generation_table =
                heap_member(reader, address, gc_heap_field_offsets_generation_table, gc_heap_generation_table),
            .ephemeral_segment =
                clr_pointer_or_zero(clr, heap_member(reader, address, gc_heap_field_offsets_ephemeral_heap_segment,
                                                     gc_heap_ephemeral_heap_segment)),
            .allocated = clr_pointer_or_zero(
                clr, heap_member(reader, address, gc_heap_field_offsets_alloc_allocated, gc_heap_alloc_allocated)),
        };
        reader->heap->heaps[i].address = address;
        reader->heap->heaps[i].finalize_queue = clr_pointer_or_zero(
            clr, heap_member(reader, address, gc_heap_field_offsets_finalize_queue, gc_heap_finalize_queue));
        read_heap(reader, &heap);
    }
}

static int compare_segments(const void *left, const void *right)
{
    return compare_u64(((const struct heap_segment *)left)->start, ((const struct heap_segment *)right)->start);
}

static int compare_gaps(const void *left, const void *right)
{
    return compare_u64(((const struct allocation_gap *)left)->start, ((const struct allocation_gap *)right)->start);
}

/* The cards follow the table's header. Without regions, each heap can have a table of its own. */
static void read_bookkeeping(struct heap_reader *reader)
{
    struct clr *clr = reader->clr;
    struct gc_heap *heap = reader->heap;
    uint64_t header = clr_pointer_or_zero(clr, clr_read_or_zero(clr, reader->variables, GcDacVars_bookkeeping_start));
    uint64_t lowest = clr_read_or_zero(clr, header, card_table_info_lowest_address);
    uint64_t highest = clr_read_or_zero(clr, header, card_table_info_highest_address);
    if (!heap->regions || !lowest)
        return;
    vector_each (segment, &reader->segments)
        if (!segment->frozen && (segment->start < lowest || segment->end > highest))
            return;
    heap->lowest = lowest;
    heap->highest = highest;
    heap->cards = header + clr_value_or_zero(clr, sizeof_card_table_info);
    heap->background_marks = clr_read_or_zero(clr, header, card_table_info_mark_array);
}

static void read_heaps(struct heap_reader *reader)
{
    struct clr *clr = reader->clr;
    struct gc_heap *heap = reader->heap;
    uint32_t type = 0;
    reader->generation_size = clr_read_or_zero(clr, reader->variables, GcDacVars_generation_size);
    reader->generation_count = clr_read_or_zero(clr, reader->variables, GcDacVars_total_generation_count);
    if (clr_has(clr, constant_generation_count))
        reader->generation_count = clr_value_or_zero(clr, constant_generation_count);
    if (!reader->generation_size || reader->generation_count > MAX_GENERATIONS ||
        (!clr->seam && !process_read_u32(clr->process, clr_value_or_zero(clr, global_g_heap_type), &type)))
        return;
    heap->generation_count = (unsigned)reader->generation_count;
    /* NativeAOT does not publish the type, but only the server GC has a list of heaps. */
    heap->server = type ? type == HEAP_TYPE_SERVER : clr_read_or_zero(clr, reader->variables, GcDacVars_g_heaps) != 0;
    heap->regions = clr_read_or_zero(clr, clr_read_or_zero(clr, reader->variables, GcDacVars_generation_field_offsets),
                                     generation_field_offsets_allocation_start) == UINT32_MAX;
    heap->moving_objects = read_u32_variable(reader, GcDacVars_gc_structures_invalid_cnt);
    heap->background_marking = read_u32_variable(reader, GcDacVars_current_c_gc_state) == BACKGROUND_MARKING;
    heap->background_sweeping = read_u32_variable(reader, GcDacVars_current_c_gc_state) == BACKGROUND_SWEEPING;
    if (heap->server)
        read_server_heaps(reader);
    else
        read_workstation_heap(reader);
    read_bookkeeping(reader);
    vector_each (thread, clr_thread_store(clr))
        if (!(thread->state & THREAD_DEAD))
            add_gap(reader, thread->allocation_pointer, thread->allocation_limit, thread->cooperative);
}

/* Shortens segments that overlap, so that no object is walked twice. */
static void separate_segments(struct heap_reader *reader)
{
    for (size_t i = 1; i < reader->segments.count; i++) {
        struct heap_segment *previous = &reader->segments.items[i - 1];
        if (previous->end > reader->segments.items[i].start) {
            previous->end = reader->segments.items[i].start;
            reader->heap->problem = "the GC's segments overlap";
        }
    }
}

const struct gc_heap *heap_shape(struct heap *heap)
{
    if (heap->shape)
        return heap->shape;
    struct clr *clr = heap->clr;
    struct gc_heap *shape = arena_new(&heap->arena, struct gc_heap);
    struct heap_reader reader = {
        .clr = clr, .heap = shape, .variables = clr_global_or_zero(clr, global_g_gcDacGlobals)};
    read_heaps(&reader);
    vector_sort(&reader.segments, compare_segments);
    vector_sort(&reader.gaps, compare_gaps);
    separate_segments(&reader);
    shape->segments.items =
        arena_copy(&heap->arena, reader.segments.items, reader.segments.count, sizeof(struct heap_segment));
    shape->segments.count = reader.segments.count;
    shape->gaps.items = arena_copy(&heap->arena, reader.gaps.items, reader.gaps.count, sizeof(struct allocation_gap));
    shape->gaps.count = reader.gaps.count;
    shape->saved = shape->segments.count && !clr_is_mini_dump(clr);
    if (!shape->saved)
        shape->problem = clr_has(clr, global_g_gcDacGlobals) || clr->found_globals.count
                             ? "the dump does not hold the GC heap"
                             : "the layout does not describe the GC";
    vector_free(&reader.segments);
    vector_free(&reader.gaps);
    map_free(&reader.seen);
    return heap->shape = shape;
}

const struct heap_segment *gc_heap_segment_at(const struct gc_heap *heap, uint64_t address)
{
    size_t after = vector_upper_bound(&heap->segments, start, address);
    return after && address < heap->segments.items[after - 1].end ? &heap->segments.items[after - 1] : NULL;
}

enum generation gc_heap_generation_at(const struct gc_heap *heap, const struct heap_segment *segment, uint64_t address)
{
    if (heap->regions || !segment->ephemeral)
        return segment->generation;
    const uint64_t *starts = heap->heaps[segment->heap].generation_start;
    return address >= starts[GENERATION_0]   ? GENERATION_0
           : address >= starts[GENERATION_1] ? GENERATION_1
                                             : GENERATION_2;
}
