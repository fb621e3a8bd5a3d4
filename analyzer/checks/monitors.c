/* A deadlock is a cycle of threads, each waiting without a timeout for what the next one holds. */
#include "checks/check.h"
#include "checks/waits.h"
#include "clr/object.h"

struct node {
    const struct wait *wait;
    size_t visited_from; /* the thread whose search reached it, counted from 1 */
};

static json_t *wait_evidence(struct check *check, const struct wait *wait)
{
    return json_pack("{s:s, s:o, s:o, s:o, s:o}", "kind", wait_kind_name(wait->kind), "waiter",
                     json_id(wait->waiter->os_id), "owner", json_id(wait->owner->os_id), "object",
                     json_address(wait->object), "type", json_text(object_type_name(check->clr, wait->object)));
}

static void report_cycle(struct check *check, const struct node *nodes, const struct wait *first)
{
    struct finding *finding = add_finding(check, FINDING_MONITOR_DEADLOCK, "a cycle of locks");
    json_t *cycle = json_array();
    const struct wait *wait = first;
    bool joins = false;
    do {
        const char *type = object_type_name(check->clr, wait->object);
        const char *method = innermost_user_method(check, thread_stack(check->target, wait->waiter), 0);
        add_thread(finding, wait->waiter);
        json_array_append_new(cycle, wait_evidence(check, wait));
        joins |= wait->kind == WAIT_JOIN;
        if (wait->kind == WAIT_JOIN)
            add_detail(check, finding, "%s waits for %s to end", describe_thread(check, wait->waiter),
                       describe_thread(check, wait->owner));
        else
            add_detail(check, finding, "%s waits for %s 0x%" PRIx64 ", which %s holds",
                       describe_thread(check, wait->waiter), type ? type : "the object", wait->object,
                       describe_thread(check, wait->owner));
        /* The cycle has no first member, so the signature takes the first name in order. */
        if (method && (!finding->subject || strcmp(method, finding->subject) < 0))
            finding->subject = method;
        wait = nodes[wait->owner - check->target->threads.items].wait;
    } while (wait != first);
    add_evidence(finding, "cycle", cycle);
    finding->message =
        arena_format(&check->analysis->arena, "%s wait for each other%s",
                     describe_threads(check, finding->threads.items, finding->threads.count), joins ? "" : "'s locks");
}

void check_monitors(struct check *check)
{
    struct thread *threads = check->target->threads.items;
    wait_list waits = {0};
    if (!target_waits(check->target, &waits, &check->result->examined)) {
        if (check->result->examined)
            check_partial(check, "the dump lacks some sync blocks");
        else
            check_skipped(check, "the dump does not hold the sync blocks");
    }
    struct node *nodes = allocate(check->target->threads.count, sizeof *nodes);
    vector_each (wait, &waits)
        if (wait->owner && !wait->timed)
            nodes[wait->waiter - threads].wait = wait;
    for (size_t start = 0; start < check->target->threads.count; start++) {
        struct node *node = &nodes[start];
        for (; node->wait && !node->visited_from; node = &nodes[node->wait->owner - threads])
            node->visited_from = start + 1;
        if (node->wait && node->visited_from == start + 1 &&
            should_report(check, FINDING_MONITOR_DEADLOCK, node->wait->object))
            report_cycle(check, nodes, node->wait);
    }
    free(nodes);
    vector_free(&waits);
}
