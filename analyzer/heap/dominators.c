#include "heap/dominators.h"

enum {
    STEPS_BETWEEN_REPORTS = 1 << 18,
    PHASES = 4,
    PREFETCH_AHEAD = 16,
    PREFETCH_FAR_AHEAD = 2 * PREFETCH_AHEAD,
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

/* A bit for each node stays in the processor's cache where a word would not. */
static uint64_t *new_marks(const struct work *work)
{
    return big_allocate(work->store, work->graph->node_count / 64 + 1, sizeof(uint64_t));
}

static inline bool is_marked(const uint64_t *marks, uint32_t node)
{
    return marks[node / 64] >> node % 64 & 1;
}

static inline void mark(uint64_t *marks, uint32_t node)
{
    marks[node / 64] |= UINT64_C(1) << node % 64;
}

struct breadth_search {
    uint32_t *queue;
    uint32_t head, tail;
    uint64_t *reached, *earlier; /* the latter by an earlier tier */
};

/* An ignored edge becomes a loop. */
static inline void follow_edges(const struct work *work, struct breadth_search *search, uint32_t from, uint32_t first,
                                uint32_t end)
{
    uint32_t *edges = work->graph->edges;
    for (uint32_t edge = first; edge < end; edge++) {
        uint32_t to = edges[edge];
        if (!is_marked(search->reached, to)) {
            mark(search->reached, to);
            work->referrer[to] = from;
            search->queue[search->tail++] = to;
        } else if (is_marked(search->earlier, to)) {
            edges[edge] = from;
        }
    }
}

static bool search_breadth_first(struct work *work)
{
    const struct graph *graph = work->graph;
    struct breadth_search search = {new_array(work, graph->node_count), .reached = new_marks(work),
                                    .earlier = new_marks(work)};
    work->referrer = new_array(work, graph->node_count);
    mark(search.reached, 0);
    for (unsigned tier = 0; tier < ROOT_TIERS; tier++) {
        uint32_t start = search.tail;
        follow_edges(work, &search, 0, tier ? graph->tier_ends[tier - 1] : 0, graph->tier_ends[tier]);
        for (; search.head < search.tail; search.head++) {
            uint32_t node = search.queue[search.head];
            if (search.tail - search.head > PREFETCH_AHEAD) {
                __builtin_prefetch(&graph->first_edge[search.queue[search.head + PREFETCH_AHEAD]]);
                const uint32_t *first = &graph->first_edge[search.queue[search.head + PREFETCH_AHEAD / 2]];
                __builtin_prefetch(&graph->edges[first[0]]);
                __builtin_prefetch(&graph->edges[first[1]]);
            }
            follow_edges(work, &search, node, graph->first_edge[node], graph->first_edge[node + 1]);
            if (is_stopped(work, 0, search.head))
                return false;
        }
        for (uint32_t i = start; i < search.tail; i++)
            mark(search.earlier, search.queue[i]);
    }
    work->count = search.tail + 1;
    big_free(work->store, search.queue);
    big_free(work->store, search.reached);
    big_free(work->store, search.earlier);
    return true;
}

/* The first of a node's edges, from `edge` on, that leads to a new node; else `end`. */
static inline uint32_t next_new_edge(const struct graph *graph, const uint64_t *reached, uint32_t edge, uint32_t end)
{
    while (edge < end && is_marked(reached, graph->edges[edge]))
        edge++;
    return edge;
}

/* A node is on the stack only while it has an edge left to follow, so a linked list needs no room there. */
static bool search_depth_first(struct work *work)
{
    const struct graph *graph = work->graph;
    struct unfinished {
        uint32_t number, edge, end;
    } *stack = big_allocate(work->store, work->count, sizeof *stack), at = {0, 0, graph->first_edge[1]};
    uint64_t *reached = new_marks(work);
    work->number = new_array(work, graph->node_count);
    work->parent = new_array(work, work->count);
    memset(work->number + 1, 0xff, (graph->node_count - 1) * sizeof *work->number);
    mark(reached, 0);
    for (uint32_t depth = 0, count = 1; count < work->count;) {
        while ((at.edge = next_new_edge(graph, reached, at.edge, at.end)) == at.end) {
            at = stack[--depth];
            if (depth >= PREFETCH_AHEAD)
                __builtin_prefetch(&graph->edges[stack[depth - PREFETCH_AHEAD].edge]);
        }
        uint32_t node = graph->edges[at.edge];
        __builtin_prefetch(&graph->first_edge[node]);
        mark(reached, node);
        work->number[node] = count;
        work->parent[count] = at.number;
        if ((at.edge = next_new_edge(graph, reached, at.edge, at.end)) < at.end)
            stack[depth++] = at;
        at = (struct unfinished){count++, graph->first_edge[node], graph->first_edge[node + 1]};
        if (is_stopped(work, 1, count))
            return false;
    }
    big_free(work->store, stack);
    big_free(work->store, reached);
    work->label = memcpy(new_array(work, work->count), work->parent, work->count * sizeof *work->label);
    return true;
}

/* An edge to a greater number can only lower that node's label, which is done here. The other edges are kept. */
static uint32_t keep_backward_edges(struct work *work)
{
    struct graph *graph = work->graph;
    uint32_t kept = 0, total = graph->first_edge[graph->node_count];
    /* In a pass of its own, no lookup waits for another. */
    for (uint32_t edge = 0; edge < total; edge++)
        graph->edges[edge] = work->number[graph->edges[edge]];
    for (uint32_t node = 0; node < graph->node_count; node++) {
        uint32_t from = work->number[node], edge = graph->first_edge[node];
        graph->first_edge[node] = kept;
        for (; from != NO_PLACE && edge < graph->first_edge[node + 1]; edge++) {
            if (total - edge > PREFETCH_FAR_AHEAD && graph->edges[edge + PREFETCH_FAR_AHEAD] != NO_PLACE)
                __builtin_prefetch(&work->label[graph->edges[edge + PREFETCH_FAR_AHEAD]]);
            uint32_t to = graph->edges[edge];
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
    for (uint32_t node = 0; node < graph->node_count; node++) {
        for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
            if (kept - edge > PREFETCH_FAR_AHEAD) {
                __builtin_prefetch(&first[graph->edges[edge + PREFETCH_FAR_AHEAD]]);
                __builtin_prefetch(&work->sources[first[graph->edges[edge + PREFETCH_AHEAD]] - 1]);
            }
            work->sources[--first[graph->edges[edge]]] = work->number[node];
        }
    }
    big_free(work->store, graph->edges);
    big_free(work->store, graph->first_edge);
}

/* The two are read together, at random places. */
struct forest_node {
    uint32_t ancestor, label;
};

/* The least label from `number` up to the first ancestor not above `limit`. It reverses the path, then shortens it. */
static inline uint32_t least_label(struct forest_node *forest, uint32_t number, uint32_t limit)
{
    uint32_t below = 0;
    while (forest[number].ancestor > limit) {
        uint32_t above = forest[number].ancestor;
        forest[number].ancestor = below;
        below = number;
        number = above;
    }
    struct forest_node top = forest[number];
    while (below) {
        uint32_t next = forest[below].ancestor;
        top.label = forest[below].label < top.label ? forest[below].label : top.label;
        forest[below] = top;
        below = next;
    }
    return top.label;
}

/* The first three nodes of the paths that will be climbed from the sources before this one. */
__attribute__((always_inline)) static inline void prefetch_paths(const struct forest_node *forest,
                                                                 const uint32_t *source)
{
    __builtin_prefetch(&forest[source[-PREFETCH_FAR_AHEAD]]);
    __builtin_prefetch(&forest[forest[source[-PREFETCH_AHEAD]].ancestor]);
    __builtin_prefetch(&forest[forest[forest[source[-PREFETCH_AHEAD / 2]].ancestor].ancestor]);
}

/* Each semidominator replaces its node's entry of `first_source`. */
static bool find_semidominators(struct work *work)
{
    struct forest_node *forest = big_allocate(work->store, work->count, sizeof *forest);
    for (uint32_t number = 0; number < work->count; number++)
        forest[number] = (struct forest_node){work->parent[number], work->label[number]};
    for (uint32_t number = work->count - 1, end = work->first_source[work->count]; number; number--) {
        uint32_t least = forest[number].label, first = work->first_source[number];
        for (uint32_t edge = end; edge-- > first;) {
            if (edge >= PREFETCH_FAR_AHEAD)
                prefetch_paths(forest, &work->sources[edge]);
            uint32_t label = least_label(forest, work->sources[edge], number);
            least = label < least ? label : least;
        }
        end = first;
        work->first_source[number] = forest[number].label = least;
        if (is_stopped(work, 2, work->count - number))
            return false;
    }
    big_free(work->store, forest);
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
