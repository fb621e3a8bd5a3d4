#include "target/crash.h"

#include "clr/types/names.h"
#include "target/user_code.h"

/* From .NET 9 on, part of the handling of a fault is itself managed code. */
static bool only_handles_a_fault(struct target *target, const struct frame *frame)
{
    if (frame->kind != FRAME_MANAGED || dispatches_exceptions(target->clr, frame->method))
        return true;
    const char *name = clr_method_name(target->clr, frame->method);
    return name &&
           (starts_with(name, "System.RuntimeExceptionHelpers.") || starts_with(name, "System.Private.CoreLib!"));
}

/* The frames before `next` have been looked at already. */
static bool only_handlers_before(struct target *target, const struct stack *stack, size_t *next, size_t end)
{
    for (; *next < end; ++*next)
        if (!only_handles_a_fault(target, &stack->frames.items[*next]))
            return false;
    return true;
}

const struct interruption *handled_interruption(struct target *target, const struct stack *stack, const char *fatal)
{
    const struct interruption *site = NULL;
    size_t next = 0;
    /* The runtime answers a fatal fault with abort(), so an outer fault outranks an inner SIGABRT.
     * A fault that is itself fatal is the innermost one. */
    vector_each (interruption, &stack->interruptions) {
        const char *name = interruption->signal.name;
        if (!only_handlers_before(target, stack, &next, interruption->frame))
            break;
        bool is_fatal = name && fatal && strcmp(name, fatal) == 0;
        if (is_fatal && signal_is_fault(fatal))
            return interruption;
        if (!signal_is_fault(fatal) && (is_fatal || !name || signal_is_fault(name)))
            site = interruption;
    }
    return site;
}

const struct interruption *crash_site(struct target *target, const struct thread *thread, const struct stack *stack)
{
    const struct dump_signal *signal = target_signal(target);
    return thread->os && thread->os == signal->thread ? handled_interruption(target, stack, signal->name) : NULL;
}

const char *crash_name(const struct crash *crash)
{
    const char *name = windows_exception_name(crash->exception.code);
    return name ? name : crash->signal;
}

const struct crash *target_crash(struct target *target)
{
    const struct dump_signal *signal = target_signal(target);
    if (target->crash || !signal->name)
        return target->crash;
    struct crash *crash = target->crash = arena_new(&target->arena, struct crash);
    *crash = (struct crash){.signal = signal->name,
                            .has_fault_address = signal->has_fault_address,
                            .fault_address = signal->fault_address,
                            .from_outside = signal->sender,
                            .sender = signal->sender,
                            .exception = signal->exception};
    if (!signal->thread)
        return crash;
    crash->thread = &target->threads.items[signal->thread - target->dump->threads.items];
    /* Some releases of createdump record a wrong address; the kernel's own frame is right. */
    const struct interruption *site = crash_site(target, crash->thread, thread_stack(target, crash->thread));
    if (site && site->signal.name && strcmp(site->signal.name, signal->name) == 0) {
        crash->has_fault_address = site->signal.has_fault_address;
        crash->fault_address = site->signal.fault_address;
    }
    /* createdump records no sender, and the kernel records the handler that sent the signal again. */
    if (site && site->signal.sent && target->dump->pid && site->signal.sender != target->dump->pid) {
        crash->from_outside = true;
        crash->sender = site->signal.sender;
    }
    return crash;
}
