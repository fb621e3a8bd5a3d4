#include "heap/object_graph.h"

#define LAST_EDGE UINT32_C(0x80000000)
#define REACHES UINT32_C(0x80000000)
#define NO_EDGES (LAST_EDGE - 1)

enum {
    STEPS_BETWEEN_REPORTS = 1 << 16,
};

/* A node is an object's rank in the set. */
struct retention {
    struct heap *heap;
    uint64_t target;
    struct object_set objects;
    uint32_t *ranks; /* how many nodes precede each word of the set */
    uint64_t node_count, edge_count;
    /* For each node: how many edges end at it; then where those start; at last REACHES and the next node. */
    _Atomic uint32_t *links;
    uint32_t *edges; /* the nodes that they come from */
};

/* The builtin is a call unless the build assumes a newer processor. */
static inline uint32_t count_bits(uint64_t word)
{
    word -= word >> 1 & UINT64_C(0x5555555555555555);
    word = (word & UINT64_C(0x3333333333333333)) + (word >> 2 & UINT64_C(0x3333333333333333));
    word = (word + (word >> 4)) & UINT64_C(0x0f0f0f0f0f0f0f0f);
    return (uint32_t)(word * UINT64_C(0x0101010101010101) >> 56);
}

static inline bool find_node(const struct retention *graph, uint64_t address, uint32_t *node)
{
    uint64_t bit = object_set_bit(&graph->objects, address);
    if (!object_set_has_bit(&graph->objects, bit))
        return false;
    *node = graph->ranks[bit / 64] + count_bits(graph->objects.words[bit / 64] & ((UINT64_C(1) << bit % 64) - 1));
    return true;
}

static uint64_t node_address(const struct retention *graph, uint32_t node)
{
    size_t low = 0, high = graph->objects.word_count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (graph->ranks[middle] <= node)
            low = middle;
        else
            high = middle;
    }
    uint64_t word = graph->objects.words[low];
    for (uint32_t rank = graph->ranks[low]; rank < node; rank++)
        word &= word - 1;
    return object_set_address(&graph->objects, 64 * (uint64_t)low + (unsigned)__builtin_ctzll(word));
}

/* The first pass counts; the second fills each node's list from its end. */
static inline void add_edge(const struct retention *graph, uint32_t from, uint64_t address)
{
    uint32_t to;
    if (!find_node(graph, address, &to))
        return;
    if (!graph->edges) {
        atomic_fetch_add_explicit(&graph->links[to], 1, memory_order_relaxed);
        return;
    }
    uint32_t place = atomic_fetch_sub_explicit(&graph->links[to], 1, memory_order_relaxed) - 1;
    if (place < graph->edge_count)
        graph->edges[place] |= from;
}

static void add_edges_of_piece(void *context, struct heap_cursor *cursor)
{
    const struct retention graph = *(const struct retention *)context;
    const struct dump *dump = graph.heap->clr->process->dump;
    while (heap_cursor_next(cursor)) {
        for (const struct typed_object *object = cursor->items, *end = object + cursor->count; object < end; object++) {
            uint32_t from;
            if (object->type->run_count && find_node(&graph, object->address, &from))
                for (struct reference_walk walk = {0}; reference_walk_next(dump, object, &walk);)
                    add_edge(&graph, from, walk.value);
        }
    }
}

static bool add_edges(struct retention *graph, struct heap_scan *scan, const handle_list *handles)
{
    uint32_t from;
    vector_each (handle, handles)
        if (handle->kind == HANDLE_DEPENDENT && find_node(graph, handle->object, &from))
            add_edge(graph, from, handle->data);
    return heap_scan_run(scan, add_edges_of_piece, graph);
}

static bool number_nodes(struct retention *graph)
{
    graph->ranks = allocate(graph->objects.word_count, sizeof *graph->ranks);
    for (size_t i = 0; i < graph->objects.word_count; i++) {
        graph->ranks[i] = (uint32_t)graph->node_count;
        graph->node_count += count_bits(graph->objects.words[i]);
    }
    if (graph->node_count >= NO_EDGES)
        return false;
    graph->links = allocate(graph->node_count, sizeof *graph->links);
    return true;
}

static inline uint32_t get_link(const struct retention *graph, uint64_t node)
{
    return atomic_load_explicit(&graph->links[node], memory_order_relaxed);
}

static inline void set_link(const struct retention *graph, uint64_t node, uint32_t link)
{
    atomic_store_explicit(&graph->links[node], link, memory_order_relaxed);
}

static bool place_lists(struct retention *graph)
{
    uint64_t total = 0;
    for (uint64_t node = 0; node < graph->node_count; node++)
        total += get_link(graph, node);
    if (total >= NO_EDGES)
        return false;
    graph->edge_count = total;
    graph->edges = allocate(total, sizeof *graph->edges);
    uint32_t end = 0;
    for (uint64_t node = 0; node < graph->node_count; node++) {
        uint32_t count = get_link(graph, node);
        end += count;
        set_link(graph, node, count ? end : NO_EDGES);
        if (count)
            graph->edges[end - 1] = LAST_EDGE;
    }
    return true;
}

struct visit {
    uint32_t node, first_edge;
};

typedef VECTOR(struct visit) visit_list;

static inline void reach(const struct retention *graph, uint32_t node, uint32_t next, visit_list *level)
{
    uint32_t link = get_link(graph, node);
    if (link & REACHES)
        return;
    set_link(graph, node, REACHES | next);
    if (link != NO_EDGES)
        vector_push(level, (struct visit){node, link});
}

static bool search_backwards(const struct retention *graph, struct heap_scan *scan)
{
    visit_list levels[2] = {0};
    uint32_t target;
    uint64_t visited = 0;
    if (find_node(graph, graph->target, &target))
        reach(graph, target, target, &levels[0]);
    for (unsigned side = 0; levels[side].count && !scan->stopped; levels[side].count = 0, side = !side) {
        vector_each (visit, &levels[side]) {
            const uint32_t *edge = &graph->edges[visit->first_edge];
            do
                reach(graph, *edge & ~LAST_EDGE, visit->node, &levels[!side]);
            while (!(*edge++ & LAST_EDGE));
            if (++visited % STEPS_BETWEEN_REPORTS == 0 && heap_scan_interrupted(scan, visited, graph->node_count))
                break;
        }
    }
    vector_free(&levels[0]);
    vector_free(&levels[1]);
    return !scan->stopped;
}

struct retention *retention_create(struct heap_scan *scan, const handle_list *handles, uint64_t target)
{
    struct retention *graph = allocate(1, sizeof *graph);
    *graph = (struct retention){scan->heap, target, .objects = object_set_create(scan, OBJECTS_WITH_REFERENCES)};
    object_set_add(&graph->objects, target);
    vector_each (handle, handles)
        if (handle->kind == HANDLE_DEPENDENT)
            object_set_add(&graph->objects, handle->object);
    bool done = number_nodes(graph) && add_edges(graph, scan, handles) && place_lists(graph) &&
                add_edges(graph, scan, handles) && search_backwards(graph, scan);
    free(graph->edges);
    graph->edges = NULL;
    if (done)
        return graph;
    retention_free(graph);
    return NULL;
}

void retention_free(struct retention *retention)
{
    object_set_free(&retention->objects);
    free(retention->ranks);
    free(retention->links);
    free(retention);
}

uint64_t retention_holder(const struct retention *retention, uint64_t address)
{
    uint32_t node;
    uint64_t object = object_set_has(&retention->objects, address)
                          ? address
                          : object_set_holder(retention->heap, &retention->objects, address);
    return find_node(retention, object, &node) && get_link(retention, node) & REACHES ? object : 0;
}

uint64_t retention_next(const struct retention *retention, uint64_t object)
{
    uint32_t node;
    if (object == retention->target || !find_node(retention, object, &node))
        return 0;
    return node_address(retention, get_link(retention, node) & ~REACHES);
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

struct object_set objects_reachable_from(struct heap_scan *scan, const handle_list *handles,
                                         const address_list *addresses)
{
    struct heap *heap = scan->heap;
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
