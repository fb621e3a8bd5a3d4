/*
 * Hangs that one dump can only suggest. A sound process waits too, so each warning needs a wait that does not move: one
 * that leads to no running thread, no short sleep and no queued work.
 */
#include "base/budgets.h"
#include "checks/check.h"
#include "clr/types/names.h"
#include "target/activity/activity.h"
#include "target/activity/finalizer_queue.h"
#include "target/activity/timeout.h"
#include "target/async/faults.h"
#include "target/callee.h"
#include "target/crash.h"
#include "target/thread_pool.h"
#include "target/waits/describe.h"

enum {
    LEAST_CONVOY = 4,
    LEAST_BACKLOG = 10,
    LEAST_UNFINALIZED = 50,
    WORKERS_PER_NEWCOMER = 32, /* a starved pool keeps adding workers, which run briefly before they block too */
    MOST_LISTED = 16,
};

struct hang_check {
    struct check *check;
    struct target *target;
    const struct wait_graph *graph;
    const struct activity *activity;
    struct arena *arena;
    size_t queued;
    bool is_quiet; /* no managed code runs, and no work is queued */
};

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static const char *counted(struct arena *arena, size_t count)
{
    struct text text = {0};
    text_append_count(&text, count);
    return text_finish(&text, arena);
}

static const char *doing(const struct hang_check *hang, const struct wait_node *node)
{
    return describe_doing(hang->graph, node, 1, hang->arena);
}

static const char *function_of(const struct hang_check *hang, const struct wait_node *node)
{
    const struct async_frame *frame = node_async_frame(hang->graph, node);
    return node->thread ? thread_function(hang->target, node->thread) : frame ? frame->name : NULL;
}

static json_t *awaited_json(const struct hang_check *hang, const struct wait_node *node)
{
    return json_text(node->needs ? describe_awaited(hang->graph, node_awaited(node), hang->arena) : NULL);
}

/* Goes on to the thread behind the wait, which is the one to look at. */
static void add_owner(const struct hang_check *hang, struct finding *finding, const struct wait_node *node)
{
    struct thread *owner = node_owner(node);
    if (!owner || finding_names_thread(finding, owner))
        return;
    const struct wait_node *owning = thread_node(hang->graph, owner);
    add_thread(finding, owner);
    add_detail(hang->check, finding, "%s %s", describe_node(hang->graph, owning, hang->arena), doing(hang, owning));
}

static void report_timeout(const struct hang_check *hang, const char *reason)
{
    const struct activity *activity = hang->activity;
    const char *methods = activity->methods ? activity->methods : activity->parked_in;
    struct finding *finding = add_finding(hang->check, FINDING_TIMEOUT, "time ran out%s%s; %s", methods ? " in " : "",
                                          methods ? methods : "", reason);
    json_t *running = json_array(), *waiting = json_array();
    for (size_t i = 0; i < activity->threads.count && i < MOST_LISTED; i++) {
        const struct wait_node *node = activity->threads.items[i].first;
        add_thread(finding, node->thread);
        json_array_append_new(node->running ? running : waiting, json_text(function_of(hang, node)));
    }
    for (size_t i = 0; i < activity->async.groups.count && i < MOST_LISTED; i++) {
        vector_each (frame, &activity->async.groups.items[i].frames) {
            if ((*frame)->origin == ORIGIN_APPLICATION) {
                json_array_append_new(waiting, json_text((*frame)->name));
                break;
            }
        }
    }
    add_evidence(finding, "reason", json_text(reason));
    add_evidence(finding, "time_limit_ms", json_id(hang->target->dump->time_limit_ms));
    add_evidence(finding, "running", running);
    add_evidence(finding, "waiting", waiting);
    finding->subject = methods;
}

static bool is_blocked_worker(const struct hang_check *hang, const struct wait_node *node)
{
    return !node->served && thread_role(hang->target, node->thread) == ROLE_POOL_WORKER &&
           thread_state(hang->target, node->thread) == STATE_WAITING;
}

static void check_thread_pool(const struct hang_check *hang)
{
    struct thread_pool pool;
    if (!hang->queued || !thread_pool_read(hang->target, &pool))
        return;
    size_t blocked = 0, workers = 0, most = 0;
    struct map counts = {0}, firsts = {0};
    const struct wait_node *typical = NULL;
    for (size_t i = 0; i < hang->target->os_thread_count; i++) {
        const struct wait_node *node = hang->graph->nodes.items[i];
        workers += thread_role(hang->target, node->thread) == ROLE_POOL_WORKER;
        if (!is_blocked_worker(hang, node))
            continue;
        blocked++;
        uint64_t key = (uintptr_t)function_of(hang, node) + 1, count = map_get_address(&counts, key) + 1;
        map_put_address(&counts, key, count);
        if (count == 1)
            map_put(&firsts, key, hang->graph->nodes.items[i]);
        typical = count > most ? map_get(&firsts, key) : typical;
        most = count > most ? count : most;
    }
    map_free(&counts);
    map_free(&firsts);
    if (!typical || pool.running > blocked + blocked / WORKERS_PER_NEWCOMER ||
        (hang->queued < LEAST_BACKLOG && (int64_t)blocked < pool.most))
        return;
    const char *method = function_of(hang, typical);
    struct finding *finding = add_finding(
        hang->check, FINDING_THREAD_POOL,
        "the thread pool is starved: %zu of %zu worker%s blocked, and %s work item%s queued", blocked, workers,
        workers == 1 ? " is" : "s are", counted(hang->arena, hang->queued), hang->queued == 1 ? " is" : "s are");
    add_thread(finding, typical->thread);
    add_detail(hang->check, finding, "%zu worker%s %s", most, plural(most),
               describe_doing(hang->graph, typical, most, hang->arena));
    if (node_is_async(node_awaited(typical)))
        add_detail(hang->check, finding, "that is sync over async: the task needs a worker too, so await it instead");
    add_owner(hang, finding, typical);
    add_evidence(finding, "blocked", json_integer((json_int_t)blocked));
    add_evidence(finding, "workers", json_integer((json_int_t)workers));
    add_evidence(finding, "method", json_text(method));
    add_evidence(finding, "queued", json_integer((json_int_t)hang->queued));
    add_evidence(finding, "awaits", awaited_json(hang, typical));
    finding->subject = method;
}

static bool has_frame(const struct hang_check *hang, struct thread *thread, const char *type, const char *name)
{
    vector_each (frame, &thread_stack(hang->target, thread)->frames) {
        const struct callee *callee = method_callee(hang->target, frame->method);
        if (starts_with(callee->type, type) && starts_with(callee->name, name))
            return true;
    }
    return false;
}

static bool handles_exit(const struct hang_check *hang, struct thread *thread)
{
    each_waiter (edge, thread_node(hang->graph, thread))
        if (edge->from->kind == WAIT_EXIT && thread_role(hang->target, thread) == ROLE_FINALIZER)
            return true;
    return has_frame(hang, thread, "System.AppContext", "OnProcessExit") ||
           has_frame(hang, thread, "System.AppDomain", "OnProcessExit");
}

static void check_finalizer(const struct hang_check *hang, const struct wait_node *node)
{
    if (node->moving || thread_state(hang->target, node->thread) != STATE_WAITING || handles_exit(hang, node->thread))
        return;
    struct finalizer_backlog backlog = finalizer_backlog(hang->target);
    if (backlog.objects < LEAST_UNFINALIZED && !node->waiters)
        return;
    const char *type = backlog.commonest_type ? clr_type_name(hang->target->clr, backlog.commonest_type) : NULL;
    const char *method = function_of(hang, node);
    struct finding *finding = add_finding(
        hang->check, FINDING_FINALIZER, "the finalizer thread is blocked, with %s object%s (%.1f MB) behind it",
        counted(hang->arena, backlog.objects), plural(backlog.objects), (double)backlog.bytes / 1e6);
    add_thread(finding, node->thread);
    add_detail(hang->check, finding, "it %s", doing(hang, node));
    add_owner(hang, finding, node);
    if (type)
        add_detail(hang->check, finding, "most of the objects are %s", type);
    add_evidence(finding, "finalizer", json_text(method));
    add_evidence(finding, "awaits", awaited_json(hang, node));
    add_evidence(finding, "owner", json_id(node_owner(node) ? node_owner(node)->os_id : 0));
    add_evidence(finding, "objects", json_integer((json_int_t)backlog.objects));
    add_evidence(finding, "bytes", json_integer((json_int_t)backlog.bytes));
    add_evidence(finding, "type", json_text(type));
    finding->subject = method;
}

static void report_shutdown(const struct hang_check *hang, const struct wait_node *node, bool is_handler, size_t others)
{
    const char *who = describe_node(hang->graph, node, hang->arena), *method = function_of(hang, node);
    struct finding *finding = is_handler
                                  ? add_finding(hang->check, FINDING_SHUTDOWN,
                                                "the process is exiting, and a handler of ProcessExit does not return")
                                  : add_finding(hang->check, FINDING_SHUTDOWN,
                                                "Main has returned, and the exit waits for the foreground %s%s", who,
                                                others ? arena_format(hang->arena, " and %zu more", others) : "");
    add_thread(finding, node->thread);
    add_detail(hang->check, finding, "%s %s", who, doing(hang, node));
    add_owner(hang, finding, node);
    add_evidence(finding, "thread", json_id(node->thread->os_id));
    add_evidence(finding, "name", json_text(thread_name(hang->target, node->thread)));
    add_evidence(finding, "method", json_text(method));
    add_evidence(finding, "handler", json_text(is_handler ? method : NULL));
    add_evidence(finding, "awaits", awaited_json(hang, node));
    finding->subject = method;
}

/* A server may let Main return, and leave a foreground thread to wait for its clients. */
static void check_exit(const struct hang_check *hang, const struct wait_node *exit)
{
    if (exit->moving || !exit->needs)
        return;
    each_need (edge, exit)
        if (handles_exit(hang, edge->to->thread) || has_frame(hang, edge->to->thread, "System.Net.", "Accept") ||
            has_frame(hang, edge->to->thread, "System.Net.", "GetContext") ||
            has_frame(hang, edge->to->thread, "Microsoft.Extensions.Hosting.", ""))
            return;
    report_shutdown(hang, node_need(exit), false, exit->need_count - 1);
}

static size_t endless_waiters(const struct wait_node *lock, size_t *threads)
{
    size_t count = 0;
    *threads = 0;
    each_waiter (edge, lock) {
        const struct wait_node *waiter = edge->from;
        /* An asynchronous wait has a task of its own, and its timeout is in the task that awaits that. */
        bool timed = waiter->timed || (!waiter->thread && (!waiter->waiters || waiter->waiters->from->timed));
        count += !timed;
        *threads += !timed && waiter->thread;
    }
    return count;
}

/* A thread or an async method of the application that waits for the node, past the libraries' own tasks. */
static const struct wait_node *application_waiter(const struct hang_check *hang, const struct wait_node *node)
{
    for (unsigned depth = 0; node->waiters && depth < MAX_QUEUE_DEPTH; depth++) {
        const struct async_frame *frame = node_async_frame(hang->graph, node = node->waiters->from);
        if (node->thread || node->timed || (frame && frame->origin == ORIGIN_APPLICATION))
            break;
    }
    return node;
}

static void add_lock_evidence(const struct hang_check *hang, struct finding *finding, const struct wait_node *lock,
                              size_t count)
{
    json_t *ids = json_array();
    each_waiter (edge, lock)
        if (edge->from->thread && !edge->from->timed)
            json_array_append_new(ids, json_id(edge->from->thread->os_id));
    add_evidence(finding, "lock", json_text(lock->name));
    add_evidence(finding, "object", json_address(lock->address));
    add_evidence(finding, "type", json_text(node_type_name(hang->graph, lock)));
    add_evidence(finding, "waiters", ids);
    add_evidence(finding, "waiter_count", json_integer((json_int_t)count));
}

static void report_convoy(const struct hang_check *hang, const struct wait_node *lock, size_t count, bool is_leaked)
{
    const struct wait_node *holder = node_need(lock);
    const char *who = holder->thread ? describe_node(hang->graph, holder, hang->arena) : "an async method";
    struct finding *finding =
        add_finding(hang->check, FINDING_LOCK_CONVOY, "%s %s%s wait%s for %s, whose holder is %s",
                    counted(hang->arena, count), lock->waiters->from->thread ? "thread" : "async method", plural(count),
                    count == 1 ? "s" : "", describe_node(hang->graph, lock, hang->arena),
                    is_leaked         ? "idle"
                    : holder->running ? "spinning"
                                      : "blocked");
    add_thread(finding, holder->thread);
    if (is_leaked)
        add_detail(hang->check, finding,
                   "%s went back to the pool with it, as after an await between entering and leaving", who);
    else
        add_detail(hang->check, finding, "%s holds it, and %s", who, doing(hang, holder));
    add_owner(hang, finding, holder);
    const struct wait_node *example = application_waiter(hang, lock);
    const char *place = describe_place(hang->graph, example, hang->arena);
    add_thread(finding, example->thread);
    if (place)
        add_detail(hang->check, finding, "one of them waits in %s", place);
    add_lock_evidence(hang, finding, lock, count);
    add_evidence(finding, "owner", json_id(holder->thread ? holder->thread->os_id : 0));
    add_evidence(finding, "method", json_text(function_of(hang, holder)));
    add_evidence(finding, "awaits", awaited_json(hang, holder));
    const char *function = function_of(hang, is_leaked ? example : holder);
    finding->subject = lock->name && function ? arena_format(hang->arena, "%s | %s", lock->name, function) : function;
    finding->relevance = (unsigned)count;
}

/* `collect` saw the holder compute without a pause, while no waiter woke to take its turn. */
static bool holder_spins(const struct wait_node *lock)
{
    const struct thread *holder = node_need(lock)->thread;
    if (!holder || !holder->os || holder->os->activity.state != 'R' || holder->os->activity.recent_sleeps ||
        holder->os->activity.cpu_ms < LONG_WAIT_MILLISECONDS)
        return false;
    each_waiter (edge, lock)
        if (!edge->from->thread || edge->from->thread->os->activity.recent_sleeps)
            return false;
    return true;
}

/* Each method that uses the semaphore waits for it, and nothing is under way that could be its holder. */
static void check_leaked_semaphore(const struct hang_check *hang, const struct wait_node *semaphore)
{
    size_t threads, count = endless_waiters(semaphore, &threads);
    if (!count || !hang->is_quiet || semaphore->unknown || hang->graph->problem)
        return;
    vector_each (group, &hang->activity->threads)
        if (group->first->moving)
            return;
    vector_each (group, &hang->activity->async.groups)
        if (group->has_application_code && group->first->moving)
            return;
    if (!should_report(hang->check, FINDING_LOCK_CONVOY, semaphore->address))
        return;
    const struct wait_node *waiter = application_waiter(hang, semaphore);
    const char *function = function_of(hang, waiter), *place = describe_place(hang->graph, waiter, hang->arena);
    struct finding *finding =
        add_finding(hang->check, FINDING_LOCK_CONVOY, "%s caller%s wait%s for %s, which no method holds",
                    counted(hang->arena, count), plural(count), count == 1 ? "s" : "",
                    describe_node(hang->graph, semaphore, hang->arena));
    add_thread(finding, waiter->thread);
    add_detail(hang->check, finding, "one waits in %s, which would release it again", place ? place : "a task");
    add_detail(hang->check, finding,
               "an earlier call probably left without Release, as by an exception; use a finally block");
    add_lock_evidence(hang, finding, semaphore, count);
    add_evidence(finding, "owner", json_null());
    add_evidence(finding, "method", json_text(function));
    finding->subject =
        semaphore->name && function ? arena_format(hang->arena, "%s | %s", semaphore->name, function) : function;
}

static void check_lock(const struct hang_check *hang, const struct wait_node *lock)
{
    if (lock->is_mutex_like && !lock->needs)
        check_leaked_semaphore(hang, lock);
    const struct wait_node *holder = node_need(lock);
    if (!holder || lock->deadlocked || lock->abandoned || lock->kind == WAIT_STATIC_CONSTRUCTOR)
        return;
    size_t threads, count = endless_waiters(lock, &threads);
    bool is_leaked = lock->kind != WAIT_MUTEX && lock->kind != WAIT_SEMAPHORE && holder->thread && holder->thread->os &&
                     thread_role(hang->target, holder->thread) == ROLE_POOL_WORKER &&
                     thread_state(hang->target, holder->thread) == STATE_IDLE;
    if (is_leaked ? !count : count < LEAST_CONVOY || (lock->moving && !holder_spins(lock)))
        return;
    /* A semaphore that throttles calls to a server has a long queue when all is well. */
    const struct wait_node *end = node_end(lock);
    if (lock->kind == WAIT_SEMAPHORE &&
        (!hang->is_quiet || (threads < LEAST_CONVOY && (end->kind == WAIT_IO || end->timed))))
        return;
    if (should_report(hang->check, FINDING_LOCK_CONVOY, lock->address))
        report_convoy(hang, lock, count, is_leaked);
}

static void check_gc(const struct hang_check *hang, const struct wait_node *gc)
{
    each_need (edge, gc) {
        const struct wait_node *node = edge->to;
        if (node->moving || thread_role(hang->target, node->thread) != ROLE_GC ||
            !should_report(hang->check, FINDING_GC_STALLED, (uintptr_t)node))
            continue;
        struct finding *finding = add_finding(hang->check, FINDING_GC_STALLED,
                                              "a GC cannot advance, because the GC's own %s is blocked outside the GC",
                                              describe_thread(hang->check, node->thread));
        add_thread(finding, node->thread);
        add_detail(hang->check, finding, "it %s", doing(hang, node));
        add_detail(hang->check, finding, "%" PRIu32 " thread%s for that GC", gc->waiter_count,
                   gc->waiter_count == 1 ? " waits" : "s wait");
        add_evidence(finding, "thread", json_id(node->thread->os_id));
        add_evidence(finding, "function", json_text(function_of(hang, node)));
        finding->subject = function_of(hang, node);
    }
}

static void check_child(const struct hang_check *hang, const struct wait_node *child)
{
    if (!(child->outlived || child->unread) || child->moving || !child->waiters || !hang->is_quiet)
        return;
    const struct wait_node *waiter = application_waiter(hang, child);
    if (waiter->timed || !should_report(hang->check, FINDING_CHILD_PROCESS, child->address))
        return;
    const char *place = describe_place(hang->graph, waiter, hang->arena);
    struct finding *finding =
        add_finding(hang->check, FINDING_CHILD_PROCESS, "%s waits for %s", place ? place : "a task", child->detail);
    add_thread(finding, waiter->thread);
    add_detail(hang->check, finding, "%s",
               child->outlived ? "another process, such as one that the child started, still has the pipe open"
                               : "the child blocks once that pipe is full; read all redirected streams while waiting");
    add_evidence(finding, "program", json_text(child->name));
    add_evidence(finding, "method", json_text(function_of(hang, waiter)));
    finding->subject = function_of(hang, waiter);
}

static void check_faults(const struct hang_check *hang)
{
    fault_list faults = unobserved_faults(hang->graph);
    vector_each (fault, &faults) {
        const struct exception *exception = fault->exception;
        const char *type = exception->type ? exception->type : "an exception";
        struct source_line place = fault->place;
        struct finding *finding =
            add_finding(hang->check, FINDING_UNOBSERVED_TASK, "%s of %s faulted, and nothing has observed it",
                        fault->count == 1 ? "the task" : arena_format(hang->arena, "each of %zu tasks", fault->count),
                        fault->method);
        add_detail(hang->check, finding, "%s%s%s", type, exception->message ? ": " : "",
                   exception->message ? exception->message : "");
        add_detail(hang->check, finding, "at %s%s", source_method_name(hang->target, fault->site->method),
                   place.file ? arena_format(hang->arena, " (%s:%" PRIu32 ")", path_name(place.file), place.line) : "");
        add_evidence(finding, "method", json_text(fault->method));
        add_evidence(finding, "task", json_address(fault->task));
        add_evidence(finding, "count", json_integer((json_int_t)fault->count));
        add_evidence(finding, "exception", json_address(exception->address));
        add_evidence(finding, "type", json_text(exception->type));
        add_evidence(finding, "message", json_text(exception->message));
        add_evidence(finding, "file", json_text(place.file));
        add_evidence(finding, "line", json_id(place.line));
        finding->subject = arena_format(hang->arena, "%s | %s", type, fault->method);
    }
    vector_free(&faults);
}

static void check_node(const struct hang_check *hang, const struct wait_node *node)
{
    if (node->thread && node->needs && !node->moving && node->thread->managed && handles_exit(hang, node->thread))
        report_shutdown(hang, node, true, 0);
    else if (node->thread && node->thread->os && thread_role(hang->target, node->thread) == ROLE_FINALIZER)
        check_finalizer(hang, node);
    else if (wait_kind_is_lock(node->kind))
        check_lock(hang, node);
    else if (node->kind == WAIT_EXIT)
        check_exit(hang, node);
    else if (node->kind == WAIT_GC)
        check_gc(hang, node);
    else if (node->kind == WAIT_PROCESS)
        check_child(hang, node);
}

/* Says which kinds of wait have an object that the dump does not show. */
static void report_blind_spots(const struct hang_check *hang)
{
    bool listed[WAIT_KIND_COUNT] = {0};
    struct text kinds = {0};
    for (size_t i = 0; i < hang->target->os_thread_count; i++) {
        const struct wait_node *node = hang->graph->nodes.items[i], *need = node_need(node);
        if (!need || !need->unknown || listed[need->kind] || thread_state(hang->target, node->thread) != STATE_WAITING)
            continue;
        listed[need->kind] = true;
        text_format(&kinds, "%s%s", kinds.length ? ", " : "these waits (", wait_kind_name(need->kind));
    }
    check_partial(hang->check,
                  arena_format(hang->arena, "%s, so %s%s cannot be followed", hang->graph->problem, text_string(&kinds),
                               kinds.length ? ") and async methods" : "async methods"));
    text_free(&kinds);
}

void check_hangs(struct check *check)
{
    struct target *target = check->target;
    const char *timeout = target_timeout(target);
    if (target_crash(target) && !timeout)
        return;
    struct hang_check hang = {check, target, target_waits(target), target_activity(target),
                              .arena = &check->analysis->arena};
    check->result->examined = hang.graph->nodes.count;
    if (timeout)
        report_timeout(&hang, timeout);
    if (hang.graph->problem)
        report_blind_spots(&hang);
    work_list work = target->clr ? thread_pool_work(target) : (work_list){0};
    hang.queued = work.count;
    hang.is_quiet = !work.count;
    vector_free(&work);
    for (size_t i = 0; i < target->os_thread_count; i++)
        hang.is_quiet &= !hang.graph->nodes.items[i]->running ||
                         !thread_frame_of(target, &target->threads.items[i], ORIGIN_CORE_LIBRARY);
    check_thread_pool(&hang);
    vector_each (node, &hang.graph->nodes)
        check_node(&hang, *node);
    check_faults(&hang);
}
