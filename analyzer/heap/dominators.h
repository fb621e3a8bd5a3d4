/*
 * The dominator tree of a graph whose root is node 0. A node dominates another when every path from the root to the
 * other passes through it. The method is Semi-NCA with jump pointers, in O(m log n) steps on any graph.
 */
#pragma once

#include "base/big_array.h"
#include "heap/heap_scan.h"

#define NO_PLACE UINT32_MAX

enum {
    ROOT_TIERS = 3,
};

struct graph {
    uint32_t node_count;
    uint32_t *first_edge; /* one for each node, and one for the end */
    uint32_t *edges;      /* the nodes that they lead to */
    /*
     * The root's edges form tiers, which end at these indices. An edge from a node that only a later tier reaches, to
     * one that an earlier tier reaches, is ignored. So a passing reference from a stack takes nothing from a static.
     */
    uint32_t tier_ends[ROOT_TIERS];
};

/* A place is a position in the tree's preorder, so a node dominates the places from its own up to its `end`. */
struct dominator_tree {
    uint32_t count;  /* of the nodes that the root reaches */
    uint32_t *place; /* by node; NO_PLACE for one that is not reached */
    uint32_t *node;  /* by place, as are the next two */
    uint32_t *end;
    uint32_t *referrer; /* the place before it on a shortest path from the root */
};

/* All arrays are the store's, and those of the graph are used up. False when the progress function stopped it. */
bool find_dominators(struct graph *graph, struct big_store *store, struct heap_progress progress,
                     struct dominator_tree *tree);
