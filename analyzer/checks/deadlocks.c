/* A deadlock is a cycle in the wait graph in which nothing has a timeout, or a lock whose owner has ended. */
#include "checks/check.h"
#include "clr/types/names.h"
#include "target/waits/blocking.h"
#include "target/waits/describe.h"

enum {
    MOST_STEPS_LISTED = 64,
};

static json_t *step_evidence(const struct wait_graph *graph, const struct wait_node *waiter,
                             const struct wait_node *awaited, const struct wait_node *owner)
{
    const struct async_frame *waiting = node_async_frame(graph, waiter), *owning = node_async_frame(graph, owner);
    return json_pack("{s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "kind", wait_kind_name(awaited->kind), "waiter",
                     json_id(waiter->thread ? waiter->thread->os_id : 0), "owner",
                     json_id(owner->thread ? owner->thread->os_id : 0), "object", json_address(awaited->address),
                     "type", json_text(node_type_name(graph, awaited)), "name", json_text(node_label(graph, awaited)),
                     "async_waiter", json_text(waiting ? waiting->name : NULL), "async_owner",
                     json_text(owning ? owning->name : NULL));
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

/* The members of a cycle have no order, so the signature takes the first name in alphabetical order. */
static void offer_subject(struct finding *finding, const char *function)
{
    if (function && (!finding->subject || strcmp(function, finding->subject) < 0))
        finding->subject = function;
}

static void add_waiter(struct check *check, struct finding *finding, struct thread *waiter)
{
    add_thread(finding, waiter);
    offer_subject(finding, waiting_function(check, waiter));
}

static enum finding_kind kind_of_cycle(const node_list *cycle)
{
    bool proved = true, has_constructor = false, has_native_lock = false, has_other = false;
    vector_each (node, cycle) {
        enum wait_kind kind = (*node)->kind;
        proved &= (*node)->proved;
        has_constructor |= kind == WAIT_STATIC_CONSTRUCTOR;
        if (kind == WAIT_MUTEX || kind == WAIT_NATIVE_RWLOCK || kind == WAIT_MODULE_INITIALIZER)
            has_native_lock = true;
        else
            has_other |= kind != WAIT_THREAD && kind != WAIT_MONITOR && kind != WAIT_LOCK && kind != WAIT_JOIN;
    }
    return !proved           ? FINDING_LIKELY_CYCLE
           : has_constructor ? FINDING_CONSTRUCTOR_DEADLOCK
           : has_other       ? FINDING_WAIT_CYCLE
           : has_native_lock ? FINDING_NATIVE_DEADLOCK
                             : FINDING_MONITOR_DEADLOCK;
}

/* Threads and the application's async methods are the steps of a cycle. All else lies between two of those. */
static node_list steps_of(const struct wait_graph *graph, const node_list *cycle)
{
    node_list steps = {0};
    for (enum code_origin least = ORIGIN_APPLICATION; !steps.count && least > ORIGIN_NONE; least--) {
        vector_each (node, cycle) {
            const struct async_frame *frame = node_async_frame(graph, *node);
            if ((*node)->thread || (frame && frame->origin >= least && !node_need(*node)->thread))
                vector_push(&steps, *node);
        }
    }
    return steps;
}

static void add_step(struct check *check, struct finding *finding, const struct wait_node *waiter,
                     const struct wait_node *next)
{
    const struct wait_graph *graph = target_waits(check->target);
    struct arena *arena = &check->analysis->arena;
    const struct wait_node *awaited = node_awaited(waiter);
    const char *what = node_is_async(awaited) && awaited == next ? describe_node(graph, awaited, arena)
                                                                 : describe_awaited(graph, awaited, arena);
    const char *place = describe_place(graph, waiter, arena);
    if (waiter->thread)
        add_detail(check, finding, "%s waits for %s%s%s", describe_node(graph, waiter, arena), what,
                   place ? "; in " : "", place ? place : "");
    else
        add_detail(check, finding, "%s awaits %s", place, what);
    json_array_append_new(json_object_get(finding->evidence, "cycle"), step_evidence(graph, waiter, awaited, next));
}

static const char *cycle_message(struct check *check, const struct finding *finding, const node_list *cycle)
{
    bool only_locks = true;
    vector_each (node, cycle)
        only_locks &= (*node)->thread || (wait_kind_is_lock((*node)->kind) && (*node)->kind != WAIT_STATIC_CONSTRUCTOR);
    struct arena *arena = &check->analysis->arena;
    const char *threads = describe_threads(check, finding->threads.items, finding->threads.count);
    if (finding->threads.count > 1)
        return arena_format(arena, "%s wait for each other%s", threads, only_locks ? "'s locks" : "");
    if (!finding->threads.count)
        return "async methods await each other";
    if (cycle->count == 2 && cycle->items[1]->kind == WAIT_JOIN)
        return arena_format(arena, "%s waits for its own end", threads);
    if (!only_locks)
        return arena_format(arena, "%s waits for work that needs that thread", threads);
    const struct stack *stack = thread_stack(check->target, finding->threads.items[0]);
    return stack->interruptions.count && vector_last(&stack->interruptions)->frame > stack->first
               ? "a signal handler waits for a lock that the code which it interrupted holds"
               : "a thread waits for a lock that it holds";
}

static void report_cycle(struct check *check, const struct wait_graph *graph, const node_list *cycle)
{
    enum finding_kind kind = kind_of_cycle(cycle);
    if (!should_report(check, kind, (uintptr_t)cycle->items[0]))
        return;
    struct finding *finding = add_finding(check, kind, "a cycle");
    add_evidence(finding, "cycle", json_array());
    node_list steps = steps_of(graph, cycle);
    for (size_t i = 0; i < steps.count; i++) {
        if (steps.items[i]->thread)
            add_waiter(check, finding, steps.items[i]->thread);
        else if (!cycle->items[0]->thread)
            offer_subject(finding, node_async_frame(graph, steps.items[i])->name);
        if (i < MOST_STEPS_LISTED || steps.items[i]->thread)
            add_step(check, finding, steps.items[i], steps.items[(i + 1) % steps.count]);
    }
    finding->message = cycle_message(check, finding, cycle);
    if (kind == FINDING_LIKELY_CYCLE)
        add_detail(check, finding,
                   "who holds or serves one of these is inferred, so something else could still end the wait");
    vector_free(&steps);
}

/* A finding for every thread that waits for the lock without a timeout; or NULL. */
static struct finding *report_waiters(struct check *check, enum finding_kind kind, const struct wait_node *lock)
{
    const struct wait_graph *graph = target_waits(check->target);
    node_list waiters = {0};
    each_waiter (edge, lock)
        if (edge->from->thread && !edge->from->timed)
            vector_push(&waiters, edge->from);
    struct finding *finding =
        waiters.count && should_report(check, kind, lock->address) ? add_finding(check, kind, "a wait") : NULL;
    if (finding) {
        json_t *ids = json_array();
        for (size_t i = waiters.count; i-- > 0;) {
            add_waiter(check, finding, waiters.items[i]->thread);
            json_array_append_new(ids, json_id(waiters.items[i]->thread->os_id));
        }
        finding->message = arena_format(&check->analysis->arena, "%s %s for %s%s",
                                        describe_threads(check, finding->threads.items, finding->threads.count),
                                        finding->threads.count == 1 ? "waits" : "wait",
                                        describe_node(graph, lock, &check->analysis->arena),
                                        lock->abandoned ? ", whose owner has ended" : "");
        add_evidence(finding, "object", json_address(lock->address));
        add_evidence(finding, "type", json_text(node_type_name(graph, lock)));
        add_evidence(finding, "name", json_text(lock->name));
        add_evidence(finding, "waiters", ids);
    }
    vector_free(&waiters);
    return finding;
}

/* The library's method in which a static constructor waits for other threads' work, or NULL. */
static const char *constructor_wait(struct check *check, const struct wait_node *constructor)
{
    struct thread *owner = node_owner(constructor);
    const struct wait_node *runner = node_need(constructor), *awaited = node_need(runner);
    /* A cycle of locks and joins is a deadlock, and needs no such warning. */
    bool in_lock_cycle = runner->deadlocked && (wait_kind_is_lock(awaited->kind) || awaited->kind == WAIT_JOIN);
    if (!awaited || runner->timed || in_lock_cycle || (runner->served && !awaited->unknown) ||
        thread_blocking(check->target, owner) != BLOCKING_FOREVER)
        return NULL;
    const struct frame *frame = thread_stack(check->target, owner)->frames.items;
    const char *outermost = NULL;
    for (const struct frame *end = static_constructor_frame(check->target, owner, constructor->type); frame < end;
         frame++) {
        const char *name = frame->method ? clr_method_name(check->clr, frame->method) : NULL;
        if (name && starts_with(name, "System.Threading.") && strstr(name, "Wait") && !strstr(name, "WaitSubsystem"))
            outermost = name;
    }
    return outermost;
}

static void report_blocked_constructor(struct check *check, const struct wait_node *constructor)
{
    const char *method = constructor_wait(check, constructor);
    struct finding *finding = method ? report_waiters(check, FINDING_CONSTRUCTOR_BLOCKED, constructor) : NULL;
    if (!finding)
        return;
    struct thread *owner = node_owner(constructor);
    add_thread(finding, owner);
    add_evidence(finding, "owner", json_id(owner->os_id));
    add_detail(check, finding, "%s runs it, and waits without a timeout in %s", describe_thread(check, owner), method);
    if (!constructor->deadlocked)
        add_detail(check, finding, "if that wait needs one of those threads, it never ends");
    finding->subject = node_type_name(target_waits(check->target), constructor);
}

void check_deadlocks(struct check *check)
{
    const struct wait_graph *graph = target_waits(check->target);
    check->result->examined = graph->monitor_count;
    if (!graph->has_all_monitors && graph->monitor_count)
        check_partial(check, "the dump lacks some sync blocks");
    else if (!graph->has_all_monitors && check->clr)
        check_skipped(check, "the dump does not hold the sync blocks");
    cycle_list cycles = wait_graph_cycles(graph);
    vector_each (cycle, &cycles)
        report_cycle(check, graph, cycle);
    cycle_list_free(&cycles);
    vector_each (node, &graph->nodes) {
        if ((*node)->abandoned)
            report_waiters(check, FINDING_ABANDONED_LOCK, *node);
        else if ((*node)->kind == WAIT_STATIC_CONSTRUCTOR && (*node)->needs)
            report_blocked_constructor(check, *node);
    }
}
