/* Dominators of seeded random graphs, against the definition: remove a node, and see what is no longer reached. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include "heap/dominators.h"

/* Last, since it defines a macro named fail. */
#include <cmocka.h>

enum {
    MOST_NODES = 60,
    GRAPH_COUNT = 1500,
    UNREACHED = MOST_NODES,
};

struct sample {
    uint32_t count;
    bool edge[MOST_NODES][MOST_NODES];
    uint32_t tier_of_root_edge[MOST_NODES];
};

static uint32_t random_below(uint64_t *state, uint32_t limit)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(*state >> 33) % limit;
}

/* Half of the graphs are chains with a few more edges, which gives deep trees. */
static struct sample random_sample(uint64_t seed)
{
    struct sample sample = {.count = 1 + random_below(&seed, MOST_NODES)};
    bool chain = random_below(&seed, 2), tiered = random_below(&seed, 2);
    for (uint32_t node = 1; node < sample.count; node++) {
        sample.edge[node - 1][node] = chain && random_below(&seed, 20);
        sample.edge[0][node] |= !random_below(&seed, 15);
        sample.tier_of_root_edge[node] = tiered ? random_below(&seed, ROOT_TIERS) : 0;
    }
    for (uint32_t left = random_below(&seed, (chain ? 1 : 3) * sample.count); left && sample.count > 1; left--) {
        uint32_t from = random_below(&seed, sample.count);
        sample.edge[from][1 + random_below(&seed, sample.count - 1)] = true;
    }
    return sample;
}

static struct graph graph_of(const struct sample *sample, struct big_store *store)
{
    struct graph graph = {sample->count,
                          big_allocate(store, sample->count + 1, sizeof(uint32_t)),
                          big_allocate(store, (size_t)MOST_NODES * MOST_NODES, sizeof(uint32_t)),
                          {0}};
    uint32_t count = 0;
    for (uint32_t tier = 0; tier < ROOT_TIERS; graph.tier_ends[tier++] = count)
        for (uint32_t to = 1; to < sample->count; to++)
            if (sample->edge[0][to] && sample->tier_of_root_edge[to] == tier)
                graph.edges[count++] = to;
    for (uint32_t from = 1; from < sample->count; from++) {
        graph.first_edge[from] = count;
        for (uint32_t to = 1; to < sample->count; to++)
            if (sample->edge[from][to])
                graph.edges[count++] = to;
    }
    graph.first_edge[sample->count] = count;
    return graph;
}

/* Fills each node's distance from the root, by the root's edges up to `last_tier` and without the node `removed`. */
static void measure(const struct sample *sample, uint32_t last_tier, uint32_t removed, uint32_t *distance)
{
    uint32_t queue[MOST_NODES] = {0}, tail = 1;
    for (uint32_t node = 0; node < sample->count; node++)
        distance[node] = node ? UNREACHED : 0;
    for (uint32_t head = 0; head < tail; head++) {
        for (uint32_t from = queue[head], to = 1; to < sample->count; to++) {
            if (sample->edge[from][to] && distance[to] == UNREACHED && to != removed &&
                (from || sample->tier_of_root_edge[to] <= last_tier)) {
                distance[to] = distance[from] + 1;
                queue[tail++] = to;
            }
        }
    }
}

static void remove_ignored_edges(struct sample *sample)
{
    uint32_t distance[MOST_NODES];
    for (uint32_t tier = 0; tier < ROOT_TIERS; tier++) {
        measure(sample, tier, 0, distance);
        for (uint32_t to = 1; to < sample->count; to++)
            for (uint32_t from = 0; from < sample->count && distance[to] != UNREACHED; from++)
                if (from ? distance[from] == UNREACHED : sample->tier_of_root_edge[to] > tier)
                    sample->edge[from][to] = false;
    }
}

static void check_tree(const struct sample *sample, const struct dominator_tree *tree)
{
    uint32_t distance[MOST_NODES], without[MOST_NODES], reached = 1;
    measure(sample, ROOT_TIERS, 0, distance);
    for (uint32_t node = 1; node < sample->count; node++) {
        uint32_t place = tree->place[node];
        assert_int_equal(place == NO_PLACE, distance[node] == UNREACHED);
        if (place == NO_PLACE)
            continue;
        reached++;
        assert_int_equal(tree->node[place], node);
        uint32_t referrer = tree->node[tree->referrer[place]];
        assert_true(sample->edge[referrer][node]);
        assert_int_equal(distance[referrer] + 1, distance[node]);
        measure(sample, ROOT_TIERS, node, without);
        for (uint32_t other = 1; other < sample->count; other++)
            if (distance[other] != UNREACHED)
                assert_int_equal(place <= tree->place[other] && tree->place[other] < tree->end[place],
                                 without[other] == UNREACHED);
    }
    assert_int_equal(tree->count, reached);
    assert_int_equal(tree->end[0], reached);
}

static void random_graphs(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < GRAPH_COUNT; seed++) {
        struct sample sample = random_sample(seed);
        bool in_files = seed % 300 == 0;
        struct big_store store = {.budget = in_files ? 1 : UINT64_MAX};
        struct graph graph = graph_of(&sample, &store);
        struct dominator_tree tree;
        assert_true(find_dominators(&graph, &store, (struct heap_progress){0}, &tree));
        assert_int_equal(store.moved_to_files > 0, in_files);
        remove_ignored_edges(&sample);
        check_tree(&sample, &tree);
        big_store_free(&store);
    }
}

/* Each item's dominator is the root, far above its node of the list. Climbing step by step would take minutes. */
static void long_list_whose_items_are_also_in_an_array(void **state)
{
    (void)state;
    const uint32_t length = 500000, array = 2 * length + 1;
    struct big_store store = {.budget = UINT64_MAX};
    struct graph graph = {array + 1,
                          big_allocate(&store, array + 2, sizeof(uint32_t)),
                          big_allocate(&store, 3 * (size_t)length + 2, sizeof(uint32_t)),
                          {2, 2, 2}};
    uint32_t count = 0;
    graph.edges[count++] = 1;
    graph.edges[count++] = array;
    for (uint32_t node = 1; node <= array; node++) {
        graph.first_edge[node] = count;
        if (node < length)
            graph.edges[count++] = node + 1;
        if (node <= length)
            graph.edges[count++] = length + node;
    }
    for (uint32_t item = length + 1; item < array; item++)
        graph.edges[count++] = item;
    graph.first_edge[array + 1] = count;
    struct dominator_tree tree;
    assert_true(find_dominators(&graph, &store, (struct heap_progress){0}, &tree));
    assert_int_equal(tree.end[tree.place[1]] - tree.place[1], length);
    assert_int_equal(tree.end[tree.place[array]] - tree.place[array], 1);
    big_store_free(&store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_graphs),
        cmocka_unit_test(long_list_whose_items_are_also_in_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
