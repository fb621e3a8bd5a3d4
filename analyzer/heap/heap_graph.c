#include "heap/heap_graph.h"

/* An object with so many references has their ranks fetched all at once. */
enum {
    FEW_REFERENCES = 4,
    MANY_REFERENCES = 1024,
};

void graph_links_free(struct graph_links *links)
{
    vector_free(&links->all);
    map_free(&links->replaced_slots);
    map_free(&links->keeper_of_type);
}

static bool node_at_end(const struct heap_graph *graph, uint64_t end, uint32_t *node)
{
    *node = (uint32_t)(end / 2);
    return end % 2 ? end / 2 < graph->links.label_count : heap_graph_node(graph, end, node);
}

static int compare_links(const void *left, const void *right)
{
    const struct node_link *one = left, *other = right;
    return one->from != other->from ? compare_u64(one->from, other->from) : compare_u64(one->order, other->order);
}

bool heap_graph_init(struct heap_graph *graph, struct heap_scan *scan, struct object_set objects,
                     struct graph_links links)
{
    *graph = (struct heap_graph){.scan = scan, .objects = object_ranks_create(objects), .links = links};
    if (graph->objects.count + links.label_count >= NO_PLACE)
        return false;
    vector_each (link, &links.all) {
        uint32_t from, to;
        if (!node_at_end(graph, link->from, &from) || !node_at_end(graph, link->to, &to))
            continue;
        vector_push(&graph->node_links, (struct node_link){from, link->tier << 32 | graph->node_links.count, to});
        for (uint64_t tier = link->tier; !from && tier < ROOT_TIERS; tier++)
            graph->tier_ends[tier]++;
    }
    vector_free(&graph->links.all);
    vector_sort(&graph->node_links, compare_links);
    return true;
}

void heap_graph_free(struct heap_graph *graph)
{
    object_ranks_free(&graph->objects);
    graph_links_free(&graph->links);
    vector_free(&graph->node_links);
}

uint64_t heap_graph_address(const struct heap_graph *graph, uint32_t node)
{
    return node < graph->links.label_count ? 0 : object_with_rank(&graph->objects, node - graph->links.label_count);
}

static inline void start_walk(const struct heap_graph *graph, struct edge_walk *walk, uint32_t node,
                              const struct typed_object *object)
{
    const struct node_link *links = graph->node_links.items;
    size_t link = walk->link_end, count = graph->node_links.count;
    if (link < count && links[link].from < node)
        link = vector_lower_bound(&graph->node_links, from, node);
    *walk = (struct edge_walk){.object = object && object->type->run_count ? object : NULL, .link = link};
    while (link < count && links[link].from == node)
        link++;
    walk->link_end = link;
    walk->has_replaced_slots =
        walk->object && object->type->component_size && map_has(&graph->links.replaced_slots, object->address);
    if (object && graph->links.keeper_of_type.count)
        walk->keeper = map_get_address(&graph->links.keeper_of_type, object->type->method_table);
}

static inline bool next_edge(const struct heap_graph *graph, struct edge_walk *walk)
{
    const struct dump *dump = graph->scan->heap->clr->process->dump;
    while (walk->object && reference_walk_next(dump, walk->object, &walk->references)) {
        walk->offset = walk->references.offset;
        if (heap_graph_node(graph, walk->references.value, &walk->to) &&
            !(walk->has_replaced_slots && map_has(&graph->links.replaced_slots, walk->object->address + walk->offset)))
            return true;
    }
    walk->object = NULL;
    walk->offset = 0;
    if (walk->link < walk->link_end) {
        walk->to = graph->node_links.items[walk->link++].to;
        return true;
    }
    uint64_t keeper = walk->keeper;
    walk->keeper = 0;
    return keeper && heap_graph_node(graph, keeper, &walk->to);
}

void edge_walk_start(const struct heap_graph *graph, struct edge_walk *walk, uint32_t node,
                     const struct typed_object *object)
{
    start_walk(graph, walk, node, object);
}

bool edge_walk_next(const struct heap_graph *graph, struct edge_walk *walk)
{
    return next_edge(graph, walk);
}

struct edge_reading {
    const struct heap_graph *graph;
    struct graph *result;
};

/* At least as many as the walk will give. Looking up each reference would be a miss of the cache. */
static inline uint32_t most_edges(const struct heap_graph *graph, struct edge_walk *walk)
{
    uint32_t count = (uint32_t)(walk->link_end - walk->link) + (walk->keeper != 0);
    while (walk->object && reference_walk_next(graph->scan->heap->clr->process->dump, walk->object, &walk->references))
        count++;
    return count;
}

/* The first pass only counts. In the second, room that is left over becomes loops, which change nothing. */
static inline void read_node(const struct edge_reading *reading, struct edge_walk *walk, uint32_t node,
                             const struct typed_object *object)
{
    uint32_t *first_edge = reading->result->first_edge, *edges = reading->result->edges;
    start_walk(reading->graph, walk, node, object);
    if (!edges) {
        first_edge[node + 1] = most_edges(reading->graph, walk);
        return;
    }
    uint32_t count = first_edge[node + 1] - first_edge[node];
    if (count >= FEW_REFERENCES && count <= MANY_REFERENCES)
        for (struct reference_walk ahead = {0};
             walk->object && reference_walk_next(reading->graph->scan->heap->clr->process->dump, walk->object, &ahead);)
            object_rank_prefetch(&reading->graph->objects, ahead.value);
    for (uint32_t edge = first_edge[node]; edge < first_edge[node + 1]; edge++)
        edges[edge] = next_edge(reading->graph, walk) ? walk->to : node;
}

static void read_piece(void *context, struct heap_cursor *cursor)
{
    const struct edge_reading *reading = context;
    struct edge_walk walk = {0};
    uint32_t node;
    while (heap_cursor_next(cursor))
        vector_each (object, cursor)
            if (heap_graph_node(reading->graph, object->address, &node))
                read_node(reading, &walk, node, object);
}

static bool read_nodes(struct edge_reading *reading)
{
    struct edge_walk walk = {0};
    for (uint32_t label = 0; label < reading->graph->links.label_count; label++)
        read_node(reading, &walk, label, NULL);
    return heap_scan_run(reading->graph->scan, read_piece, reading);
}

bool heap_graph_read_edges(const struct heap_graph *graph, struct big_store *store, struct graph *edges)
{
    struct edge_reading reading = {graph, edges};
    *edges = (struct graph){.node_count = heap_graph_node_count(graph)};
    memcpy(edges->tier_ends, graph->tier_ends, sizeof edges->tier_ends);
    edges->first_edge = big_allocate(store, (size_t)edges->node_count + 1, sizeof *edges->first_edge);
    if (!read_nodes(&reading))
        return false;
    uint64_t total = 0;
    for (uint32_t node = 0; node < edges->node_count; node++)
        edges->first_edge[node + 1] = (uint32_t)(total += edges->first_edge[node + 1]);
    if (total >= UINT32_MAX)
        return false;
    edges->edges = big_allocate(store, total, sizeof *edges->edges);
    return read_nodes(&reading);
}
