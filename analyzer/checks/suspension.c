/* Whoever suspends the runtime holds the thread store's lock, and waits for each thread to leave cooperative mode. */
#include "arch/instruction.h"
#include "checks/check.h"
#include "heap/gc_heap.h"
#include "target/crash.h"
#include "target/waits/blocking.h"
#include "target/waits/graph.h"

enum {
    /* SIGRTMIN, with which the runtime interrupts managed code. */
    GLIBC_ACTIVATION_SIGNAL = 34,
    MUSL_ACTIVATION_SIGNAL = 35,
};

/*
 * Unlocking clears the store's record of its holder even when the lock was taken twice. The suspender is then no longer
 * exempt from its own suspension, and waits for a GC that only it can run.
 */
static bool lost_its_lock(struct check *check, const struct thread_store *store, struct thread *suspender)
{
    if (!store->suspender || store->holder || store->holder_os_id ||
        !clr_has(check->clr, ThreadStore_m_HoldingThread) || !suspender || !suspender->managed ||
        suspender->managed->cooperative)
        return false;
    enum blocking blocking = thread_blocking(check->target, suspender);
    bool owns_lock = !clr_has(check->clr, CrstBase_m_ownerThreadId) ||
                     store->lock_owner_os_id == (uint32_t)suspender->managed->os_id;
    return owns_lock && (blocking == BLOCKING_FOREVER || blocking == BLOCKING_UNKNOWN);
}

static void report_deadlock(struct check *check, const struct thread_store *store, struct thread *suspender)
{
    struct finding *finding =
        add_finding(check, FINDING_THREAD_STORE_DEADLOCK,
                    "%s suspended the runtime for a GC, and now waits for that GC", describe_thread(check, suspender));
    add_thread(finding, suspender);
    add_evidence(finding, "address", json_address(store->address));
    add_evidence(finding, "waiter", json_id(suspender->os_id));
    add_evidence(finding, "waits_for", json_string("the end of its own GC"));
    add_evidence(finding, "owner", json_id(suspender->os_id));
    add_evidence(finding, "recorded_holder", json_null());
    add_detail(check, finding, "it holds the thread store lock, but the store records no holder");
    add_detail(check, finding,
               "a nested lock and unlock does this, as when a profiler calls EnumThreads during a suspension");
    finding->damage.address = store->address + clr_value_or_zero(check->clr, ThreadStore_m_HoldingThread);
    finding->damage.expected = store->suspender;
}

static bool was_in_system_call(struct check *check, const struct stack *stack)
{
    uint32_t around;
    uint64_t pc = stack->interruptions.count ? stack->frames.items[stack->interruptions.items[0].frame].ip : 0;
    return check->target->dump->arch->id == ARCH_X64 &&
           process_read_u32(check->target->process, pc - X64_SYSTEM_CALL_SIZE, &around) &&
           is_beside_x64_system_call(around);
}

/* Its handler blocks the signal too, but then the thread is not in managed code. */
static bool spins_with_signal_blocked(struct check *check, const struct thread *thread, const struct stack *stack)
{
    bool musl = check->target->process->system == SYSTEM_LINUX_MUSL;
    unsigned signal = musl ? MUSL_ACTIVATION_SIGNAL : GLIBC_ACTIVATION_SIGNAL;
    return thread->os->blocked_signals >> (signal - 1) & 1 && !stack->interruptions.count && stack->frames.count &&
           stack->frames.items[0].kind == FRAME_MANAGED;
}

/*
 * The runtime interrupts managed code within microseconds, and its own helpers poll, so a dump that catches one of them
 * shows an ordinary suspension. Nothing can interrupt a wait, or native code that managed code called directly.
 */
static bool is_out_of_reach(struct check *check, struct thread *thread)
{
    const struct stack *stack = thread_stack(check->target, thread);
    if (spins_with_signal_blocked(check, thread, stack))
        return true;
    const struct image *callee = NULL; /* what managed code called */
    bool in_handler = false;           /* of the suspender's signal, which it sends again and again */
    vector_each (frame, &stack->frames) {
        if (frame->kind != FRAME_NATIVE) {
            /* A signal that finds managed code stops it there. */
            if (frame->interrupted || (frame->record && strstr(frame->record, "Redirected")))
                return false;
            break;
        }
        in_handler |= frame->trust == TRUST_SIGNAL_FRAME;
        callee = process_image_at(check->target->process, frame_instruction(frame));
    }
    if (!callee)
        return false;
    enum blocking blocking = thread_blocking(check->target, thread);
    if (callee == check->clr->image)
        return !in_handler && (blocking == BLOCKING_TIMED || blocking == BLOCKING_FOREVER) &&
               !thread_enters_native_lock(check->target, thread);
    /* The framework itself makes a few short calls without leaving cooperative mode. */
    bool maybe_short = starts_with(callee->name, "libSystem.") || starts_with(callee->name, "libc.") ||
                       starts_with(callee->name, "libm.");
    return !maybe_short || (in_handler ? was_in_system_call(check, stack) : thread->os->system_call >= 0);
}

static void report_suspension(struct check *check, struct thread *suspender)
{
    const struct crash *crash = target_crash(check->target);
    VECTOR(struct thread *) cooperative = {0};
    struct thread *stuck = NULL;
    vector_each (thread, &check->target->threads) {
        if (thread == suspender || !thread->os || !thread->managed || !thread->managed->in_list ||
            !thread->managed->cooperative || heap_shape(check->target->heap)->moving_objects)
            continue;
        vector_push(&cooperative, thread);
        bool crashed = crash && crash->thread == thread && !crash->from_outside;
        if (!stuck && !crashed && is_out_of_reach(check, thread))
            stuck = thread;
    }
    const char *who = describe_thread(check, suspender);
    const char *awaited = describe_threads(check, cooperative.items, cooperative.count);
    struct finding *finding;
    if (stuck) {
        finding = add_finding(check, FINDING_SUSPENSION_BLOCKED,
                              "%s cannot suspend the runtime while %s %s in cooperative mode", who, awaited,
                              cooperative.count == 1 ? "stays" : "stay");
        add_detail(check, finding, "one dump cannot prove a hang: take another, and see whether %s has moved",
                   describe_thread(check, stuck));
        finding->subject = innermost_user_method(check, thread_stack(check->target, stuck), 0);
    } else if (cooperative.count) {
        finding =
            add_finding(check, FINDING_GC_IN_PROGRESS, "%s is suspending the runtime, and waits for %s", who, awaited);
    } else {
        finding = add_finding(check, FINDING_GC_IN_PROGRESS, "%s is running a GC", who);
    }
    json_t *ids = json_array();
    vector_each (thread, &cooperative) {
        add_thread(finding, *thread);
        json_array_append_new(ids, json_id((*thread)->os_id));
    }
    add_thread(finding, suspender);
    add_evidence(finding, "suspender", json_id(suspender ? suspender->os_id : 0));
    add_evidence(finding, "cooperative", ids);
    vector_free(&cooperative);
}

void check_suspension(struct check *check)
{
    const struct thread_store *store = clr_thread_store(check->clr);
    const struct gc_heap *heap = heap_shape(check->target->heap);
    check->result->examined = store->count;
    struct thread *suspender = target_thread_at(check->target, store->suspender);
    if (!suspender)
        suspender = target_thread_with_id(check->target, store->holder_os_id);
    /* The server GC's threads have no Thread, so only the lock shows their suspension. */
    bool by_server_gc = store->holder_os_id && !store->holder && suspender && !suspender->managed && heap->server;
    if (lost_its_lock(check, store, suspender))
        report_deadlock(check, store, suspender);
    else if (store->suspender || by_server_gc || heap->moving_objects)
        report_suspension(check, suspender);
    else if (heap->background_sweeping)
        add_finding(check, FINDING_GC_IN_PROGRESS, "a background GC is sweeping the heap");
    if (check->clr->found_globals.count)
        check_partial(check, "the dump lacks the runtime's globals");
    else if (!clr_has(check->clr, global_g_pSuspensionThread) || !clr_has(check->clr, ThreadStore_m_HoldingThread))
        check_partial(check, "the layout does not describe the thread store's lock");
}
