/* Each object must start with a MethodTable pointer, whose sizes lead to the next object. */

#include "base/budgets.h"
#include "checks/check.h"
#include "checks/heap_fault.h"
#include "clr/types/names.h"
#include "heap/heap_scan.h"
#include "target/crash.h"

enum {
    /* The allocator hands out more than this, so a shorter break is not memory that it is preparing. */
    LONGEST_SMALL_BREAK = 1024,
    LONGEST_STRETCH = 8192 + 2 * MIN_OBJECT_SIZE,
    LEAST_WORK_FOR_THREADS = 4 << 20,
};

struct heap_check {
    struct heap_scan *scan;
    struct heap_pass *pass;
    uint64_t *piece_counts;
    bool cut_short;
};

static void count_piece(void *context, struct heap_cursor *cursor)
{
    struct heap_check *state = context;
    state->piece_counts[cursor->piece] = heap_cursor_count(cursor);
    heap_cursor_unmap(cursor);
}

/* True when a thread is in native code, and is either in cooperative mode or not blocked in a system call. */
static bool someone_may_be_allocating(struct check *check)
{
    const struct crash *crash = target_crash(check->target);
    vector_each (thread, &check->target->threads) {
        if (!thread->managed || !thread->os ||
            (crash && crash->thread == thread && thread_stack(check->target, thread)->first))
            continue;
        const struct stack *stack = thread_stack(check->target, thread);
        bool in_runtime = stack->frames.count && stack->frames.items[0].kind != FRAME_MANAGED;
        bool runs = thread->os->system_call < 0 && check->target->dump->format == DUMP_ELF &&
                    check->target->dump->arch->linux_calls.always_recorded;
        if (in_runtime && (thread->managed->cooperative || runs))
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

/* The allocator extends the segment first, and then clears the new memory. Until then, dead objects lie there. */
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

/* Finds a MethodTable one bit away from the damaged pointer, whose size leads to the next sound object. */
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

static uint64_t heap_size(const struct gc_heap *shape)
{
    uint64_t size = 0;
    vector_each (segment, &shape->segments)
        size += segment->end - segment->start;
    return size;
}

/* The same heap with caches of its own, so that it can be scanned while other checks use the target's. */
static struct heap *open_twin(const struct heap *heap)
{
    static const struct file_options NO_FILES = {.no_files = true};
    struct clr *clr = heap->clr;
    struct heap *twin = heap_open(clr_open_again(clr, process_open(clr->process->dump, &NO_FILES)));
    twin->shape = heap->shape;
    return twin;
}

static void close_twin(struct heap *twin)
{
    struct clr *clr = twin->clr;
    struct process *process = clr->process;
    heap_close(twin);
    clr_close(clr);
    process_close(process);
}

void check_heap_prepare(struct analysis *analysis)
{
    struct heap *heap = analysis->target->heap;
    if (!heap || !heap_shape(heap)->saved || heap_shape(heap)->moving_objects)
        return;
    struct heap_check *state = analysis->heap_check = arena_new(&analysis->arena, struct heap_check);
    bool one_processor = heap_size(heap->shape) < LEAST_WORK_FOR_THREADS || analysis->options.one_processor;
    state->scan = heap_scan_create(one_processor ? heap : open_twin(heap), (struct heap_progress){0});
    state->scan->one_processor = one_processor;
    state->cut_short = !analysis->options.deep && heap_scan_limit(state->scan, DEFAULT_HEAP_CHECK_SIZE);
    state->piece_counts = arena_allocate(&analysis->arena, state->scan->pieces.count, sizeof *state->piece_counts);
    state->pass = heap_scan_begin(state->scan, count_piece, state);
}

static void report_faulting_object(struct check *check)
{
    struct heap_break broken;
    if (find_faulting_object(check->target, &broken))
        report(check, &broken);
}

/* A long damaged stretch breaks each piece that it crosses. */
static bool continues_a_break(const struct heap_piece *piece, const struct heap_break *broken)
{
    return !broken->previous && broken->address == piece->first && piece->begin != piece->segment->start;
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
    heap_scan_finish(state->pass);
    size_t breaks = 0;
    vector_each (piece, &state->scan->pieces) {
        check->result->examined += state->piece_counts[piece - state->scan->pieces.items];
        if (piece->break_count > piece->breaks.count && vector_last(&piece->breaks)->stop != HEAP_ABSENT)
            check_partial(check, "a segment cannot be walked in too many places");
        vector_each (broken, &piece->breaks) {
            if (continues_a_break(piece, broken))
                continue;
            const char *reason = broken->stop != HEAP_ABSENT && breaks++ >= MAX_HEAP_BREAKS
                                     ? "the heap cannot be walked in too many places"
                                     : excuse(check, piece->segment, broken);
            if (reason)
                check_partial(check, reason);
            else
                report(check, broken);
        }
    }
    struct heap *scanned = state->scan->heap;
    heap_scan_free(state->scan);
    if (scanned != check->target->heap)
        close_twin(scanned);
    if (state->cut_short)
        report_faulting_object(check);
}
