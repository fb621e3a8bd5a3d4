#include "clr/heap_walk.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    OBJECT_HEAD_SIZE = 16, /* the MethodTable pointer and an array's length */
    OBJECTS_TO_CONFIRM = 4,
    LEAST_SIZE_TO_POPULATE = 256 << 10,
};

struct heap_walker *heap_walker_create(struct clr *clr)
{
    struct heap_walker *walker = allocate(1, sizeof *walker);
    walker->clr = clr;
    walker->length_offset = clr_value(clr, ArrayBase_m_NumComponents) % (OBJECT_HEAD_SIZE - sizeof(uint32_t));
    clr_gc_heap(clr);
    return walker;
}

static void move_to(struct heap_walker *walker, uint64_t address)
{
    const struct gc_heap *heap = walker->clr->gc_heap;
    size_t low = 0, high = heap->gaps.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (heap->gaps.items[middle].start < address)
            low = middle + 1;
        else
            high = middle;
    }
    walker->gap = low;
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

static enum validity learn_sizes(struct heap_walker *walker, uint64_t address)
{
    struct object_sizes *sizes = heap_walker_sizes(walker, address);
    if (address && sizes->method_table == address)
        return VALID;
    struct method_table table;
    pthread_mutex_lock(&walker->clr->lock);
    enum validity validity = method_table_validity(walker->clr, address);
    if (validity == VALID && (!method_table_read(walker->clr, address, &table) || table.base_size < OBJECT_HEAD_SIZE))
        validity = INVALID;
    pthread_mutex_unlock(&walker->clr->lock);
    if (validity == VALID)
        *sizes = (struct object_sizes){address, table.base_size, table.component_size};
    return validity;
}

void heap_walk_pass_gaps(struct heap_walker *walker)
{
    const struct gc_heap *heap = walker->clr->gc_heap;
    for (; walker->gap < heap->gaps.count && heap->gaps.items[walker->gap].start <= walker->address; walker->gap++)
        if (heap->gaps.items[walker->gap].start == walker->address &&
            heap->gaps.items[walker->gap].end > walker->address)
            walker->address = heap->gaps.items[walker->gap].end;
}

static void open_window(struct heap_walker *walker)
{
    const struct gc_heap *heap = walker->clr->gc_heap;
    struct bytes view = dump_view(walker->clr->process->dump, walker->address);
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

bool heap_walk_next_slowly(struct heap_walker *walker, struct heap_object *object)
{
    const struct dump *dump = walker->clr->process->dump;
    heap_walk_pass_gaps(walker);
    uint64_t address = walker->address;
    if (address >= walker->segment->end)
        return stop(walker, HEAP_END);
    if (address >= walker->clear_until)
        open_window(walker);
    if (!dump_read(dump, address, &walker->found, sizeof walker->found))
        return stop(walker, HEAP_ABSENT);
    uint64_t table = walker->found & ~(uint64_t)OBJECT_MARK_BITS;
    enum validity validity = learn_sizes(walker, table);
    if (validity != VALID)
        return stop(walker, validity == INVALID ? HEAP_BAD_METHOD_TABLE : HEAP_ABSENT);
    const struct object_sizes *sizes = heap_walker_sizes(walker, table);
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

/* A field can hold a MethodTable pointer too, so one object proves nothing. */
static bool starts_a_run(struct heap_walker *walker, uint64_t address)
{
    struct heap_object object;
    move_to(walker, address);
    for (unsigned count = 0; count < OBJECTS_TO_CONFIRM; count++)
        if (!heap_walk_next_slowly(walker, &object))
            return walker->stop == HEAP_END;
    return true;
}

static bool is_gap(const struct heap_walker *walker, size_t *gap, uint64_t address)
{
    const struct gc_heap *heap = walker->clr->gc_heap;
    while (*gap < heap->gaps.count && heap->gaps.items[*gap].start < address)
        ++*gap;
    return *gap < heap->gaps.count && heap->gaps.items[*gap].start == address;
}

/* The next word from `address` on that points outside the GC heap, as a MethodTable pointer does. */
static uint64_t next_candidate(const struct heap_walker *walker, size_t *gap, uint64_t address, uint64_t end)
{
    const struct dump *dump = walker->clr->process->dump;
    for (size_t index = dump_segment_index(dump, address); index < dump->segments.count && address < end; index++) {
        const struct dump_segment *segment = &dump->segments.items[index];
        if (address < segment->start)
            address = (segment->start + 7) & ~UINT64_C(7);
        for (; address < end && address - segment->start < segment->bytes.size; address += 8) {
            uint64_t word = bytes_u64(segment->bytes, address - segment->start);
            if (is_gap(walker, gap, address) ||
                (word > UINT16_MAX && !(word >> 48) && !gc_heap_segment_at(walker->clr->gc_heap, word)))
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

/* Large objects are mostly stepped over, so their pages are left alone. */
void heap_populate(struct clr *clr, const struct heap_segment *segment, uint64_t begin, uint64_t end)
{
#ifdef MADV_POPULATE_READ
    struct bytes view = dump_view(clr->process->dump, begin);
    size_t size = view.size < end - begin ? view.size : end - begin;
    size_t into_page = (uintptr_t)view.data % (size_t)getpagesize();
    if (size >= LEAST_SIZE_TO_POPULATE && segment->generation <= GENERATION_2)
        (void)madvise((void *)(view.data - into_page), size + into_page, MADV_POPULATE_READ);
#else
    (void)clr, (void)segment, (void)begin, (void)end;
#endif
}

/* A walker's place in its window, small enough to stay in registers. */
struct run {
    const uint8_t *origin, *bytes, *last, *stop;
    uint64_t count;
};

static inline struct run run_start(const struct heap_walker *walker, uint64_t limit)
{
    uint64_t until = walker->clear_until < limit ? walker->clear_until : limit;
    if (walker->address >= until)
        return (struct run){0};
    const uint8_t *origin = walker->window + (walker->address - walker->window_start);
    return (struct run){.origin = origin, .bytes = origin, .stop = origin + (until - walker->address)};
}

static inline bool run_step(struct heap_walker *walker, struct run *run)
{
    uint64_t table;
    uint32_t length;
    memcpy(&table, run->bytes, sizeof table);
    memcpy(&length, run->bytes + walker->length_offset, sizeof length);
    __builtin_prefetch((const void *)((uintptr_t)run->bytes + HEAP_PREFETCH_DISTANCE));
    const struct object_sizes *sizes = heap_walker_sizes(walker, table);
    uint64_t size = object_size_of(sizes, length);
    if (sizes->method_table != (table & ~(uint64_t)OBJECT_MARK_BITS) || !size ||
        size >= (uint64_t)(run->stop - run->bytes))
        return false;
    run->last = run->bytes;
    run->bytes += size;
    run->count++;
    return true;
}

static inline uint64_t run_finish(struct heap_walker *walker, const struct run *run)
{
    if (run->count) {
        walker->previous = walker->address + (uint64_t)(run->last - run->origin);
        walker->address += (uint64_t)(run->bytes - run->origin);
    }
    return run->count;
}

/* Takes the object at which a run ends. */
static bool take_one(struct heap_walker *walker, uint64_t limit, uint64_t *count)
{
    struct heap_object object;
    bool taken = walker->address < limit && heap_walk_next(walker, &object);
    *count += taken;
    return taken;
}

uint64_t heap_walk_count(struct heap_walker *walker, uint64_t limit)
{
    uint64_t count = 0;
    while (take_one(walker, limit, &count)) {
        struct run run = run_start(walker, limit);
        while (run.origin && run_step(walker, &run))
            ;
        count += run_finish(walker, &run);
    }
    return count;
}

void heap_walk_count_two(struct heap_walker *const walkers[2], const uint64_t limits[2], uint64_t counts[2])
{
    struct heap_walker *one = walkers[0], *other = walkers[1];
    while (take_one(one, limits[0], &counts[0]) && take_one(other, limits[1], &counts[1])) {
        struct run first = run_start(one, limits[0]), second = run_start(other, limits[1]);
        if (first.origin && second.origin)
            while (run_step(one, &first) && run_step(other, &second))
                ;
        counts[0] += run_finish(one, &first);
        counts[1] += run_finish(other, &second);
    }
}
