/* What a Windows process died of. createdump records nothing, and an exception stream can hold only a first cause. */
#include "target/crash.h"
#include "target/exceptions.h"
#include "unwind/windows_frames.h"

static const uint32_t NULL_REFERENCE_HRESULT = 0x80004003;

static struct dump_signal signal_for(const struct thread *thread, struct windows_exception exception)
{
    struct dump_signal signal = {.thread = thread->os, .name = "SIGABRT", .exception = exception};
    if (windows_exception_signal(exception.code))
        signal.name = windows_exception_signal(exception.code);
    signal.has_fault_address = windows_fault_address(&exception, &signal.fault_address);
    return signal;
}

/* The runtime turns these faults into exceptions. On Linux it would abort when nothing caught one. */
static bool became_managed_exception(struct target *target, const struct thread *thread, const struct stack *stack,
                                     size_t frame, const struct windows_exception *exception)
{
    const struct exception *thrown = thread_exception(target, thread);
    if (!thrown || !windows_exception_may_become_managed(exception))
        return false;
    /* When nothing catches it, the runtime raises the fault's code again through RaiseException. */
    const struct image *image = process_image_at(target->process, stack->frames.items[frame].ip);
    if (image && strcasecmp(image->name, "kernelbase.dll") == 0)
        return exception->code != EXCEPTION_ACCESS_VIOLATION || thrown->hresult == NULL_REFERENCE_HRESULT;
    /* The fault can be in a stub, or in one of the runtime's helpers that managed code calls without a Frame. */
    const struct frame *frames = stack->frames.items;
    return frames[frame].kind != FRAME_NATIVE || (image == target->runtime_image && frame + 1 < stack->frames.count &&
                                                  frames[frame + 1].kind == FRAME_MANAGED);
}

static struct dump_signal recorded_signal(struct target *target)
{
    struct dump_signal signal = target->dump->signal;
    if (!signal.thread)
        return signal;
    const struct thread *thread = &target->threads.items[signal.thread - target->dump->threads.items];
    struct stack stack = thread_walk_stack(target, thread, STACK_FOLDED);
    if (stack.frames.count && became_managed_exception(target, thread, &stack, 0, &signal.exception))
        signal = (struct dump_signal){.thread = thread->os, .name = "SIGABRT", .exception = signal.exception};
    stack_free(&stack);
    return signal;
}

/* Has no name when the dump was only asked for: the diagnostics server's thread does that, and it has no Thread. */
static struct dump_signal signal_before_createdump(struct target *target, const struct thread *thread)
{
    struct stack stack = thread_walk_stack(target, thread, STACK_FOLDED);
    const struct interruption *site = handled_interruption(target, &stack, NULL);
    struct windows_exception raised = find_raised_exception(target->process, &thread->os->registers);
    struct dump_signal signal = {0};
    if (site && site->signal.name &&
        !became_managed_exception(target, thread, &stack, site->frame, &site->signal.exception))
        signal = signal_for(thread, site->signal.exception);
    else if (raised.code && !windows_exception_may_become_managed(&raised))
        signal = signal_for(thread, raised);
    else if (thread->managed || raised.code)
        signal = signal_for(thread, (struct windows_exception){0});
    stack_free(&stack);
    return signal;
}

struct dump_signal windows_signal(struct target *target)
{
    if (!target->dump->signal_unrecorded)
        return recorded_signal(target);
    for (size_t i = 0; i < target->os_thread_count; i++) {
        const struct thread *thread = &target->threads.items[i];
        if (!waits_for_createdump(target->process, target->runtime_image, &thread->os->registers))
            continue;
        struct dump_signal signal = signal_before_createdump(target, thread);
        if (signal.name)
            return signal;
    }
    return (struct dump_signal){0};
}
