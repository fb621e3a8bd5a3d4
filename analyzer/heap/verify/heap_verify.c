#include "heap/verify/heap_verify.h"

#include "base/budgets.h"
#include "heap/object_set.h"
#include "heap/verify/bookkeeping.h"
#include "heap/verify/heap_excuses.h"

enum {
    HEADER_OFFSET = -4,
    HEADER_SPIN_LOCK = 1 << 28,
    HEADER_PINNED = 1 << 29,
    HEADER_HOLDS_INDEX = 1 << 27,
    HEADER_ABOVE_THIN_LOCK = 0x7c00000,
    /* A thread can end while it holds a lock, and the highest id then falls. */
    MOST_ENDED_THREADS = 1024,
};

struct heap_verifier {
    struct heap *heap;
    uint64_t sync_table, highest_thread_id;
    uint32_t unused_header_bits; /* 0 when the layout does not tell */

    /* Not for a single object. */
    struct heap_scan *scan;
    struct heap_pass *pass;
    struct heap_range range;
    struct object_set objects;
    struct excuses excuses;
    uint8_t *youngest; /* by the middle bits of an address: the youngest generation that may lie there */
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
        [FAULT_HEADER] = "InvalidObjectHeader",
        [FAULT_MISSING_CARD] = "MissingCard",
        [FAULT_HANDLE] = "InvalidHandleTarget",
    };
    return NAMES[fault];
}

static struct heap_verifier verifier_for(struct heap *heap)
{
    struct clr *clr = heap->clr;
    uint64_t highest;
    bool known =
        clr_read(clr, clr_global_or_zero(clr, global_g_pThinLockThreadIdDispenser), IdDispenser_m_highest_id, &highest);
    return (struct heap_verifier){.heap = heap,
                                  .sync_table = clr_global_or_zero(clr, global_g_pSyncTable),
                                  .highest_thread_id = known ? highest + MOST_ENDED_THREADS : UINT32_MAX,
                                  .unused_header_bits = (uint32_t)clr_value_or_zero(clr, constant_unused_header_bits)};
}

static void add_error(struct heap_verdict *verdict, struct object_error error)
{
    if (verdict->error_count++ < MAX_ERRORS_IN_A_PIECE)
        vector_push(&verdict->errors, error);
}

static void judge(const struct heap_verifier *verifier, const struct typed_object *holder, struct object_error error,
                  struct heap_verdict *verdict)
{
    const char *excuse = verifier->scan ? excuse_error(&verifier->excuses, holder, &error) : NULL;
    if (excuse)
        verdict->excuse = excuse;
    else
        add_error(verdict, error);
}

static bool has_impossible_bits(const struct heap_verifier *verifier, uint64_t padded_header)
{
    struct heap_activity activity = verifier->excuses.activity;
    uint32_t header = (uint32_t)(padded_header >> 32), never = verifier->unused_header_bits;
    if (!never)
        return false;
    never |= verifier->scan && !activity.collecting ? HEADER_PINNED : 0;
    never |= verifier->scan && !activity.collecting && !activity.in_runtime ? HEADER_SPIN_LOCK : 0;
    never |= header & HEADER_HOLDS_INDEX ? 0 : HEADER_ABOVE_THIN_LOCK;
    return (uint32_t)padded_header || header & never;
}

static bool has_foreign_sync_block(const struct heap_verifier *verifier, uint64_t object, uint32_t index)
{
    const struct clr *clr = verifier->heap->clr;
    uint64_t entry = verifier->sync_table + index * clr_value_or_zero(clr, sizeof_SyncTableEntry);
    return index && verifier->sync_table &&
           dump_u64_or_zero(clr->process->dump, entry + clr_value_or_zero(clr, SyncTableEntry_m_Object)) != object &&
           dump_status(clr->process->dump, verifier->sync_table) == MEMORY_PRESENT;
}

static void check_header(const struct heap_verifier *verifier, const struct typed_object *object,
                         struct heap_verdict *verdict)
{
    if (object->type->is_free)
        return;
    struct object_header header = object_header(verifier->heap, object);
    uint64_t padded = dump_u64_or_zero(verifier->heap->clr->process->dump, object->address - PADDED_HEADER_SIZE);
    struct object_error error = {.object = object->address, .offset = HEADER_OFFSET};
    if (header.lock_owner > verifier->highest_thread_id) {
        error.fault = FAULT_THIN_LOCK;
        error.value = header.lock_owner;
    } else if (has_impossible_bits(verifier, padded) || (header.lock_recursion && !header.lock_owner)) {
        error = (struct object_error){FAULT_HEADER, object->address, -PADDED_HEADER_SIZE, .value = padded};
    } else if (has_foreign_sync_block(verifier, object->address, header.sync_index)) {
        error.fault = FAULT_SYNC_BLOCK;
        error.value = header.sync_index;
    } else {
        return;
    }
    judge(verifier, object, error, verdict);
}

enum coverage {
    WALKED,
    IN_A_BREAK,
    NOT_WALKED,
};

/* For an address in a segment. */
static enum coverage coverage_at(const struct heap_scan *scan, uint64_t address, const struct heap_break **found)
{
    size_t index = scan ? vector_upper_bound(&scan->pieces, reached, address) : 0;
    if (!scan || index == scan->pieces.count || address < scan->pieces.items[index].begin)
        return NOT_WALKED;
    const struct heap_piece *piece = &scan->pieces.items[index];
    vector_each (broken, &piece->breaks) {
        *found = broken;
        if (address >= broken->address && address < broken->resumed)
            return IN_A_BREAK;
    }
    return piece->break_count > piece->breaks.count ? NOT_WALKED : WALKED;
}

/* Frozen objects are written before their segment grows. Some programs keep objects in native memory. */
static bool is_object_off_the_heap(struct heap *heap, uint64_t address)
{
    struct typed_object object;
    return heap->shape->highest && !gc_heap_may_hold(heap->shape, address) && typed_object_read(heap, address, &object);
}

/* For a value that is not known to be an object. Gives false if it may be one after all. */
static bool is_bad_target(const struct heap_verifier *verifier, struct object_error *error)
{
    struct heap *heap = verifier->heap;
    const struct heap_break *broken = NULL;
    struct typed_object target;
    error->fault = error->value % 8 ? FAULT_UNALIGNED_REFERENCE : FAULT_REFERENCE;
    if (error->value % 8)
        return true;
    if (!gc_heap_segment_at(heap->shape, error->value))
        return !is_object_off_the_heap(heap, error->value);
    enum coverage coverage = coverage_at(verifier->scan, error->value, &broken);
    if (verifier->scan && coverage == NOT_WALKED)
        return false;
    bool typed = typed_object_read(heap, error->value, &target);
    if (typed && target.type->is_free) {
        error->fault = FAULT_FREE_REFERENCE;
        return true;
    }
    if (coverage != IN_A_BREAK)
        return typed ? coverage == WALKED : dump_status(heap->clr->process->dump, error->value) == MEMORY_PRESENT;
    error->is_consequence = true;
    return !typed && !excuse_break(&verifier->excuses, gc_heap_segment_at(heap->shape, error->value), broken);
}

static void check_reference(const struct heap_verifier *verifier, const struct typed_object *holder, uint64_t offset,
                            uint64_t value, struct heap_verdict *verdict)
{
    struct object_error error = {.object = holder->address, .offset = (int64_t)offset, .value = value};
    if (is_bad_target(verifier, &error))
        judge(verifier, holder, error, verdict);
}

static enum generation age_at(const struct gc_heap *shape, uint64_t address)
{
    enum generation generation = gc_heap_generation_at(shape, gc_heap_segment_at(shape, address), address);
    return generation < GENERATION_2 ? generation : GENERATION_2;
}

static void check_card(const struct heap_verifier *verifier, const struct typed_object *holder, uint64_t offset,
                       uint64_t value, struct heap_verdict *verdict)
{
    const struct gc_heap *shape = verifier->heap->shape;
    if (card_is_clear(verifier->heap, holder->address + offset) &&
        age_at(shape, value) < age_at(shape, holder->address))
        judge(verifier, holder,
              (struct object_error){FAULT_MISSING_CARD, holder->address, (int64_t)offset, .value = value}, verdict);
}

static size_t age_slot(uint64_t address)
{
    return (address >> SPAN_HINT_SHIFT) % SPAN_HINT_COUNT;
}

/* A GC clears and sets cards as it goes, so they are checked only between two GCs. */
static uint8_t *map_young_segments(const struct heap_verifier *verifier)
{
    const struct gc_heap *shape = verifier->heap->shape;
    uint8_t *youngest = memset(allocate(SPAN_HINT_COUNT, 1), GENERATION_2, SPAN_HINT_COUNT);
    vector_each (segment, &shape->segments) {
        if (!shape->cards || verifier->excuses.activity.collecting || segment->generation >= GENERATION_2)
            continue;
        uint64_t first = segment->start >> SPAN_HINT_SHIFT, last = segment->end >> SPAN_HINT_SHIFT;
        for (uint64_t i = first; i <= last && i - first < SPAN_HINT_COUNT; i++)
            if (youngest[i % SPAN_HINT_COUNT] > segment->generation)
                youngest[i % SPAN_HINT_COUNT] = (uint8_t)segment->generation;
    }
    return youngest;
}

static bool is_wanted(const struct heap_range *range, const struct heap_piece *piece)
{
    return piece->end > range->start && piece->begin < range->end &&
           (range->heap == ANY_HEAP || range->heap == piece->segment->heap);
}

static void check_piece(void *context, struct heap_cursor *cursor)
{
    const struct heap_verifier *verifier = context;
    const struct heap_piece *piece = &cursor->scan->pieces.items[cursor->piece];
    if (!is_wanted(&verifier->range, piece))
        return;
    const struct dump *dump = verifier->heap->clr->process->dump;
    const struct object_set objects = verifier->objects;
    const uint8_t *youngest = verifier->youngest;
    const uint8_t age = piece->segment->generation < GENERATION_2 ? (uint8_t)piece->segment->generation : GENERATION_2;
    struct heap_verdict verdict = {0};
    uint64_t start = verifier->range.start, size = verifier->range.end - start, count = 0;
    while (heap_cursor_next(cursor)) {
        for (const struct typed_object *object = cursor->items, *end = object + cursor->count; object < end; object++) {
            if (object->address - start >= size)
                continue;
            count++;
            if (object_header_is_used(object))
                check_header(verifier, object, &verdict);
            for (struct reference_walk walk = {0}; reference_walk_next(dump, object, &walk);) {
                if (!object_set_has(&objects, walk.value))
                    check_reference(verifier, object, walk.offset, walk.value, &verdict);
                else if (youngest[age_slot(walk.value)] < age)
                    check_card(verifier, object, walk.offset, walk.value, &verdict);
            }
        }
    }
    heap_cursor_unmap(cursor);
    verdict.object_count = count;
    verifier->of_piece[cursor->piece] = verdict;
}

/* A long damaged stretch breaks each piece that it crosses. */
static bool continues_a_break(const struct heap_piece *piece, const struct heap_break *broken)
{
    return !broken->previous && broken->address == piece->first && piece->begin != piece->segment->start;
}

static void add_breaks(const struct heap_verifier *verifier, const struct heap_piece *piece,
                       struct heap_verdict *verdict)
{
    if (piece->break_count > piece->breaks.count)
        verdict->excuse = "a segment cannot be walked in too many places";
    vector_each (broken, &piece->breaks) {
        const char *excuse = excuse_break(&verifier->excuses, piece->segment, broken);
        verdict->excuse = excuse ? excuse : verdict->excuse;
        if (excuse || continues_a_break(piece, broken) || broken->address < verifier->range.start ||
            broken->address >= verifier->range.end)
            continue;
        vector_push(&verdict->errors,
                    (struct object_error){broken->stop == HEAP_BAD_SIZE ? FAULT_TOO_LARGE : FAULT_METHOD_TABLE,
                                          broken->address, .value = broken->found, broken->previous, broken->resumed});
        verdict->error_count++;
        verdict->object_count++;
    }
}

static void check_handle_target(const struct heap_verifier *verifier, const struct gc_handle *handle, uint64_t value,
                                struct heap_verdict *verdict)
{
    struct object_error error = {.object = handle->address, .value = value, .handle_kind = handle->kind};
    if (value && !object_set_has(&verifier->objects, value) && is_bad_target(verifier, &error)) {
        error.fault = FAULT_HANDLE;
        judge(verifier, NULL, error, verdict);
    }
}

static struct heap_verdict check_handles(const struct heap_verifier *verifier)
{
    struct heap_verdict verdict = {0};
    handle_list handles = {0};
    heap_handles(verifier->heap, &handles);
    vector_each (handle, &handles) {
        check_handle_target(verifier, handle, handle->object, &verdict);
        if (handle->kind == HANDLE_DEPENDENT)
            check_handle_target(verifier, handle, handle->data, &verdict);
    }
    vector_free(&handles);
    return verdict;
}

static void merge(struct heap_verdict *verdict, struct heap_verdict part)
{
    verdict->object_count += part.object_count;
    verdict->error_count += part.error_count;
    verdict->excuse = verdict->excuse ? verdict->excuse : part.excuse;
    vector_each (error, &part.errors)
        vector_push(&verdict->errors, *error);
    vector_free(&part.errors);
}

static int compare_errors(const void *left, const void *right)
{
    const struct object_error *one = left, *other = right;
    return compare_u64(one->object + (uint64_t)one->offset, other->object + (uint64_t)other->offset);
}

/* A GC that follows a bad reference sets its mark in whatever word lies there, which may be another reference. */
static void find_stray_marks(object_errors *errors)
{
    struct map targets = {0};
    vector_each (error, errors)
        map_add(&targets, error->value);
    vector_each (error, errors)
        if (error->fault == FAULT_UNALIGNED_REFERENCE && error->value % 8 == 1)
            error->is_consequence = map_has(&targets, error->object + (uint64_t)error->offset);
    map_free(&targets);
}

static void note_objects(void *verifier, struct heap_cursor *cursor)
{
    object_set_fill(&((struct heap_verifier *)verifier)->objects, ALL_OBJECTS, cursor);
}

struct heap_verifier *heap_verify_begin(struct heap_scan *scan, struct heap_range range)
{
    struct heap_verifier *verifier = allocate(1, sizeof *verifier);
    *verifier = verifier_for(scan->heap);
    verifier->scan = scan;
    verifier->range = range;
    verifier->objects = object_set_create(scan, NO_OBJECTS);
    verifier->pass = heap_scan_begin(scan, note_objects, verifier);
    return verifier;
}

struct heap_verdict heap_verify_finish(struct heap_verifier *verifier, struct heap_activity activity)
{
    struct heap_scan *scan = verifier->scan;
    struct heap_range range = verifier->range;
    heap_scan_finish(verifier->pass);
    verifier->excuses = excuses_create(scan, activity);
    verifier->youngest = map_young_segments(verifier);
    verifier->of_piece = allocate(scan->pieces.count, sizeof *verifier->of_piece);
    bool finished = heap_scan_run(scan, check_piece, verifier);
    struct heap_verdict verdict = {0};
    for (size_t i = 0; i < scan->pieces.count; i++) {
        if (is_wanted(&range, &scan->pieces.items[i]))
            add_breaks(verifier, &scan->pieces.items[i], &verifier->of_piece[i]);
        merge(&verdict, verifier->of_piece[i]);
    }
    if (finished && !range.start && range.end == UINT64_MAX && range.heap == ANY_HEAP)
        merge(&verdict, check_handles(verifier));
    vector_sort(&verdict.errors, compare_errors);
    find_stray_marks(&verdict.errors);
    free(verifier->of_piece);
    free(verifier->youngest);
    free(verifier->excuses.of_segment);
    object_set_free(&verifier->objects);
    free(verifier);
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
    struct heap_verifier verifier = verifier_for(heap);
    check_header(&verifier, &object, &verdict);
    for (struct reference_walk walk = {0}; reference_walk_next(heap->clr->process->dump, &object, &walk);)
        check_reference(&verifier, &object, walk.offset, walk.value, &verdict);
    return verdict.errors;
}
