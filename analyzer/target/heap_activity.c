#include "target/heap_activity.h"

#include "target/activity/activity.h"
#include "target/crash.h"

/* The runtime's helpers run in cooperative mode, except while the allocator clears a large object or waits. */
static bool may_be_in_a_helper(struct target *target, struct thread *thread)
{
    bool runs = thread->os->system_call < 0 && target->dump->format == DUMP_ELF &&
                target->dump->arch->linux_calls.always_recorded;
    if (!thread->managed->cooperative && !runs)
        return false;
    const struct stack *stack = thread_stack(target, thread);
    return stack->frames.count && stack->frames.items[0].kind != FRAME_MANAGED;
}

struct heap_activity target_heap_activity(struct target *target)
{
    const struct thread_store *store = clr_thread_store(target->clr);
    const struct crash *crash = target_crash(target);
    /* The server GC's threads have no Thread, so only the lock shows their suspension. */
    struct heap_activity activity = {
        .collecting = store->suspender || (heap_shape(target->heap)->server && store->holder_os_id && !store->holder)};
    vector_each (thread, &target->threads) {
        /* A thread that has crashed is not excused: what it was doing went wrong. */
        bool crashed = crash && crash->thread == thread && !crash->from_outside;
        if (thread->managed && thread->os && !crashed && thread->managed->address != store->suspender)
            activity.in_runtime = activity.in_runtime || may_be_in_a_helper(target, thread);
    }
    return activity;
}

static bool runs_under_wine(struct process *process)
{
    static const char MARK[] = "Wine builtin DLL";
    const uint64_t after_dos_header = 0x40;
    const struct image *system = process_image_named(process, "ntdll.dll");
    return system && bytes_start_with(process_view(process, system->start + after_dos_header), MARK, strlen(MARK));
}

bool target_heap_may_be_torn(struct target *target)
{
    if (target_crash(target) || !runs_under_wine(target->process))
        return false;
    vector_each (thread, &target->threads)
        if (thread->managed && thread->os && thread_state(target, thread) == STATE_RUNNING)
            return true;
    return false;
}
