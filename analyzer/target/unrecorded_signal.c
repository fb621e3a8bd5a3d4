/* Mach-O cores, and createdump's before .NET 6, do not say whether the process crashed. Its stacks do. */
#include "image/symbols.h"
#include "target/crash.h"
#include "target/waits/macos_calls.h"

enum {
    LIBC_FRAMES = 4, /* at most this many lie above the caller of abort or waitpid */
};

static const char *function_at(struct target *target, uint64_t address)
{
    struct image *image = process_image_at(target->process, address);
    struct symbol symbol;
    return image && image_symbol_at(target->process, image, address, &symbol) ? symbol.name + strspn(symbol.name, "_")
                                                                              : "";
}

static bool is_aborting(struct target *target, const struct stack *stack)
{
    for (size_t i = 0; i < stack->frames.count && i < LIBC_FRAMES; i++)
        if (strcmp(function_at(target, frame_instruction(&stack->frames.items[i])), "abort") == 0)
            return true;
    return false;
}

static bool waits_for_child(struct target *target, const struct dump_thread *thread)
{
    if (target->process->system == SYSTEM_MACOS)
        return macos_system_call(target->process, &thread->registers) == MACOS_WAIT4;
    return thread->system_call == target->dump->arch->linux_calls.wait4 ||
           strcmp(function_at(target, thread->registers.pc), "wait4") == 0;
}

static bool runtime_waits_for_createdump(struct target *target, const struct thread *thread, const struct stack *stack)
{
    if (target->dump->producer != PRODUCER_CREATEDUMP || !target->runtime_image || !waits_for_child(target, thread->os))
        return false;
    for (size_t i = 0; i < stack->frames.count && i < LIBC_FRAMES && stack->frames.items[i].kind == FRAME_NATIVE; i++)
        if (process_image_at(target->process, stack->frames.items[i].ip) == target->runtime_image)
            return true;
    return false;
}

/*
 * A thread that handles a fault may be about to throw NullReferenceException, so a fault counts only with other signs
 * of death. A dump that was asked for is started by a thread that runs no managed code.
 */
static struct dump_signal signal_of(struct target *target, const struct thread *thread, const struct stack *stack)
{
    bool dumping = runtime_waits_for_createdump(target, thread, stack);
    if (is_aborting(target, stack))
        return (struct dump_signal){.thread = thread->os, .name = "SIGABRT"};
    const struct interruption *site = handled_interruption(target, stack, NULL);
    if (site && site->signal.name && (dumping || target->dump->producer == PRODUCER_KERNEL))
        return (struct dump_signal){.thread = thread->os,
                                    .name = site->signal.name,
                                    .has_fault_address = site->signal.has_fault_address,
                                    .fault_address = site->signal.fault_address};
    return dumping && thread->managed ? (struct dump_signal){.thread = thread->os, .name = "SIGABRT"}
                                      : (struct dump_signal){0};
}

const struct dump_signal *target_signal(struct target *target)
{
    if (!target->dump->signal_unrecorded && !target->dump->of_windows)
        return &target->dump->signal;
    if (target->inferred_signal)
        return target->inferred_signal;
    struct dump_signal *signal = target->inferred_signal = arena_new(&target->arena, struct dump_signal);
    if (target->dump->of_windows) {
        *signal = windows_signal(target);
        return signal;
    }
    bool aborted = false;
    for (size_t i = 0; i < target->os_thread_count && !aborted; i++) {
        const struct thread *thread = &target->threads.items[i];
        if (target->dump->producer == PRODUCER_CREATEDUMP && !waits_for_child(target, thread->os))
            continue;
        struct stack stack = thread_walk_stack(target, thread, STACK_FOLDED);
        struct dump_signal found = signal_of(target, thread, &stack);
        stack_free(&stack);
        aborted = found.name && !signal_is_fault(found.name);
        if (aborted || !signal->name)
            *signal = found;
    }
    if (!signal->name)
        *signal = target->dump->signal;
    /* The kernel writes a core only of a process that a signal kills. */
    if (!signal->name && target->dump->producer == PRODUCER_KERNEL && target->dump->format == DUMP_MACHO)
        signal->name = UNKNOWN_SIGNAL;
    return signal;
}
