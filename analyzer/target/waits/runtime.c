/* Waits for the runtime itself: for its finalizer thread, for the exit of the process, and for the GC. */
#include "heap/gc_heap.h"
#include "target/activity/roles.h"
#include "target/waits/builder.h"

static struct thread *finalizer_of(struct target *target)
{
    return target_thread_at(target, clr_thread_store(target->clr)->finalizer);
}

static bool has_managed_frames(const struct stack *stack)
{
    vector_each (frame, &stack->frames)
        if (frame->kind == FRAME_MANAGED)
            return true;
    return false;
}

/* The finalizer thread counts as the owner only while it runs managed code, and not as it waits for work. */
static struct thread *busy_finalizer(struct target *target)
{
    struct thread *finalizer = finalizer_of(target);
    return finalizer && finalizer->os && has_managed_frames(thread_stack(target, finalizer)) ? finalizer : NULL;
}

struct wait_node *read_finalizer(struct blocked_call *call)
{
    return wait_lock_node(call->builder, WAIT_FINALIZER, 0, busy_finalizer(call->builder->target), false);
}

static struct wait_node *exit_after_main(struct wait_builder *builder, const struct thread *main)
{
    struct target *target = builder->target;
    struct wait_node *node = wait_node_add(builder, WAIT_EXIT, 0);
    vector_each (thread, &target->threads)
        if (thread != main && thread->os && thread->managed && clr_thread_is_live(thread->managed) &&
            !(thread->managed->state & THREAD_BACKGROUND))
            wait_link(builder, node, thread_node(builder->graph, thread));
    struct thread *finalizer = busy_finalizer(target);
    if (!node->needs && finalizer)
        wait_link(builder, node, thread_node(builder->graph, finalizer));
    node->unknown = !node->needs;
    return node;
}

/* The handlers of ProcessExit run on the finalizer thread. */
struct wait_node *read_exit(struct blocked_call *call)
{
    /* NativeAOT waits in managed code once Main has returned. */
    if (strcmp(method_callee(call->builder->target, call->frame->method)->name, "WaitForForegroundThreads") == 0)
        return exit_after_main(call->builder, call->thread);
    struct thread *finalizer = busy_finalizer(call->builder->target);
    return wait_lock_node(call->builder, WAIT_EXIT, 0, finalizer == call->thread ? NULL : finalizer, false);
}

/* The image of the innermost native frame outside the C library. */
static const struct image *calling_image(struct target *target, struct thread *thread)
{
    const struct stack *stack = thread_stack(target, thread);
    const struct image *c_library = NULL;
    for (size_t i = stack->first; i < stack->frames.count && stack->frames.items[i].kind != FRAME_MANAGED; i++) {
        const struct image *image = process_image_at(target->process, frame_instruction(&stack->frames.items[i]));
        c_library = c_library ? c_library : image;
        if (stack->frames.items[i].kind == FRAME_NATIVE && image != c_library)
            return image;
    }
    return NULL;
}

static bool sleeps_in_runtime(struct target *target, struct thread *thread)
{
    return thread_blocking(target, thread) == BLOCKING_FOREVER &&
           calling_image(target, thread) == target->runtime_image;
}

static bool is_collecting(struct target *target)
{
    const struct thread_store *store = clr_thread_store(target->clr);
    return store->suspender || heap_shape(target->heap)->moving_objects || (store->holder_os_id && !store->holder);
}

/*
 * A collection needs the thread that suspends the runtime, each thread in cooperative mode, and each of the server GC's
 * threads. One that sleeps in the runtime is only waiting for the others.
 */
static void link_collectors(struct wait_builder *builder, struct wait_node *node)
{
    struct target *target = builder->target;
    const struct thread_store *store = clr_thread_store(target->clr);
    struct thread *suspender = target_thread_at(target, store->suspender);
    suspender = suspender ? suspender : target_thread_with_id(target, store->holder_os_id);
    for (struct thread *thread = target->threads.items; thread < target->threads.items + target->os_thread_count;
         thread++) {
        bool is_needed = thread == suspender || (thread->managed && thread->managed->cooperative) ||
                         thread_role(target, thread) == ROLE_GC;
        if (is_needed && !sleeps_in_runtime(target, thread))
            wait_link(builder, node, thread_node(builder->graph, thread));
    }
    node->guessed = true;
    node->unknown = !node->needs;
}

static bool has_stopped_gc_thread(struct target *target)
{
    for (struct thread *thread = target->threads.items; thread < target->threads.items + target->os_thread_count;
         thread++)
        if (thread_role(target, thread) == ROLE_GC && thread_kernel_wait(target, thread).blocked == BLOCKED_YES &&
            calling_image(target, thread) != target->runtime_image)
            return true;
    return false;
}

struct wait_node *find_runtime_wait(struct wait_builder *builder, struct thread *thread)
{
    struct target *target = builder->target;
    if (!target->clr || !thread->managed || thread_kernel_wait(target, thread).purpose != PURPOSE_SIGNAL ||
        calling_image(target, thread) != target->runtime_image)
        return NULL;
    const struct stack *stack = thread_stack(target, thread);
    if (!has_managed_frames(stack))
        return thread_role(target, thread) == ROLE_MAIN && !stack->ending ? exit_after_main(builder, thread) : NULL;
    if (!sleeps_in_runtime(target, thread) || thread->managed->state & THREAD_INTERRUPTIBLE)
        return NULL;
    struct wait_node *node = wait_node_find(builder, WAIT_GC, 0);
    /* The server GC's first thread starts each collection, so without it none begins. */
    if (!node && (is_collecting(target) || (heap_shape(target->heap)->server && has_stopped_gc_thread(target))))
        link_collectors(builder, node = wait_node_at(builder, WAIT_GC, 0, NULL));
    return node;
}

static bool was_woken(struct target *target, struct thread *thread)
{
    struct futex_wait futex;
    uint32_t now;
    return target->process->system != SYSTEM_MACOS && thread_futex_wait(target, thread, &futex) &&
           process_read_u32(target->process, futex.address, &now) && now != futex.value;
}

bool waits_for_runtime_chore(struct wait_builder *builder, struct thread *thread)
{
    struct target *target = builder->target;
    return thread->managed && !(thread->managed->state & THREAD_INTERRUPTIBLE) && sleeps_in_runtime(target, thread) &&
           has_managed_frames(thread_stack(target, thread)) && (builder->some_thread_runs || was_woken(target, thread));
}
