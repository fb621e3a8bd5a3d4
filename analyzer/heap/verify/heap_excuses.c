#include "heap/verify/heap_excuses.h"

#include "heap/verify/bookkeeping.h"

enum {
    /* The allocator hands out more than this, so a shorter break is not memory that it is preparing. */
    LONGEST_SMALL_BREAK = 1024,
    LONGEST_STRETCH = 8192 + 2 * MIN_OBJECT_SIZE,
};

static const char ALLOCATING[] = "a thread is allocating in part of the heap";
static const char SWEEPING[] = "a background GC is sweeping part of the heap";

/* The allocation pointer moves first, and the MethodTable pointer and length are written afterwards. */
static bool is_being_allocated(const struct gc_heap *shape, const struct heap_break *broken)
{
    for (size_t i = vector_upper_bound(&shape->gaps, start, broken->address);
         !broken->found && i < shape->gaps.count && shape->gaps.items[i].start <= broken->resumed; i++)
        if (shape->gaps.items[i].in_use)
            return true;
    return false;
}

/* The allocator extends the segment first, and then clears the new memory. Until then, dead objects lie there. */
static bool is_in_unclaimed_stretch(const struct gc_heap *shape, const struct heap_segment *segment, uint64_t address)
{
    size_t gap = vector_lower_bound(&shape->gaps, start, address);
    return segment->ephemeral && segment->end - address <= LONGEST_STRETCH &&
           (gap == shape->gaps.count || shape->gaps.items[gap].start > segment->end);
}

/* Each heap's young segments are swept first, and are not flagged afterwards. */
static bool awaits_sweep(const struct excuses *excuses, const struct heap_segment *segment)
{
    const struct gc_heap *shape = excuses->scan->shape;
    if (!shape->background_sweeping || segment->frozen)
        return false;
    /* The flags of the last sweep are cleared while the threads are still stopped. */
    if (excuses->activity.collecting)
        return true;
    return segment->generation >= GENERATION_2 ? !segment->swept : !shape->heaps[segment->heap].has_swept_segment;
}

static bool is_free_space(struct heap *heap, uint64_t address)
{
    struct typed_object object;
    return typed_object_read(heap, address, &object) && object.type->is_free;
}

const char *excuse_break(const struct excuses *excuses, const struct heap_segment *segment,
                         const struct heap_break *broken)
{
    const struct heap_scan *scan = excuses->scan;
    if (broken->stop == HEAP_ABSENT)
        return "the dump lacks part of the GC heap";
    /* Early releases of .NET 8 froze objects of collectible types, which then outlived their types. */
    if (segment->frozen && broken->found % 8 == 0 && broken->found >> 32 && !(broken->found >> 47))
        return "a frozen object has outlived its type";
    /* The sweep writes the type of free space before its length. It does so in one place at a time. */
    if (awaits_sweep(excuses, segment) && excuses->break_count <= scan->shape->heap_count &&
        is_free_space(scan->heap, broken->stop == HEAP_BAD_SIZE ? broken->address : broken->previous))
        return SWEEPING;
    bool takes_new_objects = segment->generation == GENERATION_0 || segment->generation > GENERATION_2 ||
                             segment->ephemeral || segment->frozen;
    bool small = broken->found && broken->resumed - broken->address < LONGEST_SMALL_BREAK;
    bool may_be_new = (takes_new_objects && !small) || is_in_unclaimed_stretch(scan->shape, segment, broken->address);
    return is_being_allocated(scan->shape, broken) || (may_be_new && excuses->activity.in_runtime) ? ALLOCATING : NULL;
}

struct excuses excuses_create(const struct heap_scan *scan, struct heap_activity activity)
{
    struct excuses excuses = {scan, activity, 0, allocate(scan->shape->segments.count + 1, sizeof(const char *))};
    excuses.activity.collecting |= scan->met_marks;
    vector_each (piece, &scan->pieces)
        excuses.break_count += awaits_sweep(&excuses, piece->segment) ? piece->break_count : 0;
    vector_each (piece, &scan->pieces) {
        const char **reason = &excuses.of_segment[piece->segment - scan->shape->segments.items];
        vector_each (broken, &piece->breaks)
            if (!*reason && !is_being_allocated(scan->shape, broken))
                *reason = excuse_break(&excuses, piece->segment, broken);
    }
    return excuses;
}

/* Why the object may be a dead one, whose references and sync block the GC no longer keeps. */
static const char *may_be_stale(const struct excuses *excuses, const struct typed_object *holder)
{
    const struct gc_heap *shape = excuses->scan->shape;
    const struct heap_segment *segment = gc_heap_segment_at(shape, holder->address);
    if (excuses->of_segment[segment - shape->segments.items])
        return excuses->of_segment[segment - shape->segments.items];
    if (awaits_sweep(excuses, segment) && !is_marked_in_background(excuses->scan->heap, holder->address))
        return SWEEPING;
    bool ends_large_segment = segment->generation > GENERATION_2 && segment->end - holder->address < holder->size + 8;
    return excuses->activity.in_runtime &&
                   (ends_large_segment || is_in_unclaimed_stretch(shape, segment, holder->address))
               ? ALLOCATING
               : NULL;
}

/* Why the walk may have missed a sound object at this address. */
static const char *may_be_unseen(const struct excuses *excuses, uint64_t address)
{
    const struct gc_heap *shape = excuses->scan->shape;
    const struct heap_segment *segment = gc_heap_segment_at(shape, address);
    if (!segment)
        return shape->problem;
    struct typed_object object;
    if (!typed_object_read(excuses->scan->heap, address, &object) || object.type->is_free)
        return NULL;
    /* The allocator gives a thread its new pointer and its new limit one after the other. */
    vector_each (gap, &shape->gaps)
        if (excuses->activity.in_runtime && address >= gap->start && address < gap->end)
            return ALLOCATING;
    return excuses->of_segment[segment - shape->segments.items];
}

/* A GC frees the sync blocks of dead objects as soon as it has finished marking. */
static bool may_have_lost_sync_block(const struct excuses *excuses, const struct typed_object *object)
{
    const struct gc_heap *shape = excuses->scan->shape;
    /* Not every release shows that the server GC has stopped the threads. */
    bool in_background = shape->server && (shape->background_marking || shape->background_sweeping);
    return excuses->activity.collecting ||
           (in_background && object && !is_marked_in_background(excuses->scan->heap, object->address));
}

const char *excuse_error(const struct excuses *excuses, const struct typed_object *holder,
                         const struct object_error *error)
{
    const char *stale = holder ? may_be_stale(excuses, holder) : NULL;
    switch (error->fault) {
    case FAULT_MISSING_CARD:
        return stale ? stale : excuses->activity.in_runtime ? "a thread may be about to set a card" : NULL;
    case FAULT_SYNC_BLOCK:
        return stale || !may_have_lost_sync_block(excuses, holder) ? stale : "a GC is freeing sync blocks";
    case FAULT_HEADER:
    case FAULT_THIN_LOCK:
        return stale == SWEEPING ? NULL : stale;
    default:
        if (error->value % 8 || !gc_heap_may_hold(excuses->scan->shape, error->value))
            return stale == SWEEPING ? NULL : stale;
        return stale ? stale : may_be_unseen(excuses, error->value);
    }
}
