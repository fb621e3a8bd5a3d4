/* Verifies the GC heap beside the other checks, and turns its errors into findings. */

#include "base/budgets.h"
#include "checks/heap/findings.h"
#include "target/address_index.h"
#include "target/heap_activity.h"

enum {
    LEAST_WORK_FOR_THREADS = 4 << 20,
    LEAST_SIGNS_OF_SWELLING = 3,
};

struct heap_check {
    struct heap_scan *scan;
    struct heap_verifier *verifier;
    bool cut_short;
};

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

/* Each of the two passes is half of the work. */
static bool report_progress(void *context, uint64_t done, uint64_t total)
{
    struct analysis *analysis = context;
    if (analysis->options.heap_progress)
        analysis->options.heap_progress(analysis->options.context,
                                        (unsigned)(50 * done / total) + (analysis->heap_check->scan->settled ? 50 : 0));
    return false;
}

void check_heap_prepare(struct analysis *analysis)
{
    struct heap *heap = analysis->target->heap;
    if (!heap || !heap_shape(heap)->saved || heap_shape(heap)->moving_objects)
        return;
    struct heap_check *state = analysis->heap_check = arena_new(&analysis->arena, struct heap_check);
    bool one_processor = heap_size(heap->shape) < LEAST_WORK_FOR_THREADS || analysis->options.one_processor;
    state->scan =
        heap_scan_create(one_processor ? heap : open_twin(heap), (struct heap_progress){report_progress, analysis});
    state->scan->one_processor = one_processor;
    state->cut_short = analysis->options.quick && heap_scan_limit(state->scan, QUICK_HEAP_CHECK_SIZE);
    state->verifier = heap_verify_begin(state->scan, WHOLE_HEAP);
}

static struct heap_verdict finish_scan(struct check *check, struct heap_activity activity)
{
    struct heap_check *state = check->analysis->heap_check;
    struct heap_verdict verdict = heap_verify_finish(state->verifier, activity);
    struct heap *scanned = state->scan->heap;
    heap_scan_free(state->scan);
    if (scanned != check->target->heap)
        close_twin(scanned);
    return verdict;
}

static void report_faulting_object(struct check *check, const struct fault *fault)
{
    struct object_error error;
    if (find_faulting_object(check->target->heap, fault, &error))
        report_bad_method_table(check, &error);
}

/* The object inside which a bad reference has found what looks like another; else 0. */
static uint64_t enclosing_object(struct target *target, const struct object_error *error)
{
    const struct heap_segment *segment = gc_heap_segment_at(heap_shape(target->heap), error->value);
    struct typed_object typed;
    struct heap_object outer;
    return (error->fault == FAULT_REFERENCE || error->fault == FAULT_HANDLE) && !error->is_consequence && segment &&
                   typed_object_read(target->heap, error->value, &typed) &&
                   indexed_object_at(target, segment, error->value, &outer) && outer.address != error->value &&
                   typed_object_read(target->heap, outer.address, &typed) && !typed.type->is_free
               ? outer.address
               : 0;
}

/* An object whose length has grown swallows those after it. References to them look bad, and the walk may break. */
static void report_swollen_objects(struct check *check, object_errors *errors)
{
    struct map signs = {0};
    address_list outers = {0};
    vector_each (error, errors) {
        uint64_t outer = error->previous ? error->previous : enclosing_object(check->target, error);
        vector_push(&outers, outer);
        map_put_address(&signs, outer, outer ? map_get_address(&signs, outer) + 1 : 0);
    }
    vector_each (outer, &outers) {
        if (map_get_address(&signs, *outer) < LEAST_SIGNS_OF_SWELLING)
            continue;
        errors->items[outer - outers.items].is_consequence = true;
        report_bad_method_table(
            check, &(struct object_error){FAULT_TOO_LARGE, *outer, .value = object_method_table(check->clr, *outer)});
    }
    vector_free(&outers);
    map_free(&signs);
}

static void report_objects(struct check *check, const object_errors *errors)
{
    vector_each (error, errors) {
        bool is_header =
            error->fault == FAULT_HEADER || error->fault == FAULT_SYNC_BLOCK || error->fault == FAULT_THIN_LOCK;
        /* An overrun can end in the header of the next sound object. */
        bool ends_a_break = error != errors->items && error[-1].resumed == error->object;
        if (error->is_consequence)
            continue;
        if (error->fault == FAULT_METHOD_TABLE || error->fault == FAULT_TOO_LARGE)
            report_bad_method_table(check, error);
        else if (is_header && !ends_a_break)
            report_bad_header(check, error);
    }
}

void check_heap(struct check *check)
{
    const struct gc_heap *shape = heap_shape(check->target->heap);
    const struct heap_check *state = check->analysis->heap_check;
    struct fault fault = read_fault(check->target);
    if (!state) {
        report_faulting_object(check, &fault);
        check_skipped(check, shape->moving_objects ? "a GC is moving objects" : shape->problem);
        return;
    }
    if (state->cut_short)
        check_partial(check, "stopped after 256 MiB, as --quick asks");
    if (shape->problem)
        check_partial(check, shape->problem);
    struct heap_verdict verdict = finish_scan(check, target_heap_activity(check->target));
    if (verdict.excuse)
        check_partial(check, verdict.excuse);
    check->result->examined = verdict.object_count;
    if (verdict.errors.count && target_heap_may_be_torn(check->target)) {
        check_partial(check, "under Wine, running threads may have changed the heap as it was dumped; see verifyheap");
        verdict.errors.count = 0;
    }
    report_swollen_objects(check, &verdict.errors);
    report_objects(check, &verdict.errors);
    report_references(check, &fault, &verdict.errors);
    if (state->cut_short || verdict.excuse)
        report_faulting_object(check, &fault);
    /* Walking every stack again is worth it only when nothing else explains a fault. */
    else if (fault.thread && !verdict.error_count && !shape->problem)
        check_stack_roots(check, &fault);
    vector_free(&verdict.errors);
}
