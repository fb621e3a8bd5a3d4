/* A process that died of an OutOfMemoryException. Only such a dump pays for the dominator tree in the plain report. */
#include "checks/memory/verdicts.h"
#include "clr/types/names.h"
#include "heap/gc_limit.h"
#include "target/crash.h"
#include "target/exceptions.h"

enum {
    MEBIBYTE = 1 << 20,
};

/* A thread that cannot be started gives the same exception, for want of threads or descriptors. */
static bool is_lack_of_memory(struct clr *clr, const struct exception *exception)
{
    if (!exception->type || strcmp(exception->type, "System.OutOfMemoryException") != 0)
        return false;
    const char *thrower = exception->count ? clr_method_name(clr, exception->items[0].method) : NULL;
    return !thrower || !starts_with(thrower, "System.Threading.Thread.Start");
}

static const struct exception *fatal_exception(struct target *target, struct thread **thread)
{
    const struct crash *crash = target_crash(target);
    if (!target->heap || !crash || !crash->thread || crash->from_outside || signal_is_fault(crash->signal))
        return NULL;
    *thread = crash->thread;
    for (const struct exception *exception = thread_exception(target, crash->thread); exception;
         exception = exception->inner)
        if (is_lack_of_memory(target->clr, exception))
            return exception;
    return NULL;
}

static struct failed_allocation last_failure(struct heap *heap)
{
    struct failed_allocation last = {0}, failed;
    for (unsigned i = 0; i < heap_shape(heap)->heap_count; i++)
        if (heap_failed_allocation(heap, i, &failed) && failed.fault &&
            (!last.fault || failed.gc_index >= last.gc_index))
            last = failed;
    return last;
}

static const char *describe_limit(struct check *check, uint64_t limit)
{
    return limit % MEBIBYTE ? describe_size(check, limit)
                            : arena_format(&check->analysis->arena, "%s MiB", describe_count(check, limit / MEBIBYTE));
}

static const char *describe_failure(struct check *check, const struct memory_usage *usage,
                                    const struct failed_allocation *failed)
{
    struct arena *arena = &check->analysis->arena;
    if (!failed->fault)
        return "a request for memory failed, and the GC recorded no failure of its own";
    if (failed->size >= usage->gc_committed && usage->gc_limit)
        return arena_format(arena, "a request for %s does not fit in the GC heap's hard limit of %s",
                            describe_size(check, failed->size), describe_limit(check, usage->gc_limit));
    if (usage->gc_limit)
        return arena_format(arena, "the GC heap reached its hard limit of %s", describe_limit(check, usage->gc_limit));
    return arena_format(arena, "the GC heap could not grow beyond %s", describe_size(check, usage->gc_committed));
}

static void report(struct check *check, const struct memory_usage *usage, struct thread *thread,
                   const struct exception *exception)
{
    struct failed_allocation failed = last_failure(check->target->heap);
    const struct holder *holder = usage->holders.items;
    const struct space_usage *total = usage->ownership ? &usage->ownership->heap.total : NULL;
    /* A holder is to blame only if it filled much of the room that the request lacked. */
    bool blamed =
        failed.fault && holder && holder->retained >= usage->gc_committed / 5 && holder->retained >= failed.size / 4;
    const char *failure = describe_failure(check, usage, &failed);
    struct finding *finding =
        blamed ? add_finding(check, FINDING_MEMORY_EXHAUSTED, "%s; %s %s %s", failure, describe_holder(check, holder),
                             holder->shared ? "jointly retain" : "retains", describe_size(check, holder->retained))
               : add_finding(check, FINDING_MEMORY_EXHAUSTED, "%s", failure);
    const char *requester = innermost_user_method(check, thread_stack(check->target, thread), thread->stack->first);
    finding->subject = blamed ? arena_string(&check->analysis->arena, holder->name) : NULL;
    add_thread(finding, thread);
    add_evidence(finding, "limit", json_id(usage->gc_limit));
    add_evidence(finding, "request", json_id(failed.size));
    add_evidence(finding, "requested_in", json_text(requester));
    add_evidence(finding, "reason", json_text(failed.fault ? allocation_fault_text(failed.fault) : NULL));
    add_number(finding, "committed", usage->gc_committed);
    if (blamed) {
        add_holder(check, finding, holder->name, &holder->path, holder->retained);
    } else {
        add_evidence(finding, "holder", json_text(holder ? holder->name : NULL));
        add_evidence(finding, "path", holder ? json_texts(&holder->path) : json_null());
        add_evidence(finding, "bytes", json_id(holder ? holder->retained : 0));
    }
    if (failed.fault)
        add_detail(check, finding, "the request was for %s%s%s: %s",
                   failed.size ? describe_size(check, failed.size) : "a small object", requester ? ", in " : "",
                   requester ? requester : "", allocation_fault_text(failed.fault));
    else if (exception->message)
        add_detail(check, finding, "%s", exception->message);
    if (total && failed.fault && usage->gc_limit && total->live + failed.size < usage->gc_limit / 2 &&
        total->free < usage->gc_limit / 4)
        add_detail(check, finding, "what filled the heap was let go as the exception passed up the stack");
    if (total)
        add_detail(check, finding, "the heap has %s live, %s dead and %s free; rtdump memory tells more",
                   describe_size(check, total->live), describe_size(check, total->dead),
                   describe_size(check, total->free));
    else
        add_detail(check, finding, "what holds the memory is unknown: %s", usage->heap_problem.message);
}

/* The runtime throws without a message, or for an array that no heap could hold. */
static bool was_thrown_by_hand(struct target *target, const struct exception *exception)
{
    return exception->count && method_origin(target, exception->items[0].method) == ORIGIN_APPLICATION &&
           exception->message && !starts_with(exception->message, "Array dimensions") &&
           !starts_with(exception->message, "Exception of type") && !last_failure(target->heap).fault;
}

void report_exhaustion(struct check *check, const struct memory_usage *usage)
{
    struct thread *thread = NULL;
    const struct exception *exception = fatal_exception(check->target, &thread);
    if (!exception || was_thrown_by_hand(check->target, exception))
        return;
    struct memory_usage *own = usage ? NULL : memory_usage_create(check->target, &(struct ownership_options){0});
    report(check, usage ? usage : own, thread, exception);
    memory_usage_free(own);
}

void check_exhaustion(struct check *check)
{
    report_exhaustion(check, NULL);
}
