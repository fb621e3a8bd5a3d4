#include "heap/heap_stats.h"

struct counter {
    uint64_t count, size;
    const struct heap_type *wanted, *seen;
};

/* One worker's, by the index of the type. */
struct counters {
    struct counter *items;
    size_t count;
};

struct gathering {
    const struct object_filter *filter;
    struct counters *counters;
    uint64_t *piece_counts;
};

static void meet_type(struct heap *heap, const struct object_filter *filter, struct counters *counters,
                      const struct heap_type *type)
{
    if (type->index >= counters->count) {
        size_t count = 2 * (size_t)type->index + 64;
        counters->items = reallocate(counters->items, count, sizeof *counters->items);
        memset(counters->items + counters->count, 0, (count - counters->count) * sizeof *counters->items);
        counters->count = count;
    }
    pthread_mutex_lock(&heap->lock);
    bool wanted = !filter->wants_type || filter->wants_type(filter->context, type);
    pthread_mutex_unlock(&heap->lock);
    counters->items[type->index] = (struct counter){.wanted = wanted ? type : NULL, .seen = type};
}

static void count_piece(void *context, struct heap_cursor *cursor)
{
    struct gathering *gathering = context;
    const struct object_filter filter = *gathering->filter;
    const struct heap_segment *segment = cursor->scan->pieces.items[cursor->piece].segment;
    struct counters counters = gathering->counters[cursor->worker];
    uint64_t matches = 0, sign = cursor->undo ? UINT64_MAX : 1;
    while (heap_cursor_next(cursor)) {
        for (const struct typed_object *object = cursor->items, *end = object + cursor->count; object < end; object++) {
            uint32_t index = object->type->index;
            if (index >= counters.count || !counters.items[index].seen)
                meet_type(cursor->scan->heap, &filter, &counters, object->type);
            struct counter *counter = &counters.items[index];
            if (!counter->wanted || (filter.wants_object && !filter.wants_object(filter.context, segment, object)))
                continue;
            counter->count += sign;
            counter->size += sign * object->size;
            matches++;
        }
    }
    gathering->counters[cursor->worker] = counters;
    gathering->piece_counts[cursor->piece] = matches;
}

struct heap_stats heap_stats_gather(struct heap_scan *scan, const struct object_filter *filter)
{
    struct gathering gathering = {filter, allocate(scan->worker_count, sizeof(struct counters)),
                                  allocate(scan->pieces.count, sizeof(uint64_t))};
    heap_scan_run(scan, count_piece, &gathering);
    struct type_tally tally = {0};
    for (size_t worker = 0; worker < scan->worker_count; worker++) {
        vector_each (counter, &gathering.counters[worker])
            if (counter->wanted)
                type_tally_add(&tally,
                               (struct type_total){counter->wanted->method_table, counter->count, counter->size});
        free(gathering.counters[worker].items);
    }
    struct heap_stats stats = {.piece_counts = gathering.piece_counts};
    vector_each (total, &tally.types)
        if (total->count)
            vector_push(&stats.types, *total);
    type_tally_free(&tally);
    free(gathering.counters);
    return stats;
}

void heap_stats_free(struct heap_stats *stats)
{
    vector_free(&stats->types);
    free(stats->piece_counts);
}

void type_tally_add(struct type_tally *tally, struct type_total more)
{
    uint64_t place = map_get_address(&tally->place, more.method_table);
    if (place && tally->types.items) {
        tally->types.items[place - 1].count += more.count;
        tally->types.items[place - 1].size += more.size;
    } else {
        vector_push(&tally->types, more);
        map_put_address(&tally->place, more.method_table, tally->types.count);
    }
}

void type_tally_free(struct type_tally *tally)
{
    vector_free(&tally->types);
    map_free(&tally->place);
}
