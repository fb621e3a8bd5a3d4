/* gcheapstat and sizestats. */
#include "heap/generation_stats.h"
#include "sos/heap/heap.h"

static const struct sos_column COLUMNS[] = {{"Heap", NULL, -8},    {NULL, "heap", 0},     {"Gen0", "gen0", -10},
                                            {"Gen1", "gen1", -10}, {"Gen2", "gen2", -10}, {"LOH", "loh", -10},
                                            {"POH", "poh", -10},   {"FRZ", "frozen", 0}};

/* `member` is an offset in struct space_stats. The last row is the sum. */
static void print_heaps(struct sos *sos, const struct generation_stats *stats, const char *title, const char *key,
                        size_t member)
{
    unsigned count = heap_shape(sos->target->heap)->heap_count;
    sos_literal(sos, title);
    sos_table(sos, key, COLUMNS);
    for (unsigned heap = 0; heap <= count; heap++) {
        struct sos_value cells[COUNT_OF(COLUMNS)] = {
            as_string(heap < count ? arena_format(&sos->arena, "Heap%u", heap) : "Total"),
            heap < count ? as_number(heap) : as_unknown(NULL)};
        for (unsigned space = 0; space < SPACE_COUNT; space++)
            cells[2 + space] = as_number(*(const uint64_t *)((const char *)&stats->heaps[heap][space] + member));
        sos_cells(sos, COLUMNS, cells, COUNT_OF(COLUMNS));
    }
    sos_end(sos);
}

bool sos_gcheapstat(struct sos *sos)
{
    bool with_unrooted = false;
    const struct sos_option options[] = {{"inclUnrooted iu unreachable", .given = &with_unrooted}};
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 0) || !require_heap(sos))
        return false;
    struct heap_scan *scan = begin_scan(sos);
    struct object_set live = with_unrooted ? live_objects(sos, scan) : (struct object_set){0};
    struct generation_stats stats = generation_stats_gather(scan, with_unrooted ? &live : NULL);
    if (!sos_stopped(sos)) {
        print_heaps(sos, &stats, "", "allocated", offsetof(struct space_stats, allocated));
        print_heaps(sos, &stats, "\nFree space:\n", "free", offsetof(struct space_stats, free));
        if (with_unrooted)
            print_heaps(sos, &stats, "\nUnrooted objects:\n", "unrooted", offsetof(struct space_stats, unrooted));
        print_heaps(sos, &stats, "\nCommitted space:\n", "committed", offsetof(struct space_stats, committed));
    }
    generation_stats_free(&stats);
    object_set_free(&live);
    end_scan(sos, scan);
    return true;
}

/* As in SOS, the cumulative columns count the smaller objects only. */
static void print_sizes(struct sos *sos, const struct generation_stats *stats, unsigned space, bool is_free)
{
    static const char *const NAMES[SPACE_COUNT] = {"generation0", "generation1", "generation2",
                                                   "large",       "pinned",      "frozen"};
    static const struct sos_column SIZES[] = {{"Size", "size", 14},
                                              {"Count", "count", 14},
                                              {"Cumulative Size", "size_below", 15},
                                              {"Cumulative Count", "count_below", 16}};
    struct size_count below = {0};
    sos_line(sos, "Size Statistics for %s %sobjects", NAMES[space], is_free ? "free " : "");
    sos_end_line(sos);
    sos_table(sos, arena_format(&sos->arena, "%s%s", NAMES[space], is_free ? "_free" : ""), SIZES);
    vector_each (row, &stats->sizes[is_free][space]) {
        sos_row(sos, SIZES, as_count(row->size), as_count(row->count), as_count(below.size), as_count(below.count));
        below.size += row->size * row->count;
        below.count += row->count;
    }
    sos_end(sos);
    sos_end_line(sos);
}

bool sos_sizestats(struct sos *sos)
{
    if (!sos_parse(sos, NULL, 0, 0, 0) || !require_heap(sos))
        return false;
    struct heap_scan *scan = begin_scan(sos);
    struct generation_stats stats = generation_stats_gather(scan, NULL);
    for (unsigned is_free = 0; is_free < 2; is_free++)
        for (unsigned space = 0; space < SPACE_COUNT && !sos_stopped(sos); space++)
            print_sizes(sos, &stats, space, is_free);
    generation_stats_free(&stats);
    end_scan(sos, scan);
    return true;
}
