/* What the exports of the whole graph share. Their nodes are the places of the dominator tree, labels included. */
#pragma once

#include "report/memory/memory.h"

struct place_edges {
    struct typed_object object;
    struct edge_walk walk;
};

void place_edges_start(const struct ownership *ownership, uint32_t place, struct place_edges *edges);
/* Gives the place that the next edge leads to, or NO_PLACE after the last. */
uint32_t place_edges_next(const struct ownership *ownership, struct place_edges *edges);
uint32_t place_edge_count(const struct ownership *ownership, uint32_t place);
