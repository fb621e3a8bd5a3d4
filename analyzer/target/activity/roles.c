#include "target/activity/roles.h"

#include "heap/gc_heap.h"
#include "target/callee.h"
#include "target/stacks.h"
#include "target/thread_facts.h"

enum {
    OUTER_STACK_SIZE = 1024, /* of the first frames of a thread, which keep the argument that it was started with */
};

const char *thread_role_name(enum thread_role role)
{
    static const char *const NAMES[ROLE_COUNT] = {"application", "main",      "finalizer", "pool-worker",
                                                  "pool-gate",   "pool-wait", "timer",     "io",
                                                  "gc",          "framework", "runtime",   "native"};
    return NAMES[role];
}

const struct frame *thread_frame_of(struct target *target, struct thread *thread, enum code_origin origin)
{
    const struct stack *stack = thread_stack(target, thread);
    for (size_t i = stack->first; i < stack->frames.count; i++)
        if (frame_origin(target, &stack->frames.items[i]) >= origin)
            return &stack->frames.items[i];
    return NULL;
}

/* ROLE_APPLICATION for a method that is not the loop of one of the framework's threads. */
static enum thread_role role_of_loop(const struct callee *callee)
{
    static const struct {
        const char *type, *name;
        enum thread_role role;
    } LOOPS[] = {
        {"System.Threading.PortableThreadPool+WorkerThread", "WorkerThreadStart", ROLE_POOL_WORKER},
        {"System.Threading.PortableThreadPool+GateThread", "GateThreadStart", ROLE_POOL_GATE},
        {"System.Threading.PortableThreadPool+WaitThread", "WaitThreadStart", ROLE_POOL_WAIT},
        {"System.Threading.PortableThreadPool+IOCompletionPoller", "Poll", ROLE_IO},
        {"System.Threading.TimerQueue", "TimerThread", ROLE_TIMER},
        {"System.Net.Sockets.SocketAsyncEngine", "EventLoop", ROLE_IO},
    };
    for (size_t i = 0; i < COUNT_OF(LOOPS); i++)
        if (strcmp(callee->name, LOOPS[i].name) == 0 && strcmp(callee->type, LOOPS[i].type) == 0)
            return LOOPS[i].role;
    return ROLE_APPLICATION;
}

/* Each thread of the server GC is started with the address of its heap. */
static bool serves_a_heap(struct target *target, const struct stack *stack)
{
    const struct gc_heap *shape = heap_shape(target->heap);
    if (!shape->server || !shape->heaps)
        return false;
    uint64_t end = vector_last(&stack->frames)->sp, innermost = stack->frames.items[0].sp;
    for (uint64_t slot = end; end - slot < OUTER_STACK_SIZE && slot != innermost; slot -= 8)
        for (unsigned i = 0; i < shape->heap_count; i++)
            if (shape->heaps[i].address && dump_u64_or_zero(target->dump, slot) == shape->heaps[i].address)
                return true;
    return false;
}

static enum thread_role role_without_managed_code(struct target *target, struct thread *thread,
                                                  const struct stack *stack)
{
    if (!target->runtime_image || !stack->frames.count)
        return thread->managed ? ROLE_RUNTIME : ROLE_NATIVE;
    if (target->clr && serves_a_heap(target, stack))
        return ROLE_GC;
    /* The function that a thread was started in follows those of the system's own library. */
    const struct image *system = process_image_at(target->process, frame_instruction(vector_last(&stack->frames)));
    for (size_t i = stack->frames.count; i-- > 0;) {
        const struct image *image = process_image_at(target->process, frame_instruction(&stack->frames.items[i]));
        if (image && (image == target->runtime_image || starts_with(image->name, "libSystem.")))
            return ROLE_RUNTIME;
        if (image && image != system && target->dump->format == DUMP_ELF)
            break;
    }
    return ROLE_NATIVE;
}

static enum thread_role find_role(struct target *target, struct thread *thread)
{
    const struct dump *dump = target->dump;
    if (thread->os &&
        (dump->format == DUMP_ELF && dump->pid ? thread->os_id == dump->pid : thread == target->threads.items))
        return ROLE_MAIN;
    unsigned duties = thread->managed ? thread_duties(target, thread->managed) : 0;
    if (duties & DUTY_FINALIZER)
        return ROLE_FINALIZER;
    const struct stack *stack = thread_stack(target, thread);
    bool runs_managed_code = false;
    for (size_t i = stack->frames.count; i-- > 0;) {
        const struct frame *frame = &stack->frames.items[i];
        if (frame->kind != FRAME_MANAGED)
            continue;
        runs_managed_code = true;
        enum thread_role role = role_of_loop(method_callee(target, frame->method));
        if (role != ROLE_APPLICATION)
            return role;
        if (frame_origin(target, frame) == ORIGIN_APPLICATION)
            return duties & DUTY_POOL_WORKER ? ROLE_POOL_WORKER : ROLE_APPLICATION;
    }
    if (duties & (DUTY_POOL_WORKER | DUTY_COMPLETION_PORT))
        return ROLE_POOL_WORKER;
    return runs_managed_code ? ROLE_FRAMEWORK
           : thread->os      ? role_without_managed_code(target, thread, stack)
                             : ROLE_APPLICATION;
}

enum thread_role thread_role(struct target *target, struct thread *thread)
{
    if (!thread->role)
        thread->role = (uint8_t)(find_role(target, thread) + 1);
    return (enum thread_role)(thread->role - 1);
}
