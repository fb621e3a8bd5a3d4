#include "target/roots.h"

#include "base/budgets.h"
#include "clr/objects/statics.h"
#include "target/address_index.h"
#include "target/stacks.h"

/* A signal's handler runs on a stack of its own. */
static uint64_t top_of_stack(struct target *target, struct thread *thread)
{
    vector_each (frame, &thread_stack(target, thread)->frames)
        if (thread_stack_holds(thread->managed, frame->sp))
            return frame->sp;
    return thread->managed->stack_base;
}

void add_register_words(struct target *target, struct thread *thread, root_list *roots)
{
    const struct gc_heap *heap = heap_shape(target->heap);
    for (unsigned number = 0; thread->os && number < target->dump->arch->register_count; number++) {
        uint64_t value = thread->os->registers.value[number];
        if (register_known(&thread->os->registers, number) && gc_heap_segment_at(heap, value))
            vector_push(roots, (struct root){ROOT_REGISTER, .place = number, .value = value, .thread = thread});
    }
}

void add_stack_words(struct target *target, struct thread *thread, uint64_t start, uint64_t end, root_list *roots)
{
    const struct gc_heap *heap = heap_shape(target->heap);
    for (uint64_t slot = start & ~UINT64_C(7), value;
         slot < end && slot + 8 - start <= MAX_STACK_ROOT_SEARCH && dump_read(target->dump, slot, &value, sizeof value);
         slot += 8)
        if (gc_heap_segment_at(heap, value))
            vector_push(roots, (struct root){ROOT_STACK, .place = slot, .value = value, .thread = thread});
}

void thread_roots(struct target *target, struct thread *thread, uint64_t start, uint64_t end, root_list *roots)
{
    add_register_words(target, thread, roots);
    if (!end && thread->os && thread->managed) {
        start = top_of_stack(target, thread);
        end = thread->managed->stack_base;
    }
    add_stack_words(target, thread, start, end, roots);
}

static void add_finalizer_queues(struct target *target, root_list *roots)
{
    for (unsigned heap = 0; heap < heap_shape(target->heap)->heap_count; heap++) {
        struct finalize_queue queue;
        uint64_t object;
        if (!heap_finalize_queue(target->heap, heap, &queue))
            continue;
        for (uint64_t slot = queue.ready.start;
             slot < queue.ready.end && (object = clr_pointer_or_zero(target->clr, slot)) != 0; slot += 8)
            vector_push(roots, (struct root){ROOT_FINALIZER_QUEUE, .place = slot, .value = object});
    }
}

root_list target_roots(struct target *target, const handle_list *handles, bool with_stacks)
{
    root_list roots = {0};
    vector_each (handle, handles)
        if (handle_is_strong(handle->kind))
            vector_push(&roots, (struct root){ROOT_HANDLE, handle->kind, handle->address, .value = handle->object});
    add_finalizer_queues(target, &roots);
    vector_each (thread, &target->threads) {
        if (!thread->managed || !clr_thread_is_live(thread->managed))
            continue;
        uint64_t slot = thread_statics_slot(target->clr, thread->managed),
                 statics = clr_pointer_or_zero(target->clr, slot);
        if (statics)
            vector_push(&roots, (struct root){ROOT_THREAD_STATICS, .place = slot, .value = statics, .thread = thread});
        if (with_stacks)
            thread_gc_roots(target, thread, &roots);
    }
    return roots;
}

/* A slot in one of the runtime's native frames counts for the managed caller, whose argument or register it saves. */
const struct frame *root_frame(struct target *target, const struct root *root)
{
    if (root->frame)
        return root->frame;
    const struct frame *managed = NULL, *holder = NULL;
    vector_each (frame, &thread_stack(target, root->thread)->frames) {
        if (frame->kind == FRAME_RUNTIME || !thread_stack_holds(root->thread->managed, frame->sp))
            continue;
        bool passed = root->kind == ROOT_REGISTER || frame->sp > root->place;
        if (passed && holder && holder->kind == FRAME_MANAGED)
            return holder;
        if (passed && frame->kind == FRAME_MANAGED)
            return frame;
        holder = passed ? holder : frame;
        managed = frame->kind == FRAME_MANAGED ? frame : managed;
    }
    return managed;
}

/* A stale word can point to the old copy of an object that the GC moved. That copy now lies inside free space. */
bool root_object(struct target *target, const struct root *root, struct typed_object *object)
{
    const struct heap_segment *segment = gc_heap_segment_at(heap_shape(target->heap), root->value);
    struct heap_object holder;
    return typed_object_read(target->heap, root->value, object) && !object->type->is_free &&
           (!indexed_object_at(target, segment, root->value, &holder) || holder.address == root->value);
}

struct object_set target_live_objects(struct target *target, struct heap_scan *scan,
                                      const struct hidden_references *hidden)
{
    root_list roots = target_roots(target, &hidden->handles, true);
    address_list values = {0};
    vector_each (root, &roots)
        vector_push(&values, root->value);
    struct object_set live = objects_reachable_from(scan, hidden, &values);
    vector_free(&values);
    vector_free(&roots);
    return live;
}
