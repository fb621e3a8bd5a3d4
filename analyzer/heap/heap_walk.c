#include "heap/heap_walk.h"

#include "clr/threads/thread_store.h"

enum {
    OBJECT_HEAD_SIZE = 16, /* the MethodTable pointer and an array's length */
    OBJECTS_TO_CONFIRM = 4,
};

struct heap_walker *heap_walker_create(struct heap *heap)
{
    struct heap_walker *walker = allocate(1, sizeof *walker);
    walker->heap = heap;
    walker->length_offset =
        clr_value_or_zero(heap->clr, ArrayBase_m_NumComponents) % (OBJECT_HEAD_SIZE - sizeof(uint32_t));
    heap_shape(heap);
    return walker;
}

static void move_to(struct heap_walker *walker, uint64_t address)
{
    walker->gap = vector_lower_bound(&walker->heap->shape->gaps, start, address);
    walker->address = address;
    walker->clear_until = 0;
}

void heap_walk_start_at(struct heap_walker *walker, const struct heap_segment *segment, uint64_t address)
{
    walker->segment = segment;
    walker->previous = 0;
    move_to(walker, address);
}

void heap_walk_start(struct heap_walker *walker, const struct heap_segment *segment)
{
    heap_walk_start_at(walker, segment, segment->start);
}

static enum validity learn_sizes(struct heap_walker *walker, uint64_t address, struct object_sizes *sizes)
{
    if (address && sizes->method_table == address)
        return VALID;
    struct method_table table;
    pthread_mutex_lock(&walker->heap->lock);
    enum validity validity = method_table_validity(walker->heap->clr, address);
    if (validity == VALID &&
        (!method_table_read(walker->heap->clr, address, &table) || table.base_size < OBJECT_HEAD_SIZE))
        validity = INVALID;
    pthread_mutex_unlock(&walker->heap->lock);
    if (validity == VALID)
        *sizes = (struct object_sizes){address, table.base_size, table.component_size};
    return validity;
}

void heap_walk_pass_gaps(struct heap_walker *walker)
{
    const struct gc_heap *heap = walker->heap->shape;
    for (; walker->gap < heap->gaps.count && heap->gaps.items[walker->gap].start <= walker->address; walker->gap++)
        if (heap->gaps.items[walker->gap].start == walker->address &&
            heap->gaps.items[walker->gap].end > walker->address)
            walker->address = heap->gaps.items[walker->gap].end;
}

static void open_window(struct heap_walker *walker)
{
    const struct gc_heap *heap = walker->heap->shape;
    struct bytes view = dump_view(walker->heap->clr->process->dump, walker->address);
    walker->window = view.data;
    walker->window_start = walker->address;
    walker->clear_until = view.size >= OBJECT_HEAD_SIZE ? walker->address + view.size - OBJECT_HEAD_SIZE + 1 : 0;
    if (walker->clear_until > walker->segment->end)
        walker->clear_until = walker->segment->end;
    if (walker->gap < heap->gaps.count && walker->clear_until > heap->gaps.items[walker->gap].start)
        walker->clear_until = heap->gaps.items[walker->gap].start;
}

static bool stop(struct heap_walker *walker, enum heap_stop reason)
{
    walker->stop = reason;
    return false;
}

bool heap_walk_next(struct heap_walker *walker, struct heap_object *object)
{
    const struct dump *dump = walker->heap->clr->process->dump;
    heap_walk_pass_gaps(walker);
    uint64_t address = walker->address;
    if (address >= walker->segment->end)
        return stop(walker, HEAP_END);
    if (address >= walker->clear_until)
        open_window(walker);
    if (!dump_read(dump, address, &walker->found, sizeof walker->found))
        return stop(walker, HEAP_ABSENT);
    uint64_t table = walker->found & ~(uint64_t)OBJECT_MARK_BITS;
    struct object_sizes *sizes = &walker->sizes[(table >> 3) % COUNT_OF(walker->sizes)];
    enum validity validity = learn_sizes(walker, table, sizes);
    /* Zeros may be the unused allocation context of a thread that the dump lacks. */
    if (!table && clr_thread_store(walker->heap->clr)->ending == LIST_ABSENT)
        return stop(walker, HEAP_ABSENT);
    if (validity != VALID)
        return stop(walker, validity == INVALID ? HEAP_BAD_METHOD_TABLE : HEAP_ABSENT);
    uint32_t length = 0;
    if (sizes->component && !dump_read(dump, address + walker->length_offset, &length, sizeof length))
        return stop(walker, HEAP_ABSENT);
    uint64_t size = object_size_of(sizes, length);
    if (size > walker->segment->end - address)
        return stop(walker, HEAP_BAD_SIZE);
    *object = (struct heap_object){address, table, size};
    walker->previous = address;
    walker->address = address + size;
    return true;
}

/* A field can hold a MethodTable pointer too, so several objects must follow each other. */
static bool starts_a_run(struct heap_walker *walker, uint64_t address)
{
    struct heap_object object;
    move_to(walker, address);
    for (unsigned count = 0; count < OBJECTS_TO_CONFIRM; count++)
        if (!heap_walk_next(walker, &object))
            return walker->stop == HEAP_END;
    return true;
}

static bool is_gap(const struct heap_walker *walker, size_t *gap, uint64_t address)
{
    const struct gc_heap *heap = walker->heap->shape;
    while (*gap < heap->gaps.count && heap->gaps.items[*gap].start < address)
        ++*gap;
    return *gap < heap->gaps.count && heap->gaps.items[*gap].start == address;
}

/* The next word from `address` on that points outside the GC heap, as a MethodTable pointer does. */
static uint64_t next_candidate(const struct heap_walker *walker, size_t *gap, uint64_t address, uint64_t end)
{
    const struct dump *dump = walker->heap->clr->process->dump;
    for (size_t index = dump_segment_index(dump, address); index < dump->segments.count && address < end; index++) {
        const struct dump_segment *segment = &dump->segments.items[index];
        if (address < segment->start)
            address = (segment->start + 7) & ~UINT64_C(7);
        for (; address < end && address - segment->start < segment->bytes.size; address += 8) {
            uint64_t word = bytes_u64(segment->bytes, address - segment->start);
            if (is_gap(walker, gap, address) ||
                (word > UINT16_MAX && !(word >> 48) && !gc_heap_segment_at(walker->heap->shape, word)))
                return address;
        }
    }
    return end;
}

bool heap_walk_resume_before(struct heap_walker *walker, uint64_t end)
{
    uint64_t address = walker->address;
    size_t gap = walker->gap;
    while (address < end) {
        address = next_candidate(walker, &gap, address + 8, end);
        if (address < end && starts_a_run(walker, address))
            break;
    }
    move_to(walker, address);
    walker->previous = 0;
    return address < end;
}

bool heap_walk_resume(struct heap_walker *walker)
{
    return heap_walk_resume_before(walker, walker->segment->end);
}
