#include "heap/heap_verify.h"

#include "base/budgets.h"
#include "heap/object_set.h"

enum {
    HEADER_OFFSET = -4,
};

struct verifier {
    struct heap *heap;
    uint64_t sync_table, highest_thread_id;
    uint64_t start, end;
    unsigned heap_index;
    struct object_set objects;
    struct heap_verdict *of_piece;
};

const char *object_fault_name(enum object_fault fault)
{
    static const char *const NAMES[] = {
        [FAULT_NOT_ON_HEAP] = "ObjectNotOnTheHeap",
        [FAULT_NOT_ALIGNED] = "ObjectNotPointerAligned",
        [FAULT_UNREADABLE] = "CouldNotReadMethodTable",
        [FAULT_METHOD_TABLE] = "InvalidMethodTable",
        [FAULT_TOO_LARGE] = "ObjectTooLarge",
        [FAULT_REFERENCE] = "InvalidObjectReference",
        [FAULT_FREE_REFERENCE] = "FreeObjectReference",
        [FAULT_UNALIGNED_REFERENCE] = "ObjectReferenceNotPointerAligned",
        [FAULT_SYNC_BLOCK] = "SyncBlockMismatch",
        [FAULT_THIN_LOCK] = "InvalidThinlock",
    };
    return NAMES[fault];
}

static struct verifier verifier_for(struct heap *heap)
{
    struct clr *clr = heap->clr;
    uint64_t highest;
    bool known =
        clr_read(clr, clr_global_or_zero(clr, global_g_pThinLockThreadIdDispenser), IdDispenser_m_highest_id, &highest);
    return (struct verifier){.heap = heap,
                             .sync_table = clr_global_or_zero(clr, global_g_pSyncTable),
                             .highest_thread_id = known ? highest : UINT32_MAX};
}

static void add_error(struct heap_verdict *verdict, struct object_error error)
{
    if (verdict->error_count++ < MAX_ERRORS_IN_A_PIECE)
        vector_push(&verdict->errors, error);
}

static void check_header(const struct verifier *verifier, const struct typed_object *object,
                         struct heap_verdict *verdict)
{
    const struct clr *clr = verifier->heap->clr;
    struct object_header header = object_header(verifier->heap, object);
    if (header.lock_owner > verifier->highest_thread_id && !object->type->is_free)
        add_error(verdict, (struct object_error){FAULT_THIN_LOCK, object->address, HEADER_OFFSET, header.lock_owner});
    if (!header.sync_index || !verifier->sync_table || object->type->is_free)
        return;
    uint64_t entry = verifier->sync_table + header.sync_index * clr_value_or_zero(clr, sizeof_SyncTableEntry);
    if (dump_u64_or_zero(clr->process->dump, entry + clr_value_or_zero(clr, SyncTableEntry_m_Object)) !=
            object->address &&
        dump_status(clr->process->dump, verifier->sync_table) == MEMORY_PRESENT)
        add_error(verdict, (struct object_error){FAULT_SYNC_BLOCK, object->address, HEADER_OFFSET, header.sync_index});
}

static bool was_skipped(const struct heap_scan *scan, uint64_t address)
{
    size_t index = vector_upper_bound(&scan->pieces, reached, address);
    if (index == scan->pieces.count)
        return false;
    const struct heap_piece *piece = &scan->pieces.items[index];
    vector_each (broken, &piece->breaks)
        if (address >= broken->address && address < broken->resumed)
            return true;
    return piece->break_count > piece->breaks.count;
}

/* `scan` is NULL when no pass has told where objects start. */
static void check_reference(struct heap *heap, const struct heap_scan *scan, struct object_error error,
                            struct heap_verdict *verdict)
{
    const struct dump *dump = heap->clr->process->dump;
    struct typed_object target;
    bool on_heap = gc_heap_segment_at(heap->shape, error.value);
    bool typed = on_heap && typed_object_read(heap, error.value, &target);
    if (error.value % 8)
        error.fault = FAULT_UNALIGNED_REFERENCE;
    else if (typed && target.type->is_free)
        error.fault = FAULT_FREE_REFERENCE;
    else if (typed ? !scan || was_skipped(scan, error.value)
                   : on_heap && dump_status(dump, error.value) != MEMORY_PRESENT)
        return;
    add_error(verdict, error);
}

static bool is_wanted(const struct verifier *verifier, const struct heap_piece *piece)
{
    return piece->end > verifier->start && piece->begin < verifier->end &&
           (verifier->heap_index == ANY_HEAP || verifier->heap_index == piece->segment->heap);
}

static void check_piece(void *context, struct heap_cursor *cursor)
{
    const struct verifier *verifier = context;
    if (!is_wanted(verifier, &cursor->scan->pieces.items[cursor->piece]))
        return;
    const struct dump *dump = verifier->heap->clr->process->dump;
    const struct object_set objects = verifier->objects;
    struct heap_verdict verdict = {0};
    /* Until a background GC has swept them, dead objects point to space that is free already. */
    bool with_references = !cursor->scan->shape->background_sweeping;
    uint64_t start = verifier->start, size = verifier->end - start, count = 0;
    while (heap_cursor_next(cursor)) {
        for (const struct typed_object *object = cursor->items, *end = object + cursor->count; object < end; object++) {
            if (object->address - start >= size)
                continue;
            count++;
            if (object_header_is_used(object))
                check_header(verifier, object, &verdict);
            for (struct reference_walk walk = {0}; with_references && reference_walk_next(dump, object, &walk);)
                if (!object_set_has(&objects, walk.value))
                    check_reference(
                        verifier->heap, cursor->scan,
                        (struct object_error){FAULT_REFERENCE, object->address, (int64_t)walk.offset, walk.value},
                        &verdict);
        }
    }
    verdict.object_count = count;
    verifier->of_piece[cursor->piece] = verdict;
}

static void add_breaks(const struct verifier *verifier, const struct heap_piece *piece, struct heap_verdict *verdict)
{
    vector_each (broken, &piece->breaks) {
        if (broken->stop == HEAP_ABSENT || broken->address < verifier->start || broken->address >= verifier->end)
            continue;
        enum object_fault fault = broken->stop == HEAP_BAD_SIZE ? FAULT_TOO_LARGE : FAULT_METHOD_TABLE;
        vector_push(&verdict->errors, (struct object_error){fault, broken->address, 0, broken->found});
        verdict->error_count++;
        verdict->object_count++;
    }
}

static int compare_errors(const void *left, const void *right)
{
    const struct object_error *one = left, *other = right;
    return compare_u64(one->object + (uint64_t)one->offset, other->object + (uint64_t)other->offset);
}

struct heap_verdict heap_verify(struct heap_scan *scan, uint64_t start, uint64_t end, unsigned heap)
{
    struct verifier verifier = verifier_for(scan->heap);
    verifier.start = start;
    verifier.end = end;
    verifier.heap_index = heap;
    verifier.objects = object_set_create(scan, ALL_OBJECTS);
    verifier.of_piece = allocate(scan->pieces.count, sizeof *verifier.of_piece);
    heap_scan_run(scan, check_piece, &verifier);
    struct heap_verdict verdict = {0};
    for (size_t i = 0; i < scan->pieces.count; i++) {
        struct heap_verdict *part = &verifier.of_piece[i];
        if (is_wanted(&verifier, &scan->pieces.items[i]))
            add_breaks(&verifier, &scan->pieces.items[i], part);
        verdict.object_count += part->object_count;
        verdict.error_count += part->error_count;
        vector_each (error, &part->errors)
            vector_push(&verdict.errors, *error);
        vector_free(&part->errors);
    }
    vector_sort(&verdict.errors, compare_errors);
    free(verifier.of_piece);
    object_set_free(&verifier.objects);
    return verdict;
}

static bool check_shape(struct heap *heap, uint64_t address, struct typed_object *object, struct object_error *error)
{
    const struct heap_segment *segment = gc_heap_segment_at(heap_shape(heap), address);
    *error = (struct object_error){.object = address};
    if (!segment)
        error->fault = FAULT_NOT_ON_HEAP;
    else if (address % 8)
        error->fault = FAULT_NOT_ALIGNED;
    else if (!dump_read(heap->clr->process->dump, address, &error->value, sizeof error->value))
        error->fault = FAULT_UNREADABLE;
    else if (!typed_object_read(heap, address, object))
        error->fault = FAULT_METHOD_TABLE;
    else if (object->size > segment->end - address)
        error->fault = FAULT_TOO_LARGE;
    else
        return true;
    return false;
}

object_errors object_verify(struct heap *heap, uint64_t address)
{
    struct heap_verdict verdict = {0};
    struct typed_object object;
    struct object_error error;
    if (!check_shape(heap, address, &object, &error)) {
        add_error(&verdict, error);
        return verdict.errors;
    }
    struct verifier verifier = verifier_for(heap);
    check_header(&verifier, &object, &verdict);
    for (struct reference_walk walk = {0}; reference_walk_next(heap->clr->process->dump, &object, &walk);)
        check_reference(heap, NULL, (struct object_error){FAULT_REFERENCE, address, (int64_t)walk.offset, walk.value},
                        &verdict);
    return verdict.errors;
}
