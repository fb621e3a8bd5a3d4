/* A deadlock is a cycle of threads, each waiting without a timeout for what the next one holds, or a lost owner. */
#include "checks/check.h"
#include "clr/types/names.h"
#include "target/waits/waits.h"

struct node {
    const struct wait *wait;
    size_t visited_from; /* the thread whose search reached it, counted from 1 */
    bool in_cycle;
};

static struct node *node_of(const struct check *check, struct node *nodes, const struct thread *thread)
{
    return &nodes[thread - check->target->threads.items];
}

static json_t *wait_evidence(struct check *check, const struct wait *wait)
{
    return json_pack("{s:s, s:o, s:o, s:o, s:o}", "kind", wait_kind_name(wait->kind), "waiter",
                     json_id(wait->waiter->os_id), "owner", json_id(wait->owner->os_id), "object",
                     json_address(wait->object), "type", json_text(wait_type_name(check->target, wait)));
}

static void add_wait_detail(struct check *check, struct finding *finding, const struct wait *wait)
{
    const char *waiter = describe_thread(check, wait->waiter), *owner = describe_thread(check, wait->owner);
    if (wait->kind == WAIT_JOIN)
        add_detail(check, finding, "%s waits for %s to end", waiter, owner);
    else
        add_detail(check, finding, "%s waits for %s, which %s %s", waiter,
                   describe_awaited(check->target, wait, &check->analysis->arena), owner,
                   wait->kind == WAIT_STATIC_CONSTRUCTOR ? "runs" : "holds");
}

/* A thread without managed code is told from others by what called the C library. */
static const char *waiting_function(struct check *check, struct thread *thread)
{
    const struct stack *stack = thread_stack(check->target, thread);
    const char *method = innermost_user_method(check, stack, 0);
    const struct image *c_library = process_image_at(check->target->process, thread->os->registers.pc);
    for (size_t i = 0; !method && i < stack->frames.count; i++)
        if (process_image_at(check->target->process, frame_instruction(&stack->frames.items[i])) != c_library)
            return frame_place(check->target, &stack->frames.items[i], false).name;
    return method;
}

/* The threads have no order, so the signature takes the first name in order. */
static void add_waiter(struct check *check, struct finding *finding, struct thread *waiter)
{
    const char *function = waiting_function(check, waiter);
    add_thread(finding, waiter);
    if (function && (!finding->subject || strcmp(function, finding->subject) < 0))
        finding->subject = function;
}

static void report_cycle(struct check *check, struct node *nodes, struct node *first)
{
    unsigned kinds = 0;
    for (struct node *node = first; !node->in_cycle; node = node_of(check, nodes, node->wait->owner)) {
        node->in_cycle = true;
        kinds |= 1U << node->wait->kind;
    }
    enum finding_kind kind = kinds & 1U << WAIT_STATIC_CONSTRUCTOR ? FINDING_CONSTRUCTOR_DEADLOCK
                             : kinds & 1U << WAIT_MUTEX            ? FINDING_NATIVE_DEADLOCK
                                                                   : FINDING_MONITOR_DEADLOCK;
    if (!should_report(check, kind, first->wait->object))
        return;
    struct finding *finding = add_finding(check, kind, "a thread waits for a lock that it holds");
    json_t *cycle = json_array();
    const struct wait *wait = first->wait;
    do {
        add_waiter(check, finding, wait->waiter);
        json_array_append_new(cycle, wait_evidence(check, wait));
        add_wait_detail(check, finding, wait);
        wait = node_of(check, nodes, wait->owner)->wait;
    } while (wait != first->wait);
    add_evidence(finding, "cycle", cycle);
    if (finding->threads.count > 1)
        finding->message = arena_format(&check->analysis->arena, "%s wait for each other%s",
                                        describe_threads(check, finding->threads.items, finding->threads.count),
                                        kinds & (1U << WAIT_JOIN | 1U << WAIT_STATIC_CONSTRUCTOR) ? "" : "'s locks");
}

static void find_cycles(struct check *check, struct node *nodes)
{
    for (size_t start = 0; start < check->target->threads.count; start++) {
        struct node *node = &nodes[start];
        for (; node->wait && !node->visited_from; node = node_of(check, nodes, node->wait->owner))
            node->visited_from = start + 1;
        if (node->wait && node->visited_from == start + 1)
            report_cycle(check, nodes, node);
    }
}

/* A finding for every thread that waits for the same as `first`; or NULL. */
static struct finding *report_waiters(struct check *check, enum finding_kind kind, const wait_list *waits,
                                      const struct wait *first)
{
    if (!should_report(check, kind, first->object))
        return NULL;
    struct finding *finding = add_finding(check, kind, "a wait");
    json_t *ids = json_array();
    vector_each (wait, waits) {
        if (wait->object == first->object && !wait->timed) {
            add_waiter(check, finding, wait->waiter);
            json_array_append_new(ids, json_id(wait->waiter->os_id));
        }
    }
    finding->message = arena_format(&check->analysis->arena, "%s %s for %s",
                                    describe_threads(check, finding->threads.items, finding->threads.count),
                                    finding->threads.count == 1 ? "waits" : "wait",
                                    describe_awaited(check->target, first, &check->analysis->arena));
    add_evidence(finding, "object", json_address(first->object));
    add_evidence(finding, "type", json_text(wait_type_name(check->target, first)));
    add_evidence(finding, "waiters", ids);
    return finding;
}

static void report_abandoned(struct check *check, const wait_list *waits, const struct wait *wait)
{
    struct finding *finding = report_waiters(check, FINDING_ABANDONED_LOCK, waits, wait);
    if (finding)
        finding->message = arena_format(&check->analysis->arena, "%s, whose owner has ended", finding->message);
}

/* The library's method in which a static constructor waits for other threads' work, or NULL. */
static const char *constructor_wait(struct check *check, const struct wait *wait)
{
    if (thread_blocking(check->target, wait->owner) != BLOCKING_FOREVER ||
        !(wait->owner->managed && wait->owner->managed->state & THREAD_INTERRUPTIBLE))
        return NULL;
    const struct frame *constructor = static_constructor_frame(check->target, wait->owner, wait->type);
    const char *outermost = NULL;
    for (const struct frame *frame = thread_stack(check->target, wait->owner)->frames.items; frame < constructor;
         frame++) {
        const char *name = frame->method ? clr_method_name(check->clr, frame->method) : NULL;
        if (name && starts_with(name, "System.Threading.") && strstr(name, "Wait"))
            outermost = name;
    }
    return outermost;
}

static void report_blocked_constructor(struct check *check, const wait_list *waits, const struct wait *wait)
{
    const char *method = map_has(&check->analysis->reported, wait->object) ? NULL : constructor_wait(check, wait);
    struct finding *finding = method ? report_waiters(check, FINDING_CONSTRUCTOR_BLOCKED, waits, wait) : NULL;
    if (!finding)
        return;
    add_thread(finding, wait->owner);
    add_evidence(finding, "owner", json_id(wait->owner->os_id));
    add_detail(check, finding, "%s runs it, and waits without a timeout in %s", describe_thread(check, wait->owner),
               method);
    add_detail(check, finding, "if that wait needs one of those threads, it never ends");
    finding->subject = wait_type_name(check->target, wait);
}

void check_deadlocks(struct check *check)
{
    wait_list waits = {0};
    bool whole = target_waits(check->target, &waits, &check->result->examined);
    if (!whole && check->result->examined)
        check_partial(check, "the dump lacks some sync blocks");
    else if (!whole && check->clr)
        check_skipped(check, "the dump does not hold the sync blocks");
    struct node *nodes = allocate(check->target->threads.count, sizeof *nodes);
    vector_each (wait, &waits)
        if (wait->owner && !wait->timed)
            node_of(check, nodes, wait->waiter)->wait = wait;
    find_cycles(check, nodes);
    vector_each (wait, &waits) {
        if (wait->abandoned && !wait->timed)
            report_abandoned(check, &waits, wait);
        else if (wait->kind == WAIT_STATIC_CONSTRUCTOR && !node_of(check, nodes, wait->owner)->in_cycle)
            report_blocked_constructor(check, &waits, wait);
    }
    free(nodes);
    vector_free(&waits);
}
