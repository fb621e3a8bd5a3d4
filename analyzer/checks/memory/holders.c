/* Which holders look like leaks. */
#include "checks/memory/verdicts.h"
#include "clr/types/names.h"
#include "target/memory/timers.h"
#include "target/thread_facts.h"

enum {
    /* Any collection counts from here on, if it is a fifth of the live heap... */
    LARGE = 5 * MEGABYTE,
    /* ...and from here on if it is a twentieth. */
    VERY_LARGE = 50 * MEGABYTE,
    /* A thousand handlers, timers or handles in one place are odd at a smaller size, as are many more of anything. */
    MANY_SUBSCRIPTIONS = 1000,
    MANY_ITEMS = 10000,
    NOTICEABLE = MEGABYTE,
    FINALIZER_BACKLOG = 64 * MEGABYTE,
};

static bool is_large(const struct holder *holder, uint64_t live)
{
    bool subscribes = holder->kind == HOLDER_EVENT || holder->kind == HOLDER_TIMERS || holder->kind == HOLDER_HANDLES ||
                      holder->kind == HOLDER_REGISTRATIONS || holder->kind == HOLDER_FINALIZER;
    if (holder->retained >= VERY_LARGE)
        return holder->retained >= live / 20;
    if (holder->item_count >= (subscribes ? MANY_SUBSCRIPTIONS : MANY_ITEMS) && holder->retained >= NOTICEABLE)
        return holder->retained >= live / (subscribes ? 10 : 2) ||
               (holder->retained >= LARGE && holder->retained >= live / 10);
    return holder->retained >= LARGE && holder->retained >= live / 5;
}

/* After each collection the queue is long for a moment. That is a backlog only if a finalizer holds it up. */
static struct thread *busy_finalizer(struct check *check, const char **method)
{
    vector_each (thread, &check->target->threads) {
        if (!thread->managed || !(thread_duties(check->target, thread->managed) & DUTY_FINALIZER))
            continue;
        *method = innermost_user_method(check, thread_stack(check->target, thread), 0);
        return *method && !thread->managed->cooperative ? thread : NULL;
    }
    return NULL;
}

static void explain_timers(struct check *check, struct finding *finding)
{
    timer_list timers = list_timers(check->target);
    timer_groups groups = group_timers(&timers);
    if (groups.count) {
        const struct timer *timer = &groups.items->example;
        const char *callback = timer->method ? describe_method(check, timer->method) : "an unknown method";
        bool repeats = timer->period && timer->period != TIMER_NEVER;
        add_detail(check, finding, "%s timers call %s %s %s ms; a timer keeps its callback alive until it is disposed",
                   describe_count(check, groups.items->count), callback, repeats ? "every" : "once, after",
                   describe_count(check, repeats ? timer->period : timer->due));
        add_number(finding, "timers", groups.items->count);
        add_evidence(finding, "callback", json_text(callback));
        add_evidence(finding, "period_ms", repeats ? json_integer(timer->period) : json_null());
    }
    vector_free(&groups);
    vector_free(&timers);
}

static void explain_handlers(struct check *check, struct finding *finding, const struct memory_usage *usage,
                             const struct holder *holder)
{
    const struct branch *pile = &usage->branches.items[holder->pile];
    struct delegate_call call = {0};
    delegate_call(check->clr, object_at_place(&usage->ownership->heap, pile->example), 0, &call);
    const char *method = call.method ? describe_method(check, call.method) : "an unknown method";
    add_detail(check, finding, "%s event handlers are still subscribed, such as %s", describe_count(check, pile->count),
               method);
    add_number(finding, "handlers", pile->count);
    add_evidence(finding, "handler", json_text(method));
}

/* What its items are, where the framework's types stand between them and the application's. */
static void explain_types(struct check *check, struct finding *finding, const struct holder *holder)
{
    struct text line = {0};
    for (size_t i = 0; i < holder->types.count && i < 3; i++)
        text_format(&line, "%s%s %s", i ? ", " : "", describe_count(check, holder->types.items[i].count),
                    holder->types.items[i].name);
    add_detail(check, finding, "mostly %s", text_string(&line));
    text_free(&line);
}

static void explain(struct check *check, struct finding *finding, const struct memory_usage *usage,
                    const struct holder *holder)
{
    uint64_t members = usage->branches.items[holder->pile].count;
    const char *count = describe_count(check, holder->item_count > members ? holder->item_count : members);
    switch (holder->kind) {
    case HOLDER_EVENT:
        explain_handlers(check, finding, usage, holder);
        break;
    case HOLDER_TIMERS:
        explain_timers(check, finding);
        break;
    case HOLDER_REGISTRATIONS:
        add_detail(check, finding, "%s registrations or linked sources of a cancellation token were never disposed",
                   count);
        explain_types(check, finding, holder);
        break;
    case HOLDER_TASKS:
        add_detail(check, finding, "%s tasks are kept here; dumpasync shows those that still wait", count);
        break;
    case HOLDER_HANDLES:
        add_detail(check, finding, "%s GCHandles were never freed; gchandles lists them", count);
        break;
    default:
        explain_types(check, finding, holder);
    }
}

/* Young objects in the locals of a process that is busy allocating are the data that it is working on. */
static bool is_working_data(const struct memory_usage *usage, const struct holder *holder)
{
    const struct gc_heap *shape = usage->ownership->scan->shape;
    const struct heap_segment *segment = gc_heap_segment_at(shape, holder->example);
    bool busy = usage->ownership->heap.total.dead >= holder->retained / 2;
    vector_each (thread, &usage->target->threads)
        busy |= thread->managed && thread->managed->cooperative;
    return holder->root_kind == LABEL_STACK && holder->kind == HOLDER_COLLECTION && busy && segment &&
           gc_heap_generation_at(shape, segment, holder->example) < GENERATION_2;
}

/* Why its size is no sign of a leak, or NULL. */
static const char *excuse_for(const struct memory_usage *usage, const struct holder *holder,
                              const struct thread *finalizer)
{
    if (holder->kind == HOLDER_POOL)
        return "it lies idle in a pool, and is no leak";
    if (holder->kind == HOLDER_BOUNDED)
        return "its size has a bound";
    if (holder->kind == HOLDER_FINALIZER && !finalizer && holder->retained < FINALIZER_BACKLOG)
        return "nothing holds up the finalizer";
    return is_working_data(usage, holder) ? "the objects are young, and the process is at work" : NULL;
}

static void judge_holder(struct check *check, const struct memory_usage *usage, const struct holder *holder)
{
    const char *finalizing = NULL;
    struct thread *finalizer = holder->kind == HOLDER_FINALIZER ? busy_finalizer(check, &finalizing) : NULL;
    const char *excuse = excuse_for(usage, holder, finalizer);
    enum finding_kind kind = !excuse                       ? FINDING_MEMORY_HOLDER
                             : holder->kind == HOLDER_POOL ? FINDING_MEMORY_POOLED
                                                           : FINDING_MEMORY_LARGE;
    struct finding *finding = add_finding(
        check, kind, "%s %s %s, %" PRIu64 " %% of the live heap%s%s", describe_holder(check, holder),
        holder->shared ? "jointly retain" : "retains", describe_size(check, holder->retained),
        holder->retained * 100 / usage->ownership->heap.total.live, excuse ? "; " : "", excuse ? excuse : "");
    finding->subject = holder->name;
    add_evidence(finding, "kind", json_text(holder_kind_name(holder->kind)));
    add_holder(check, finding, holder->name, &holder->path, holder->retained);
    add_number(finding, "objects", holder->objects);
    add_evidence(finding, "item_type", json_text(holder->item_type));
    add_number(finding, "item_count", holder->item_count);
    add_evidence(finding, "example", json_address(holder->example));
    if (finalizer) {
        add_thread(finding, finalizer);
        add_detail(check, finding, "they wait behind %s, which is in %s", describe_thread(check, finalizer),
                   finalizing);
    } else if (!excuse) {
        explain(check, finding, usage, holder);
    }
}

void judge_holders(struct check *check, const struct memory_usage *usage)
{
    vector_each (holder, &usage->holders)
        if (is_large(holder, usage->ownership->heap.total.live))
            judge_holder(check, usage, holder);
}
