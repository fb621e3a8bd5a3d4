/* What follows from the graph: which nodes can never go on, which are moving, and where the cycles are. */
#include "base/budgets.h"
#include "target/waits/builder.h"

/*
 * Marks the nodes that `is_seed` accepts, and then each node whose needs are marked. A node that takes all of its needs
 * is marked by the first one if `one_is_enough`. The caller frees the marks.
 */
static bool *spread(const struct wait_graph *graph, bool (*is_seed)(const struct wait_node *), bool one_is_enough)
{
    bool *marks = allocate(graph->nodes.count, sizeof *marks);
    uint32_t *met = allocate(graph->nodes.count, sizeof *met);
    node_list fresh = {0};
    vector_each (node, &graph->nodes)
        if ((marks[(*node)->index] = is_seed(*node)))
            vector_push(&fresh, *node);
    while (fresh.count) {
        const struct wait_node *node = fresh.items[--fresh.count];
        each_waiter (edge, node) {
            struct wait_node *waiter = edge->from;
            if (!marks[waiter->index] &&
                (++met[waiter->index] == waiter->need_count || waiter->needs_any || one_is_enough)) {
                marks[waiter->index] = true;
                vector_push(&fresh, waiter);
            }
        }
    }
    vector_free(&fresh);
    free(met);
    return marks;
}

static bool may_end(const struct wait_node *node)
{
    return !node->needs || node->timed || node->unknown;
}

static bool may_end_or_is_guessed(const struct wait_node *node)
{
    return may_end(node) || node->guessed;
}

static bool serves(const struct wait_node *node)
{
    /* A thread that slept and woke several times while `collect` watched it is moving, whatever it waits for now. */
    bool woke = node->thread && node->thread->os && node->thread->os->activity.recent_sleeps > 2;
    return node->running || node->unknown || (node->thread && node->brief) || woke;
}

static bool moves(const struct wait_node *node)
{
    return serves(node) || node->brief || node->kind == WAIT_POOL;
}

static unsigned weight(const struct wait_node *node)
{
    return 8U * node->proved + 4U * node->deadlocked + 2U * !node->moving + (node->needs != NULL);
}

void wait_graph_solve(struct wait_graph *graph)
{
    bool *ends = spread(graph, may_end, false), *might_end = spread(graph, may_end_or_is_guessed, false);
    bool *served = spread(graph, serves, true), *moving = spread(graph, moves, true);
    vector_each (entry, &graph->nodes) {
        struct wait_node *node = *entry;
        node->deadlocked = !ends[node->index];
        node->proved = !might_end[node->index];
        node->served = served[node->index] && !node->deadlocked;
        node->moving = moving[node->index] && !node->deadlocked;
    }
    /* The list starts with the newest edge, so among equals the oldest wins. */
    vector_each (node, &graph->nodes)
        each_need (edge, *node)
            if (!(*node)->main_need || weight(edge->to) >= weight((*node)->main_need))
                (*node)->main_need = edge->to;
    free(ends);
    free(might_end);
    free(served);
    free(moving);
}

struct wait_node *node_need(const struct wait_node *node)
{
    return node->main_need;
}

bool node_is_async(const struct wait_node *node)
{
    return node->kind == WAIT_TASK && node->task && task_is_async_method(node->task);
}

static bool only_passes_on(const struct wait_node *node)
{
    return (node->kind == WAIT_TASK || node->kind == WAIT_TASKS || node->kind == WAIT_HANDLES) &&
           !node_is_async(node) && node->need_count == 1 && !node->main_need->thread;
}

struct wait_node *node_awaited(const struct wait_node *node)
{
    struct wait_node *need = node->main_need;
    for (unsigned depth = 0; need && only_passes_on(need) && depth < MAX_ASYNC_DEPTH; depth++)
        need = need->main_need;
    return need;
}

struct thread *node_owner(const struct wait_node *node)
{
    for (unsigned depth = 0; (node = node->main_need) && depth < MAX_ASYNC_DEPTH; depth++)
        if (node->thread)
            return node->thread;
    return NULL;
}

const struct wait_node *node_end(const struct wait_node *node)
{
    for (unsigned depth = 0; node->main_need && depth < MAX_ASYNC_DEPTH; depth++)
        node = node->main_need;
    return node;
}

cycle_list wait_graph_cycles(const struct wait_graph *graph)
{
    cycle_list cycles = {0};
    uint32_t *reached_from = allocate(graph->nodes.count, sizeof *reached_from); /* counted from 1 */
    vector_each (start, &graph->nodes) {
        struct wait_node *node = *start;
        uint32_t search = node->index + 1;
        for (; node->deadlocked && !reached_from[node->index]; node = node->main_need)
            reached_from[node->index] = search;
        if (reached_from[node->index] != search)
            continue;
        /* Start at the first thread that the search met, if the cycle has one. */
        struct wait_node *first = node;
        while (!first->thread && first->main_need != node)
            first = first->main_need;
        node_list cycle = {0};
        for (node = first; !cycle.count || node != first; node = node->main_need)
            vector_push(&cycle, node);
        vector_push(&cycles, cycle);
    }
    free(reached_from);
    return cycles;
}

void cycle_list_free(cycle_list *cycles)
{
    vector_each (cycle, cycles)
        vector_free(cycle);
    vector_free(cycles);
}
