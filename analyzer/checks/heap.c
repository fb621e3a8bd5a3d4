/* Each object must start with a MethodTable pointer, whose sizes lead to the next object. */

#include "base/budgets.h"
#include "base/parallel.h"
#include "checks/check.h"
#include "checks/heap_fault.h"
#include "clr/types/names.h"
#include "target/crash.h"

enum {
    /* Less than any stretch that the allocator hands out, so one that is being set up leaves a longer break. */
    LONGEST_SMALL_BREAK = 1024,
    LONGEST_STRETCH = 8192 + 2 * MIN_OBJECT_SIZE,
    LEAST_WORK_FOR_THREADS = 4 << 20,
};

struct segment_walk {
    const struct heap_segment *segment;
    uint64_t limit, objects;
    VECTOR(struct heap_break) breaks;
};

struct heap_check {
    struct heap *heap;
    VECTOR(struct segment_walk) walks;
    struct heap_walker **walkers;
    size_t walker_count;
    uint64_t planned_size;
    bool cut_short;
    struct parallel_job *job; /* NULL for a small heap */
};

static void walk_segment(void *context, size_t worker, size_t index)
{
    struct heap_check *state = context;
    struct segment_walk *walk = &state->walks.items[index];
    if (!state->walkers[worker])
        state->walkers[worker] = heap_walker_create(state->heap);
    struct heap_walker *walker = state->walkers[worker];
    heap_map_pages(state->heap, walk->segment, walk->segment->start, walk->limit);
    heap_walk_start(walker, walk->segment);
    while (walk->breaks.count < MAX_BREAKS_IN_A_SEGMENT) {
        walk->objects += heap_walk_count(walker, walk->limit);
        if (walker->address >= walk->limit)
            break;
        struct heap_break found = {walker->stop, walker->address, walker->found, walker->previous, 0};
        heap_walk_resume(walker);
        found.resumed = walker->address;
        vector_push(&walk->breaks, found);
    }
    heap_unmap_pages(state->heap, walk->segment, walk->segment->start, walk->limit);
}

/* A thread in cooperative mode can be anywhere in the allocator; so can one that the allocator has made to wait. */
static bool someone_may_be_allocating(struct check *check)
{
    const struct crash *crash = target_crash(check->target);
    vector_each (thread, &check->target->threads) {
        if (!thread->managed || !thread->os ||
            (crash && crash->thread == thread && thread_stack(check->target, thread)->first))
            continue;
        const struct stack *stack = thread_stack(check->target, thread);
        bool in_runtime = stack->frames.count && stack->frames.items[0].kind != FRAME_MANAGED;
        if (in_runtime &&
            (thread->managed->cooperative || (thread->os->system_call < 0 && check->target->dump->format == DUMP_ELF &&
                                              check->target->dump->arch->id == ARCH_X64)))
            return true;
    }
    return false;
}

/* The allocation pointer moves first, and the MethodTable pointer and length are written afterwards. */
static bool is_being_allocated(struct check *check, const struct heap_break *broken)
{
    vector_each (thread, &check->target->threads) {
        const struct clr_thread *managed = thread->managed;
        if (managed && managed->cooperative && broken->address < managed->allocation_pointer &&
            broken->resumed >= managed->allocation_pointer && !broken->found)
            return true;
    }
    return false;
}

/* The segment's end moves before the new stretch is cleared or given to its thread, so dead objects still lie there. */
static bool is_in_unclaimed_stretch(struct check *check, const struct heap_segment *segment, uint64_t address)
{
    if (!segment->ephemeral || segment->end - address > LONGEST_STRETCH)
        return false;
    vector_each (gap, &heap_shape(check->target->heap)->gaps)
        if (gap->start >= address && gap->start <= segment->end)
            return false;
    return true;
}

static const char *excuse(struct check *check, const struct heap_segment *segment, const struct heap_break *broken)
{
    bool old = segment->generation >= GENERATION_2;
    bool takes_new_objects = segment->generation == GENERATION_0 || segment->generation > GENERATION_2 ||
                             segment->ephemeral || segment->frozen;
    bool small = broken->found && broken->resumed - broken->address < LONGEST_SMALL_BREAK;
    if (broken->stop == HEAP_ABSENT)
        return "the dump lacks part of the GC heap";
    /* Early releases of .NET 8 froze objects of collectible types, which then outlived their types. */
    if (segment->frozen && broken->found % 8 == 0 && broken->found >> 32 && !(broken->found >> 47))
        return "a frozen object has outlived its type";
    if (old && heap_shape(check->target->heap)->background_sweeping)
        return "a background GC is sweeping part of the heap";
    bool may_be_new = (takes_new_objects && !small) || is_in_unclaimed_stretch(check, segment, broken->address);
    if (is_being_allocated(check, broken) || (may_be_new && someone_may_be_allocating(check)))
        return "a thread is allocating in part of the heap";
    return NULL;
}

/* A type one bit away, of the very size that leads to the next sound object. */
static uint64_t guess_method_table(struct clr *clr, const struct heap_break *broken)
{
    uint32_t length = (uint32_t)clr_read_or_zero(clr, broken->address, ArrayBase_m_NumComponents);
    for (unsigned bit = 3; bit < 64; bit++) {
        struct method_table table;
        uint64_t guess = broken->found ^ UINT64_C(1) << bit;
        if (method_table_validity(clr, guess) == VALID && method_table_read(clr, guess, &table) &&
            broken->address +
                    object_size_of(&(struct object_sizes){guess, table.base_size, table.component_size}, length) ==
                broken->resumed)
            return guess;
    }
    return 0;
}

static void report(struct check *check, const struct heap_break *broken)
{
    if (!should_report(check, FINDING_OBJECT_BAD_METHOD_TABLE, broken->address))
        return;
    struct finding *finding = add_finding(
        check, FINDING_OBJECT_BAD_METHOD_TABLE, "the object at 0x%" PRIx64 " has a corrupted %s", broken->address,
        broken->stop == HEAP_BAD_SIZE ? "length or MethodTable pointer" : "MethodTable pointer");
    const char *previous_type = broken->previous ? object_type_name(check->clr, broken->previous) : NULL;
    add_evidence(finding, "address", json_address(broken->address));
    add_bad_pointer(check, finding, broken->address, broken->found, guess_method_table(check->clr, broken));
    add_evidence(finding, "previous_object", broken->previous ? json_address(broken->previous) : json_null());
    add_evidence(finding, "previous_type", json_text(previous_type));
    add_evidence(finding, "skipped_bytes", json_id(broken->resumed ? broken->resumed - broken->address : 0));
    if (broken->previous)
        add_detail(check, finding, "the object before it, whose overrun would do this, is %s 0x%" PRIx64,
                   previous_type ? previous_type : "at", broken->previous);
}

static int compare_walks(const void *left, const void *right)
{
    const struct segment_walk *one = left, *other = right;
    int longer_first = compare_u64(other->limit - other->segment->start, one->limit - one->segment->start);
    return longer_first ? longer_first : compare_u64(one->limit, other->limit);
}

/* Young objects first: they are the ones that a crashing program was writing to. */
static void plan_walks(struct heap_check *state, bool deep)
{
    static const enum generation ORDER[] = {GENERATION_0, GENERATION_1, GENERATION_PINNED, GENERATION_2,
                                            GENERATION_LARGE};
    uint64_t planned = 0, budget = deep ? UINT64_MAX : DEFAULT_HEAP_CHECK_SIZE;
    for (size_t i = 0; i < COUNT_OF(ORDER); i++) {
        vector_each (segment, &heap_shape(state->heap)->segments) {
            uint64_t size = segment->end - segment->start;
            if (segment->generation != ORDER[i] || !size)
                continue;
            if (size > budget - planned) {
                size = budget - planned;
                state->cut_short = true;
            }
            if (size)
                vector_push(&state->walks, (struct segment_walk){.segment = segment, .limit = segment->start + size});
            planned += size;
        }
    }
    state->planned_size = planned;
    /* The short ones come last, so that the workers finish together. */
    vector_sort(&state->walks, compare_walks);
}

void check_heap_prepare(struct analysis *analysis)
{
    struct heap *heap = analysis->target->heap;
    if (!heap || !heap_shape(heap)->saved || heap_shape(heap)->moving_objects)
        return;
    struct heap_check *state = analysis->heap_check = arena_new(&analysis->arena, struct heap_check);
    state->heap = heap;
    plan_walks(state, analysis->options.deep);
    state->walker_count = parallel_worker_count();
    state->walkers = arena_allocate(&analysis->arena, state->walker_count, sizeof *state->walkers);
    if (state->planned_size < LEAST_WORK_FOR_THREADS || analysis->options.one_processor)
        return;
    /* The walkers get caches of their own, so that the other checks can go on using the target's. */
    static const struct file_options NO_FILES = {.no_files = true};
    struct clr *clr = heap->clr;
    state->heap = heap_open(clr_create(process_open(clr->process->dump, &NO_FILES), clr->image, &clr->layout));
    state->heap->shape = heap->shape;
    state->job = parallel_begin(state->walks.count, walk_segment, state);
}

static void finish_walks(struct heap_check *state)
{
    if (state->job) {
        struct clr *clr = state->heap->clr;
        struct process *process = clr->process;
        parallel_finish(state->job);
        heap_close(state->heap);
        clr_close(clr);
        process_close(process);
    } else {
        for (size_t i = 0; i < state->walks.count; i++)
            walk_segment(state, 0, i);
    }
    for (size_t i = 0; i < state->walker_count; i++)
        free(state->walkers[i]);
}

static void report_faulting_object(struct check *check)
{
    struct heap_break broken;
    if (find_faulting_object(check->target, &broken))
        report(check, &broken);
}

void check_heap(struct check *check)
{
    const struct gc_heap *heap = heap_shape(check->target->heap);
    struct heap_check *state = check->analysis->heap_check;
    if (!state) {
        report_faulting_object(check);
        check_skipped(check, heap->moving_objects ? "a GC is moving objects" : heap->problem);
        return;
    }
    if (heap->problem)
        check_partial(check, heap->problem);
    if (state->cut_short)
        check_partial(check, "stopped after 256 MiB; --deep checks the whole heap");
    finish_walks(state);
    size_t breaks = 0;
    vector_each (walk, &state->walks) {
        check->result->examined += walk->objects;
        if (walk->breaks.count == MAX_BREAKS_IN_A_SEGMENT && vector_last(&walk->breaks)->stop != HEAP_ABSENT)
            check_partial(check, "a segment cannot be walked in too many places");
        vector_each (broken, &walk->breaks) {
            const char *reason = broken->stop != HEAP_ABSENT && breaks++ >= MAX_HEAP_BREAKS
                                     ? "the heap cannot be walked in too many places"
                                     : excuse(check, walk->segment, broken);
            if (reason)
                check_partial(check, reason);
            else
                report(check, broken);
        }
        vector_free(&walk->breaks);
    }
    vector_free(&state->walks);
    if (state->cut_short)
        report_faulting_object(check);
}
