#include "heap/retained.h"

/* What one worker has counted. */
struct census {
    struct type_usage *types;
    struct space_usage spaces[GENERATION_PINNED + 1];
};

struct measuring {
    struct retained_heap *heap;
    struct census *workers;
};

static void set_bytes(struct retained_entry *entry, uint64_t bytes)
{
    entry->bytes_low = (uint32_t)bytes;
    entry->bytes_high = (uint16_t)(bytes >> 32);
}

uint32_t place_of_object(const struct retained_heap *heap, uint64_t address)
{
    uint32_t node;
    return heap_graph_node(&heap->graph, address, &node) ? heap->tree.place[node] : NO_PLACE;
}

uint64_t object_at_place(const struct retained_heap *heap, uint32_t place)
{
    return heap_graph_address(&heap->graph, heap->tree.node[place]);
}

static void note_slots(const struct retained_heap *heap, const struct typed_object *object, uint32_t place)
{
    const struct dump *dump = heap->graph.scan->heap->clr->process->dump;
    for (struct reference_walk walk = {0}; reference_walk_next(dump, object, &walk);) {
        uint32_t to = place_of_object(heap, walk.value);
        if (to != NO_PLACE && heap->tree.referrer[to] == place && !heap->entries[to].slot)
            heap->entries[to].slot = (uint16_t)(walk.offset / 8 < MOST_SLOTS ? walk.offset / 8 : MOST_SLOTS);
    }
}

/* Each object's size goes into the entry after its own, ready to be summed. */
static void measure_piece(void *context, struct heap_cursor *cursor)
{
    const struct measuring *measuring = context;
    struct retained_heap *heap = measuring->heap;
    struct census *census = &measuring->workers[cursor->worker];
    const struct heap_segment *segment = cursor->scan->pieces.items[cursor->piece].segment;
    while (heap_cursor_next(cursor)) {
        vector_each (object, cursor) {
            const struct heap_type *type = object->type;
            struct space_usage *space =
                &census->spaces[gc_heap_generation_at(cursor->scan->shape, segment, object->address)];
            uint32_t place = type->is_free ? NO_PLACE : place_of_object(heap, object->address);
            *(type->is_free ? &space->free : place == NO_PLACE ? &space->dead : &space->live) += object->size;
            if (type->is_free || type->index >= heap->types.count)
                continue;
            struct type_usage *usage = &census->types[type->index];
            usage->type = type;
            usage->count++;
            usage->bytes += object->size;
            if (place == NO_PLACE)
                continue;
            space->live_count++;
            heap->kinds[place] = heap->graph.links.label_count + type->index;
            set_bytes(&heap->entries[place + 1], object->size);
            if (type->run_count && !type->component_size)
                note_slots(heap, object, place);
        }
    }
}

void add_space_usage(struct space_usage *sum, const struct space_usage *more)
{
    sum->live_count += more->live_count;
    sum->live += more->live;
    sum->dead += more->dead;
    sum->free += more->free;
}

static void add_census(struct retained_heap *heap, const struct census *census)
{
    for (size_t i = 0; i < heap->types.count; i++) {
        struct type_usage *usage = &heap->types.items[i];
        usage->type = census->types[i].type ? census->types[i].type : usage->type;
        usage->count += census->types[i].count;
        usage->bytes += census->types[i].bytes;
    }
    for (size_t i = 0; i < COUNT_OF(heap->spaces); i++) {
        add_space_usage(&heap->spaces[i], &census->spaces[i]);
        add_space_usage(&heap->total, &census->spaces[i]);
    }
}

static bool measure_objects(struct retained_heap *heap)
{
    struct heap_scan *scan = heap->graph.scan;
    struct measuring measuring = {heap, allocate(scan->worker_count, sizeof *measuring.workers)};
    heap->types.count = scan->heap->types.count;
    heap->types.items = allocate(heap->types.count, sizeof *heap->types.items);
    for (size_t i = 0; i < scan->worker_count; i++)
        measuring.workers[i].types = allocate(heap->types.count, sizeof *heap->types.items);
    bool done = heap_scan_run(scan, measure_piece, &measuring);
    for (size_t i = 0; i < scan->worker_count; i++) {
        add_census(heap, &measuring.workers[i]);
        free(measuring.workers[i].types);
    }
    free(measuring.workers);
    return done;
}

/* An object inside the subtree of another of its type is in that one's retained size already. */
static void total_types(struct retained_heap *heap)
{
    uint32_t *covered_until = allocate(heap->types.count, sizeof *covered_until);
    for (uint32_t place = 0, labels = heap->graph.links.label_count; place < heap->tree.count; place++) {
        if (heap->kinds[place] < labels)
            continue;
        uint32_t index = heap->kinds[place] - labels;
        struct type_usage *usage = &heap->types.items[index];
        usage->live_count++;
        usage->live_bytes += own_size(heap, place);
        if (place >= covered_until[index]) {
            covered_until[index] = heap->tree.end[place];
            usage->retained += retained_size(heap, place);
        }
    }
    free(covered_until);
}

bool retained_heap_compute(struct retained_heap *heap)
{
    struct graph edges;
    if (!heap_graph_read_edges(&heap->graph, &heap->store, &edges) ||
        !find_dominators(&edges, &heap->store, heap->graph.scan->progress, &heap->tree))
        return false;
    heap->kinds = big_allocate(&heap->store, heap->tree.count, sizeof *heap->kinds);
    heap->entries = big_allocate(&heap->store, (size_t)heap->tree.count + 1, sizeof *heap->entries);
    for (uint32_t label = 0; label < heap->graph.links.label_count; label++)
        if (heap->tree.place[label] != NO_PLACE)
            heap->kinds[heap->tree.place[label]] = label;
    if (!measure_objects(heap))
        return false;
    for (uint32_t place = 0; place < heap->tree.count; place++)
        set_bytes(&heap->entries[place + 1], bytes_before(heap, place) + bytes_before(heap, place + 1));
    total_types(heap);
    return true;
}

void retained_heap_free(struct retained_heap *heap)
{
    big_store_free(&heap->store);
    heap_graph_free(&heap->graph);
    vector_free(&heap->types);
}

void visit_objects_of_type(const struct retained_heap *heap, uint64_t method_table, placed_object_visitor *visit,
                           void *context)
{
    struct heap_scan *scan = heap->graph.scan;
    for (size_t i = 0; i < scan->pieces.count && !heap_scan_interrupted(scan, i, scan->pieces.count); i++)
        for (struct heap_cursor *cursor = heap_scan_revisit(scan, i); heap_cursor_next(cursor);)
            vector_each (object, cursor)
                if (object->type->method_table == method_table)
                    visit(context, object, place_of_object(heap, object->address));
}
