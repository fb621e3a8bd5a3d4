/*
 * The heap as a graph. Its first nodes are labels, which stand for what is no object: label 0 is the root, and others
 * are static fields, kinds of handles or methods' locals. The objects follow in the order of their addresses.
 */
#pragma once

#include "heap/dominators.h"
#include "heap/object_ranks.h"

/* An edge that no field of an object holds. Each end is an object's address, or what label_end() gives. */
struct graph_link {
    uint64_t from, to;
    uint64_t tier; /* of a link from the root; see struct graph */
};

static inline uint64_t label_end(uint32_t label)
{
    return 2 * (uint64_t)label + 1;
}

/* What the layers above know about who holds objects. */
struct graph_links {
    uint32_t label_count;
    VECTOR(struct graph_link) all;
    struct map replaced_slots; /* the references that links replace, and the arrays that have them */
    struct map keeper_of_type; /* by MethodTable: an object that each of its instances keeps alive */
};

void graph_links_free(struct graph_links *links);

struct node_link {
    uint64_t from; /* a node */
    uint64_t order;
    uint32_t to;
};

struct heap_graph {
    struct heap_scan *scan;
    struct object_ranks objects;
    struct graph_links links;
    VECTOR(struct node_link) node_links; /* sorted */
    uint32_t tier_ends[ROOT_TIERS];
};

/* Takes over the set, which has all objects, and the links. False when there are too many nodes for 32 bits. */
bool heap_graph_init(struct heap_graph *graph, struct heap_scan *scan, struct object_set objects,
                     struct graph_links links);
void heap_graph_free(struct heap_graph *graph);

static inline uint32_t heap_graph_node_count(const struct heap_graph *graph)
{
    return graph->links.label_count + (uint32_t)graph->objects.count;
}

/* False when no object starts at the address. */
static inline bool heap_graph_node(const struct heap_graph *graph, uint64_t address, uint32_t *node)
{
    if (!object_rank(&graph->objects, address, node))
        return false;
    *node += graph->links.label_count;
    return true;
}

/* 0 for a label. */
uint64_t heap_graph_address(const struct heap_graph *graph, uint32_t node);

/* Visits the edges of nodes. Start it zeroed, and give it nodes in rising order. Threads may each have one. */
struct edge_walk {
    uint32_t to;
    uint64_t offset; /* of the reference in its object; 0 for a link */

    const struct typed_object *object;
    struct reference_walk references;
    size_t link, link_end;
    uint64_t keeper;
    bool has_replaced_slots;
};

/* `object` is NULL for a label. */
void edge_walk_start(const struct heap_graph *graph, struct edge_walk *walk, uint32_t node,
                     const struct typed_object *object);
bool edge_walk_next(const struct heap_graph *graph, struct edge_walk *walk);

/* Reads all edges, in two passes. False when the scan was stopped, or there are too many edges for 32 bits. */
bool heap_graph_read_edges(const struct heap_graph *graph, struct big_store *store, struct graph *edges);
