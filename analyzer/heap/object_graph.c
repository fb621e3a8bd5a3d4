#include "heap/object_graph.h"

#include "base/big_array.h"
#include "heap/object_ranks.h"

#define REACHES UINT32_C(0x80000000)

enum {
    STEPS_BETWEEN_REPORTS = 1 << 16,
    PREFETCH_AHEAD = 8,
    EDGE_BATCH = 64,
};

/* A node is an object's rank in the set. */
struct retention {
    struct heap *heap;
    uint64_t target;
    struct object_ranks objects;
    struct big_store store;
    /* For each node: one node that refers to it, counted from 1; at last REACHES and the next node on the path. */
    _Atomic uint32_t *links;
    /* Its further referrers. Most objects have none, so one pass over the heap is enough. */
    uint32_t *first_source, *sources;
};

struct edge {
    uint32_t from, to;
};

typedef VECTOR(struct edge) edge_list;

struct inverting {
    struct retention *graph;
    const struct map *keepers;
    edge_list *further; /* one for each worker */
};

static inline uint32_t get_link(const struct retention *graph, uint32_t node)
{
    return atomic_load_explicit(&graph->links[node], memory_order_relaxed);
}

/* References wait here in batches, so that the misses of the cache in looking them up overlap. */
struct edge_batch {
    struct edge edges[EDGE_BATCH];
    uint64_t addresses[EDGE_BATCH];
    size_t count;
    edge_list further;
};

static void flush_edges(const struct retention *graph, struct edge_batch *batch)
{
    size_t found = 0;
    for (size_t i = 0; i < batch->count; i++) {
        struct edge edge = batch->edges[i];
        if (object_rank(&graph->objects, batch->addresses[i], &edge.to)) {
            __builtin_prefetch((const void *)&graph->links[edge.to]);
            batch->edges[found++] = edge;
        }
    }
    for (const struct edge *edge = batch->edges; edge < batch->edges + found; edge++) {
        uint32_t none = 0;
        if (get_link(graph, edge->to) ||
            !atomic_compare_exchange_strong_explicit(&graph->links[edge->to], &none, edge->from + 1,
                                                     memory_order_relaxed, memory_order_relaxed))
            vector_push(&batch->further, *edge);
    }
    batch->count = 0;
}

static inline void add_edge(const struct retention *graph, uint32_t from, uint64_t address, struct edge_batch *batch)
{
    object_rank_prefetch(&graph->objects, address);
    batch->edges[batch->count].from = from;
    batch->addresses[batch->count] = address;
    if (++batch->count == EDGE_BATCH)
        flush_edges(graph, batch);
}

static void add_edges_of_piece(void *context, struct heap_cursor *cursor)
{
    const struct inverting *inverting = context;
    const struct retention graph = *inverting->graph;
    const struct dump *dump = graph.heap->clr->process->dump;
    struct edge_batch batch = {.further = inverting->further[cursor->worker]};
    bool has_keepers = inverting->keepers->count;
    while (heap_cursor_next(cursor)) {
        for (const struct typed_object *object = cursor->items, *end = object + cursor->count; object < end; object++) {
            uint32_t from;
            if ((!object->type->run_count && !has_keepers) || !object_rank(&graph.objects, object->address, &from))
                continue;
            for (struct reference_walk walk = {0}; reference_walk_next(dump, object, &walk);)
                add_edge(&graph, from, walk.value, &batch);
            if (has_keepers)
                add_edge(&graph, from, map_get_address(inverting->keepers, object->type->method_table), &batch);
        }
    }
    flush_edges(&graph, &batch);
    inverting->further[cursor->worker] = batch.further;
}

static bool sort_further_edges(struct retention *graph, const edge_list *lists, size_t list_count)
{
    uint64_t total = 0;
    for (size_t i = 0; i < list_count; i++)
        total += lists[i].count;
    if (total > UINT32_MAX)
        return false;
    uint32_t *first = graph->first_source = big_allocate(&graph->store, graph->objects.count + 1, sizeof *first);
    graph->sources = big_allocate(&graph->store, total, sizeof *graph->sources);
    for (size_t i = 0; i < list_count; i++)
        vector_each (edge, &lists[i])
            first[edge->to]++;
    for (uint64_t node = 0; node < graph->objects.count; node++)
        first[node + 1] += first[node];
    for (const edge_list *list = lists; list < lists + list_count; list++) {
        for (size_t i = 0; i < list->count; i++) {
            if (list->count - i > 4 * PREFETCH_AHEAD) {
                __builtin_prefetch(&first[list->items[i + 4 * PREFETCH_AHEAD].to]);
                __builtin_prefetch(&graph->sources[first[list->items[i + 2 * PREFETCH_AHEAD].to] - 1]);
            }
            graph->sources[--first[list->items[i].to]] = list->items[i].from;
        }
    }
    return true;
}

static bool invert_edges(struct retention *graph, struct heap_scan *scan, const struct hidden_references *hidden)
{
    struct inverting inverting = {graph, &hidden->keeper_of_type,
                                  allocate(scan->worker_count, sizeof *inverting.further)};
    graph->links = big_allocate(&graph->store, graph->objects.count, sizeof *graph->links);
    struct edge_batch batch = {0};
    uint32_t from;
    vector_each (handle, &hidden->handles)
        if (handle->kind == HANDLE_DEPENDENT && object_rank(&graph->objects, handle->object, &from))
            add_edge(graph, from, handle->data, &batch);
    flush_edges(graph, &batch);
    inverting.further[0] = batch.further;
    bool done = heap_scan_run(scan, add_edges_of_piece, &inverting) &&
                sort_further_edges(graph, inverting.further, scan->worker_count);
    for (size_t i = 0; i < scan->worker_count; i++)
        vector_free(&inverting.further[i]);
    free(inverting.further);
    return done;
}

/* A visit keeps the node's link, which the search overwrites. */
struct visit {
    uint32_t node, link;
};

struct backward_search {
    struct visit *queue;
    uint32_t count;
};

static inline void reach(const struct retention *graph, uint32_t node, uint32_t next, struct backward_search *search)
{
    uint32_t link = get_link(graph, node);
    if (link & REACHES)
        return;
    atomic_store_explicit(&graph->links[node], REACHES | next, memory_order_relaxed);
    search->queue[search->count++] = (struct visit){node, link};
}

static bool search_backwards(struct retention *graph, struct heap_scan *scan)
{
    struct backward_search search = {big_allocate(&graph->store, graph->objects.count, sizeof *search.queue), 0};
    const uint32_t *first = graph->first_source;
    uint32_t target;
    if (object_rank(&graph->objects, graph->target, &target))
        reach(graph, target, target, &search);
    for (uint32_t done = 0; done < search.count; done++) {
        struct visit visit = search.queue[done];
        if (search.count - done > 2 * PREFETCH_AHEAD) {
            __builtin_prefetch(&first[search.queue[done + 2 * PREFETCH_AHEAD].node]);
            __builtin_prefetch(&graph->sources[first[search.queue[done + PREFETCH_AHEAD].node]]);
        }
        if (visit.link)
            reach(graph, visit.link - 1, visit.node, &search);
        for (uint32_t edge = first[visit.node]; edge < first[visit.node + 1]; edge++)
            reach(graph, graph->sources[edge], visit.node, &search);
        if (done % STEPS_BETWEEN_REPORTS == 0 && heap_scan_interrupted(scan, done, graph->objects.count))
            break;
    }
    big_free(&graph->store, search.queue);
    big_free(&graph->store, graph->first_source);
    big_free(&graph->store, graph->sources);
    return !scan->stopped;
}

void hidden_references_free(struct hidden_references *hidden)
{
    vector_free(&hidden->handles);
    map_free(&hidden->keeper_of_type);
}

struct retention *retention_create(struct heap_scan *scan, const struct hidden_references *hidden, uint64_t target)
{
    struct object_set objects =
        object_set_create(scan, hidden->keeper_of_type.count ? ALL_OBJECTS : OBJECTS_WITH_REFERENCES);
    object_set_add(&objects, target);
    vector_each (handle, &hidden->handles)
        if (handle->kind == HANDLE_DEPENDENT)
            object_set_add(&objects, handle->object);
    struct retention *graph = allocate(1, sizeof *graph);
    *graph = (struct retention){scan->heap, target, object_ranks_create(objects), .store.budget = big_default_budget()};
    if (graph->objects.count < REACHES && invert_edges(graph, scan, hidden) && search_backwards(graph, scan))
        return graph;
    retention_free(graph);
    return NULL;
}

void retention_free(struct retention *retention)
{
    if (!retention)
        return;
    object_ranks_free(&retention->objects);
    big_store_free(&retention->store);
    free(retention);
}

uint64_t retention_holder(const struct retention *retention, uint64_t address)
{
    uint32_t node;
    const struct object_set *objects = &retention->objects.set;
    uint64_t object = object_set_has(objects, address) ? address : object_set_holder(retention->heap, objects, address);
    return object_rank(&retention->objects, object, &node) && get_link(retention, node) & REACHES ? object : 0;
}

uint64_t retention_next(const struct retention *retention, uint64_t object)
{
    uint32_t node;
    if (object == retention->target || !object_rank(&retention->objects, object, &node))
        return 0;
    return object_with_rank(&retention->objects, get_link(retention, node) & ~REACHES);
}

struct marking {
    struct object_set objects, marked;
    address_list pending;
    struct map first_dependent; /* by object: a handle's place, from 1 */
    size_t *next_dependent;
};

static void mark(struct marking *marking, uint64_t object)
{
    if (object_set_has(&marking->objects, object) && object_set_add(&marking->marked, object))
        vector_push(&marking->pending, object);
}

struct object_set objects_reachable_from(struct heap_scan *scan, const struct hidden_references *hidden,
                                         const address_list *addresses)
{
    struct heap *heap = scan->heap;
    const handle_list *handles = &hidden->handles;
    struct marking marking = {object_set_create(scan, ALL_OBJECTS), object_set_create(scan, NO_OBJECTS),
                              .next_dependent = allocate(handles->count, sizeof(size_t))};
    for (size_t i = 0; i < handles->count; i++) {
        if (handles->items[i].kind == HANDLE_DEPENDENT) {
            marking.next_dependent[i] = map_get_address(&marking.first_dependent, handles->items[i].object);
            map_put_address(&marking.first_dependent, handles->items[i].object, i + 1);
        }
    }
    vector_each (address, addresses)
        mark(&marking, object_set_holder(heap, &marking.objects, *address));
    for (uint64_t steps = 1; marking.pending.count; steps++) {
        struct typed_object object;
        if (steps % STEPS_BETWEEN_REPORTS == 0 && heap_scan_interrupted(scan, steps, steps + marking.pending.count))
            break;
        if (!typed_object_read(heap, marking.pending.items[--marking.pending.count], &object))
            continue;
        for (struct reference_walk walk = {0}; reference_walk_next(heap->clr->process->dump, &object, &walk);)
            mark(&marking, walk.value);
        if (hidden->keeper_of_type.count)
            mark(&marking, map_get_address(&hidden->keeper_of_type, object.type->method_table));
        for (size_t place = map_get_address(&marking.first_dependent, object.address); place;
             place = marking.next_dependent[place - 1])
            mark(&marking, handles->items[place - 1].data);
    }
    object_set_free(&marking.objects);
    vector_free(&marking.pending);
    map_free(&marking.first_dependent);
    free(marking.next_dependent);
    return marking.marked;
}
