#include "heap/dominators.h"

enum {
    STEPS_BETWEEN_REPORTS = 1 << 18,
    PHASES = 4,
    PREFETCH_AHEAD = 16,
};

/* A "number" is a node's position in the depth-first search. Each step frees the arrays that later ones do not need. */
struct work {
    struct graph *graph;
    struct big_store *store;
    struct heap_progress progress;
    uint32_t count;

    uint32_t *referrer, *number;      /* by node */
    uint32_t *parent;                 /* by number: in the depth-first tree, and at last in the dominator tree */
    uint32_t *label;                  /* by number: the least number known to reach it through greater numbers only */
    uint32_t *first_source, *sources; /* the edges that lead to a smaller number, inverted */
};

static uint32_t *new_array(const struct work *work, size_t count)
{
    return big_allocate(work->store, count, sizeof(uint32_t));
}

static inline bool is_stopped(const struct work *work, unsigned phase, uint32_t step)
{
    uint64_t total = work->graph->node_count;
    return step % STEPS_BETWEEN_REPORTS == 0 && work->progress.report &&
           work->progress.report(work->progress.context, phase * total + step, PHASES * total);
}

struct breadth_search {
    uint32_t *queue;
    uint32_t head, tail;
    uint64_t *earlier; /* a bit for each node that an earlier tier reached */
};

/* An ignored edge becomes a loop. */
static inline void follow_edges(const struct work *work, struct breadth_search *search, uint32_t from, uint32_t first,
                                uint32_t end)
{
    uint32_t *edges = work->graph->edges;
    for (uint32_t edge = first; edge < end; edge++) {
        uint32_t to = edges[edge];
        if (work->referrer[to] == NO_PLACE) {
            work->referrer[to] = from;
            search->queue[search->tail++] = to;
        } else if (search->earlier && search->earlier[to / 64] >> to % 64 & 1) {
            edges[edge] = from;
        }
    }
}

static bool search_breadth_first(struct work *work)
{
    const struct graph *graph = work->graph;
    struct breadth_search search = {.queue = new_array(work, graph->node_count)};
    uint64_t *earlier = big_allocate(work->store, graph->node_count / 64 + 1, sizeof *earlier);
    work->referrer = new_array(work, graph->node_count);
    memset(work->referrer + 1, 0xff, (graph->node_count - 1) * sizeof *work->referrer);
    for (unsigned tier = 0; tier < ROOT_TIERS; tier++) {
        uint32_t start = search.tail;
        follow_edges(work, &search, 0, tier ? graph->tier_ends[tier - 1] : 0, graph->tier_ends[tier]);
        for (; search.head < search.tail; search.head++) {
            uint32_t node = search.queue[search.head];
            if (search.tail - search.head > PREFETCH_AHEAD) {
                __builtin_prefetch(&graph->first_edge[search.queue[search.head + PREFETCH_AHEAD]]);
                __builtin_prefetch(&graph->edges[graph->first_edge[search.queue[search.head + PREFETCH_AHEAD / 2]]]);
            }
            follow_edges(work, &search, node, graph->first_edge[node], graph->first_edge[node + 1]);
            if (is_stopped(work, 0, search.head))
                return false;
        }
        for (uint32_t i = start; i < search.tail; i++)
            earlier[search.queue[i] / 64] |= UINT64_C(1) << search.queue[i] % 64;
        search.earlier = earlier;
    }
    work->count = search.tail + 1;
    big_free(work->store, search.queue);
    big_free(work->store, earlier);
    return true;
}

/* Each node keeps its parent and its next edge, so the search needs no stack. */
static bool search_depth_first(struct work *work)
{
    const struct graph *graph = work->graph;
    uint32_t *number = work->number = new_array(work, graph->node_count);
    uint32_t *parent_node = new_array(work, graph->node_count), *next_edge = new_array(work, graph->node_count);
    memset(number + 1, 0xff, (graph->node_count - 1) * sizeof *number);
    for (uint32_t node = 0, edge = 0, count = 1; node || edge < graph->first_edge[1];) {
        if (edge == graph->first_edge[node + 1]) {
            node = parent_node[node];
            edge = next_edge[node];
            continue;
        }
        uint32_t to = graph->edges[edge++];
        if (number[to] != NO_PLACE)
            continue;
        next_edge[node] = edge;
        parent_node[to] = node;
        number[to] = count++;
        node = to;
        edge = graph->first_edge[to];
        if (is_stopped(work, 1, count))
            return false;
    }
    work->parent = next_edge;
    for (uint32_t node = 0; node < graph->node_count; node++)
        if (number[node] != NO_PLACE)
            work->parent[number[node]] = number[parent_node[node]];
    work->label = memcpy(parent_node, work->parent, work->count * sizeof *work->label);
    return true;
}

/* An edge to a greater number can only lower that node's label, which is done here. The other edges are kept. */
static uint32_t keep_backward_edges(struct work *work)
{
    struct graph *graph = work->graph;
    uint32_t kept = 0;
    for (uint32_t node = 0; node < graph->node_count; node++) {
        uint32_t from = work->number[node], edge = graph->first_edge[node];
        graph->first_edge[node] = kept;
        for (; from != NO_PLACE && edge < graph->first_edge[node + 1]; edge++) {
            uint32_t to = work->number[graph->edges[edge]];
            if (to < from)
                graph->edges[kept++] = to;
            else if (from < work->label[to])
                work->label[to] = from;
        }
    }
    graph->first_edge[graph->node_count] = kept;
    big_shrink(work->store, graph->edges, kept * sizeof *graph->edges);
    return kept;
}

static void invert_edges(struct work *work)
{
    struct graph *graph = work->graph;
    uint32_t kept = keep_backward_edges(work);
    uint32_t *first = work->first_source = new_array(work, (size_t)work->count + 1);
    work->sources = new_array(work, kept);
    for (uint32_t edge = 0; edge < kept; edge++)
        first[graph->edges[edge]]++;
    for (uint32_t number = 0; number < work->count; number++)
        first[number + 1] += first[number];
    for (uint32_t node = 0; node < graph->node_count; node++)
        for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++)
            work->sources[--first[graph->edges[edge]]] = work->number[node];
    big_free(work->store, graph->edges);
    big_free(work->store, graph->first_edge);
}

/* The least label from `number` up to the first ancestor not above `limit`. It reverses the path, then shortens it. */
static inline uint32_t least_label(uint32_t *ancestor, uint32_t *label, uint32_t number, uint32_t limit)
{
    uint32_t below = 0;
    while (ancestor[number] > limit) {
        uint32_t above = ancestor[number];
        ancestor[number] = below;
        below = number;
        number = above;
    }
    uint32_t top = ancestor[number], least = label[number];
    while (below) {
        uint32_t next = ancestor[below];
        ancestor[below] = top;
        least = label[below] = label[below] < least ? label[below] : least;
        below = next;
    }
    return least;
}

/* Each semidominator replaces its node's entry of `first_source`. */
static bool find_semidominators(struct work *work)
{
    uint32_t *ancestor = memcpy(new_array(work, work->count), work->parent, work->count * sizeof *ancestor);
    for (uint32_t number = work->count - 1, end = work->first_source[work->count]; number; number--) {
        uint32_t least = work->label[number], first = work->first_source[number];
        for (uint32_t edge = end; edge-- > first;) {
            if (edge >= PREFETCH_AHEAD) {
                __builtin_prefetch(&ancestor[work->sources[edge - PREFETCH_AHEAD]]);
                __builtin_prefetch(&work->label[work->sources[edge - PREFETCH_AHEAD]]);
                __builtin_prefetch(&ancestor[ancestor[work->sources[edge - PREFETCH_AHEAD / 2]]]);
                __builtin_prefetch(&work->label[ancestor[work->sources[edge - PREFETCH_AHEAD / 2]]]);
            }
            uint32_t label = least_label(ancestor, work->label, work->sources[edge], number);
            least = label < least ? label : least;
        }
        end = first;
        work->first_source[number] = work->label[number] = least;
        if (is_stopped(work, 2, work->count - number))
            return false;
    }
    big_free(work->store, ancestor);
    big_free(work->store, work->sources);
    return true;
}

/*
 * A node's dominator is the first dominator of its parent that is not above its semidominator in number. Climbing one
 * step at a time is quadratic on a linked list whose items are also in an array, so each node has a longer jump too.
 */
static bool climb_to_dominators(struct work *work)
{
    uint32_t *dominator = work->parent, *semidominator = work->first_source, *depth = work->label;
    uint32_t *jump = new_array(work, work->count);
    for (uint32_t number = 1; number < work->count; number++) {
        uint32_t up = dominator[number];
        while (up > semidominator[number])
            up = jump[up] >= semidominator[number] ? jump[up] : dominator[up];
        dominator[number] = up;
        depth[number] = depth[up] + 1;
        jump[number] = depth[up] - depth[jump[up]] == depth[jump[up]] - depth[jump[jump[up]]] ? jump[jump[up]] : up;
        if (is_stopped(work, 3, number))
            return false;
    }
    big_free(work->store, jump);
    return true;
}

/* A dominator has a smaller number than the nodes below it, so one pass each way sizes and places the subtrees. */
static void lay_out_tree(struct work *work, struct dominator_tree *tree)
{
    uint32_t *dominator = work->parent, *size = work->label, *next_free = work->first_source;
    uint32_t *place = new_array(work, work->count);
    memset(size, 0, work->count * sizeof *size);
    for (uint32_t number = work->count - 1; number; number--)
        size[dominator[number]] += ++size[number];
    size[0]++;
    next_free[0] = 1;
    for (uint32_t number = 1; number < work->count; number++) {
        place[number] = next_free[dominator[number]];
        next_free[dominator[number]] += size[number];
        next_free[number] = place[number] + 1;
    }
    *tree = (struct dominator_tree){work->count, work->number, .node = next_free, .end = dominator, .referrer = size};
    for (uint32_t number = 0; number < work->count; number++)
        tree->end[place[number]] = place[number] + size[number];
    for (uint32_t node = 0; node < work->graph->node_count; node++) {
        if (tree->place[node] != NO_PLACE) {
            tree->place[node] = place[work->number[node]];
            tree->node[tree->place[node]] = node;
        }
    }
    for (uint32_t at = 0; at < tree->count; at++)
        tree->referrer[at] = tree->place[work->referrer[tree->node[at]]];
    big_free(work->store, place);
    big_free(work->store, work->referrer);
}

bool find_dominators(struct graph *graph, struct big_store *store, struct heap_progress progress,
                     struct dominator_tree *tree)
{
    struct work work = {.graph = graph, .store = store, .progress = progress};
    if (!search_breadth_first(&work) || !search_depth_first(&work))
        return false;
    invert_edges(&work);
    if (!find_semidominators(&work) || !climb_to_dominators(&work))
        return false;
    lay_out_tree(&work, tree);
    return true;
}
