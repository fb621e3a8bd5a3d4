#include "heap/neighbours.h"

enum {
    STEPS_BETWEEN_REPORTS = 1 << 16,
};

struct neighbours heap_neighbours(struct heap *heap, const struct heap_segment *segment, uint64_t address,
                                  struct heap_progress progress)
{
    struct neighbours found = {0};
    struct heap_walker *walker = heap_walker_create(heap);
    heap_walk_start(walker, segment);
    for (uint64_t steps = 1; !found.next.address; steps++) {
        struct heap_object object;
        if (steps % STEPS_BETWEEN_REPORTS == 0 &&
            progress.report(progress.context, walker->address - segment->start, segment->end - segment->start))
            break;
        if (!heap_walk_next(walker, &object)) {
            found.damaged = walker->stop == HEAP_END || found.damaged ? found.damaged : walker->address;
            if (walker->stop == HEAP_END || !heap_walk_resume(walker))
                break;
        } else if (object.address < address) {
            found = (struct neighbours){.before = object};
        } else {
            *(object.address == address ? &found.current : &found.next) = object;
        }
    }
    free(walker);
    return found;
}

const char *reference_problem(struct heap *heap, uint64_t reference)
{
    struct clr *clr = heap->clr;
    uint64_t table;
    const struct gc_heap *shape = heap_shape(heap);
    if (!reference || shape->moving_objects)
        return NULL;
    if (shape->saved && !shape->problem && !gc_heap_segment_at(shape, reference))
        return "not in the GC heap";
    if (!dump_read(clr->process->dump, reference, &table, sizeof table))
        return NULL;
    table &= ~(uint64_t)OBJECT_MARK_BITS;
    if (reference % 8 || method_table_validity(clr, table) == INVALID)
        return "no object starts there";
    return table == clr_global_or_zero(clr, global_g_pFreeObjectMethodTable) ? "free space" : NULL;
}
