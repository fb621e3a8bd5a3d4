/* eeheap -gc and gcwhere. */
#include "heap/generation_stats.h"
#include "sos/heap/heap.h"

static const struct sos_column COLUMNS[] = {{"segment", "address", 16},
                                            {"begin", "start", 16},
                                            {"allocated", "end", 16},
                                            {"committed", "committed", 16},
                                            {"allocated size", "size", -20},
                                            {"committed size", "committed_size", 0},
                                            {NULL, "heap", 0},
                                            {NULL, "generation", 0}};

struct totals {
    uint64_t allocated, committed;
};

static const char *generation_name(enum generation generation, bool frozen)
{
    static const char *const NAMES[] = {"0", "1", "2", "large", "pinned"};
    return frozen ? "frozen" : NAMES[generation];
}

struct sos_value as_heap_size(struct sos *sos, uint64_t size)
{
    return shown_as(as_number(size), size ? arena_format(&sos->arena, "0x%" PRIx64 " (%" PRIu64 ")", size, size) : "");
}

static void print_headings(struct sos *sos)
{
    sos_line(sos, "%16s %16s %16s %16s %-20s %s", COLUMNS[0].heading, COLUMNS[1].heading, COLUMNS[2].heading,
             COLUMNS[3].heading, COLUMNS[4].heading, COLUMNS[5].heading);
}

/* Prints `title` and the headings before the first segment. `title` may be NULL. */
static void print_segments(struct sos *sos, unsigned index, enum generation generation, bool frozen, const char *title,
                           struct totals *totals)
{
    const struct gc_heap *heap = heap_shape(sos->target->heap);
    vector_each (segment, &heap->segments) {
        if (segment->heap != index || segment->generation != generation || segment->frozen != frozen)
            continue;
        if (title) {
            sos_line(sos, "%s", title);
            print_headings(sos);
            title = NULL;
        }
        uint64_t size = segment->end - segment->start, committed = segment_committed_size(heap, segment);
        totals->allocated += size;
        totals->committed += committed;
        sos_row(sos, COLUMNS, as_hex(segment->address, 12), as_hex(segment->start, 12), as_hex(segment->end, 12),
                as_hex(segment->committed, 12), as_heap_size(sos, size), as_heap_size(sos, committed), as_number(index),
                as_string(generation_name(generation, frozen)));
    }
}

static void print_heap(struct sos *sos, unsigned index, struct totals *totals)
{
    const struct gc_heap *heap = heap_shape(sos->target->heap);
    if (heap->server)
        sos_line(sos, "Heap %u (%016" PRIx64 ")", index, heap->heaps[index].address);
    for (enum generation generation = 0; !heap->regions && generation <= GENERATION_2; generation++)
        sos_line(sos, "generation %u starts at %" PRIx64, generation, heap->heaps[index].generation_start[generation]);
    sos_line(sos, "Small object heap");
    print_headings(sos);
    for (enum generation generation = 0; generation <= GENERATION_2; generation++) {
        if (heap->regions)
            sos_line(sos, "generation %u:", generation);
        print_segments(sos, index, generation, false, NULL, totals);
    }
    print_segments(sos, index, GENERATION_2, true, "NonGC heap", totals);
    print_segments(sos, index, GENERATION_LARGE, false, "Large object heap", totals);
    print_segments(sos, index, GENERATION_PINNED, false, "Pinned object heap", totals);
    sos_line(sos, "------------------------------");
}

bool sos_eeheap(struct sos *sos)
{
    struct heap_part part = {0};
    bool loader = false, gc = false;
    const struct sos_option options[] = {
        {"gc", .given = &gc}, {"loader", .given = &loader}, {"heap", &part.has_heap, .number = &part.heap}};
    const struct gc_heap *heap = heap_shape(sos->target->heap);
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 0) || !read_heap_part(sos, &part))
        return false;
    if (loader && !print_loader_heaps(sos))
        return false;
    if (loader && !gc)
        return true;
    if (!heap->segments.count)
        return sos_fail(sos, "%s", heap->problem);
    if (heap->problem)
        sos_warn(sos, "Warning: %s.", heap->problem);
    struct totals totals = {0};
    sos_line(sos, "========================================");
    sos_field(sos, "Number of GC Heaps: ", "heap_count", as_number(heap->heap_count));
    sos_line(sos, "----------------------------------------");
    sos_put(sos, "server", as_boolean(heap->server));
    sos_put(sos, "regions", as_boolean(heap->regions));
    sos_begin_list(sos, "segments");
    for (unsigned index = 0; index < heap->heap_count; index++)
        if (!part.has_heap || index == part.heap)
            print_heap(sos, index, &totals);
    sos_end(sos);
    sos_show(sos, "GC Allocated Heap Size:    Size: ", "size", as_heap_size(sos, totals.allocated));
    sos_show(sos, " bytes.\nGC Committed Heap Size:    Size: ", "committed_size", as_heap_size(sos, totals.committed));
    sos_literal(sos, " bytes.\n");
    return true;
}

static struct sos_value as_range(struct sos *sos, uint64_t start, uint64_t end)
{
    return as_string(arena_format(&sos->arena, "%012" PRIx64 "-%012" PRIx64, start, end));
}

bool sos_gcwhere(struct sos *sos)
{
    static const struct sos_column PLACE[] = {{"Address", "address", -16},     {"Heap", "heap", -6},
                                              {"Segment", "segment", -16},     {"Generation", "generation", -10},
                                              {"Allocated", "allocated", -25}, {"Committed", "committed", -25},
                                              {"Reserved", "reserved", 0}};
    const struct gc_heap *heap = heap_shape(sos->target->heap);
    uint64_t address;
    if (!sos_parse_address(sos, NULL, 0, &address))
        return false;
    vector_each (segment, &heap->segments) {
        uint64_t start = segment_memory_start(heap, segment);
        if (address < start || (address >= segment->end && address >= segment->reserved))
            continue;
        sos_table(sos, "places", PLACE);
        sos_row(sos, PLACE, as_hex(address, 12), as_number(segment->heap), as_hex(segment->address, 12),
                as_string(generation_name(gc_heap_generation_at(heap, segment, address), segment->frozen)),
                as_range(sos, segment->start, segment->end), as_range(sos, start, segment->committed),
                as_range(sos, segment->committed, segment->reserved));
        return true;
    }
    return heap->segments.count ? sos_fail(sos, "%" PRIx64 " is not in the GC heap", address)
                                : sos_fail(sos, "%s", heap->problem);
}
