#include "heap/heap_scan.h"

#include "base/budgets.h"
#include "base/file.h"
#include "base/parallel.h"

enum {
    SMALLEST_PIECE = 16 << 20,
    MOST_PIECES_IN_A_SEGMENT = 128,
    GUESS_RANGE = 256 << 10,
    RECENT_TYPE_COUNT = 1 << 12,
    PREFETCH_DISTANCE = 2048,
    LEAST_SIZE_TO_MAP = 256 << 10,
    MAPPED_BY_A_FAULT = 64 << 10,
};

/* It repeats the type's sizes, which saves each step of the scan a second load. */
struct cached_type {
    uint64_t method_table;
    uint32_t base_size, component_size;
    const struct heap_type *type;
};

static void cut_segment(struct heap_scan *scan, const struct heap_segment *segment, uint64_t size)
{
    uint64_t count = size / SMALLEST_PIECE;
    count = !count ? 1 : count < MOST_PIECES_IN_A_SEGMENT ? count : MOST_PIECES_IN_A_SEGMENT;
    if (scan->pieces.count >= MAX_GC_SEGMENTS)
        count = 1;
    uint64_t step = size / count / HEAP_PIECE_ALIGNMENT * HEAP_PIECE_ALIGNMENT;
    for (uint64_t i = 0, begin = segment->start; size && i < count; i++, begin += step)
        vector_push(&scan->pieces, (struct heap_piece){.segment = segment,
                                                       .begin = begin,
                                                       .end = i + 1 < count ? begin + step : segment->start + size,
                                                       .first = begin});
}

struct heap_scan *heap_scan_create(struct heap *heap, struct heap_progress progress)
{
    struct heap_scan *scan = allocate(1, sizeof *scan);
    scan->heap = heap;
    scan->shape = heap_shape(heap);
    scan->progress = progress;
    scan->worker_count = parallel_worker_count();
    scan->cursors = allocate(scan->worker_count, sizeof *scan->cursors);
    vector_each (segment, &scan->shape->segments)
        cut_segment(scan, segment, segment->end - segment->start);
    return scan;
}

static int compare_pieces(const void *left, const void *right)
{
    return compare_u64(((const struct heap_piece *)left)->begin, ((const struct heap_piece *)right)->begin);
}

bool heap_scan_limit(struct heap_scan *scan, uint64_t size)
{
    /* A crashing program was most likely writing to young objects. */
    static const enum generation ORDER[] = {GENERATION_0, GENERATION_1, GENERATION_PINNED, GENERATION_2,
                                            GENERATION_LARGE};
    bool cut_short = false;
    scan->pieces.count = 0;
    for (size_t i = 0; i < COUNT_OF(ORDER); i++) {
        vector_each (segment, &scan->shape->segments) {
            uint64_t whole = segment->generation == ORDER[i] ? segment->end - segment->start : 0;
            uint64_t taken = whole < size ? whole : size;
            cut_segment(scan, segment, taken);
            cut_short |= taken < whole;
            size -= taken;
        }
    }
    vector_sort(&scan->pieces, compare_pieces);
    return cut_short;
}

void heap_scan_free(struct heap_scan *scan)
{
    for (size_t i = 0; i < scan->worker_count; i++) {
        struct heap_cursor *cursor = scan->cursors[i];
        if (cursor) {
            free(cursor->walker);
            free(cursor->recent_types);
            map_free(&cursor->types);
            free(cursor);
        }
    }
    vector_each (piece, &scan->pieces)
        vector_free(&piece->breaks);
    vector_free(&scan->pieces);
    free(scan->cursors);
    free(scan);
}

static struct heap_cursor *cursor_of(struct heap_scan *scan, size_t worker)
{
    if (!scan->cursors[worker]) {
        struct heap_cursor *cursor = scan->cursors[worker] = allocate(1, sizeof *cursor);
        cursor->scan = scan;
        cursor->worker = worker;
        cursor->walker = heap_walker_create(scan->heap);
        cursor->recent_types = allocate(RECENT_TYPE_COUNT, sizeof *cursor->recent_types);
    }
    return scan->cursors[worker];
}

static struct heap_cursor *open_piece(struct heap_scan *scan, size_t worker, size_t index, bool undo)
{
    struct heap_cursor *cursor = cursor_of(scan, worker);
    struct heap_piece *piece = &scan->pieces.items[index];
    cursor->piece = index;
    cursor->undo = undo;
    if (!scan->settled)
        piece->breaks.count = piece->break_count = piece->skipped = 0;
    heap_walk_start_at(cursor->walker, piece->segment, piece->first);
    return cursor;
}

struct heap_cursor *heap_scan_revisit(struct heap_scan *scan, size_t piece)
{
    return open_piece(scan, 0, piece, false);
}

static struct cached_type *slot_of(const struct heap_cursor *cursor, uint64_t method_table)
{
    return &cursor->recent_types[(method_table >> 3) % RECENT_TYPE_COUNT];
}

static void remember_type(struct heap_cursor *cursor, const struct heap_type *type)
{
    *slot_of(cursor, type->method_table) =
        (struct cached_type){type->method_table, type->base_size, type->component_size, type};
}

/*
 * The loop of every scan. It stops at an object whose type is new, or that is not wholly inside the walker's window.
 */
static size_t read_quickly(struct heap_cursor *cursor, size_t count, uint64_t end)
{
    struct heap_walker *walker = cursor->walker;
    uint64_t address = walker->address, length_offset = walker->length_offset;
    /* The header of the window's first object lies before the window. */
    if (address >= walker->clear_until || address >= end || address < walker->window_start + PADDED_HEADER_SIZE)
        return count;
    uint64_t room = walker->clear_until - address;
    const uint8_t *origin = walker->window + (address - walker->window_start), *bytes = origin;
    const uint8_t *limit = origin + room, *stop = end - address < room ? origin + (end - address) : limit;
    while (count < HEAP_BATCH && bytes < stop) {
        uint64_t table;
        uint32_t length;
        memcpy(&table, bytes, sizeof table);
        memcpy(&length, bytes + length_offset, sizeof length);
        /* The processor's own prefetching stops at each page. */
        __builtin_prefetch((const void *)((uintptr_t)bytes + PREFETCH_DISTANCE));
        const struct cached_type *cached = slot_of(cursor, table);
        if (__builtin_expect(cached->method_table != table, false)) {
            const struct heap_type *known = map_get(&cursor->types, table & ~(uint64_t)OBJECT_MARK_BITS);
            if (!known)
                break;
            remember_type(cursor, known);
            cursor->met_marks |= table & OBJECT_MARK_BITS;
        }
        uint64_t size = cached->base_size + (uint64_t)cached->component_size * length;
        uint64_t step = (size + 7) & ~UINT64_C(7);
        /* A null pointer matches an empty entry of the cache, whose size is 0. */
        if (step - 1 >= (uint64_t)(limit - bytes))
            break;
        cursor->items[count++] =
            (struct typed_object){address + (uint64_t)(bytes - origin), counted_size(size), cached->type, bytes};
        bytes += step;
    }
    if (bytes != origin)
        walker->previous = cursor->items[count - 1].address;
    walker->address = address + (uint64_t)(bytes - origin);
    return count;
}

static void pass_break(struct heap_cursor *cursor, struct heap_piece *piece)
{
    struct heap_walker *walker = cursor->walker;
    struct heap_break found = {walker->stop, walker->address, walker->found, walker->previous, 0};
    /* Search only a little past the piece, or each piece of a long damaged stretch would search all the rest of it. */
    bool is_last = piece->segment->end - piece->end < GUESS_RANGE;
    heap_walk_resume_before(walker, is_last ? piece->segment->end : piece->end + GUESS_RANGE);
    found.resumed = walker->address;
    if (cursor->scan->settled)
        return;
    piece->skipped += found.resumed - found.address;
    if (piece->break_count++ < MAX_BREAKS_IN_A_PIECE)
        vector_push(&piece->breaks, found);
}

/* Reads an object that read_quickly() cannot, passing any break before it. False at the end of the piece. */
static bool read_slowly(struct heap_cursor *cursor, struct typed_object *item)
{
    struct heap_piece *piece = &cursor->scan->pieces.items[cursor->piece];
    struct heap_walker *walker = cursor->walker;
    for (heap_walk_pass_gaps(walker); walker->address < piece->end && !cursor->scan->stopped;
         heap_walk_pass_gaps(walker)) {
        struct heap_object object;
        if (!heap_walk_next(walker, &object)) {
            pass_break(cursor, piece);
        } else if (typed_object_read(cursor->scan->heap, object.address, item)) {
            map_put(&cursor->types, object.method_table, (void *)item->type);
            return true;
        }
    }
    if (!cursor->scan->settled) {
        piece->reached = walker->address;
        piece->last = walker->previous;
        cursor->scan->met_marks |= cursor->met_marks;
    }
    return false;
}

bool heap_cursor_next(struct heap_cursor *cursor)
{
    uint64_t end = cursor->scan->pieces.items[cursor->piece].end;
    size_t count = 0;
    while ((count = read_quickly(cursor, count, end)) < HEAP_BATCH && read_slowly(cursor, &cursor->items[count]))
        count++;
    cursor->count = count;
    return count && !cursor->scan->stopped;
}

/* None for a piece that is short, or that has large objects: a scan touches few of its pages. */
static struct bytes dense_bytes(const struct heap_scan *scan, const struct heap_piece *piece)
{
    struct bytes view = dump_view(scan->heap->clr->process->dump, piece->begin);
    view.size = view.size < piece->end - piece->begin ? view.size : piece->end - piece->begin;
    return view.size >= LEAST_SIZE_TO_MAP && piece->segment->generation <= GENERATION_2 ? view : (struct bytes){0};
}

/* Prefetching skips pages that are not mapped yet. Touching them is faster than madvise(), which locks out workers. */
static void map_pages(const struct heap_scan *scan, const struct heap_piece *piece)
{
    struct bytes view = dense_bytes(scan, piece);
    for (size_t offset = 0; offset < view.size; offset += MAPPED_BY_A_FAULT)
        (void)*(const volatile uint8_t *)(view.data + offset);
}

void heap_cursor_unmap(const struct heap_cursor *cursor)
{
    file_release(dense_bytes(cursor->scan, &cursor->scan->pieces.items[cursor->piece]));
}

static uint64_t guess_first_object(struct heap_cursor *cursor, const struct heap_piece *piece)
{
    heap_walk_start_at(cursor->walker, piece->segment, piece->begin - 8);
    return heap_walk_resume_before(cursor->walker, piece->begin + GUESS_RANGE) ? cursor->walker->address : piece->end;
}

struct correction {
    size_t piece;
    uint64_t first;
};

struct heap_pass {
    struct heap_scan *scan;
    heap_work *work;
    void *context;
    pthread_t starter;
    struct parallel_job *job; /* NULL on one processor */
    VECTOR(struct correction) corrections;
};

bool heap_scan_interrupted(struct heap_scan *scan, uint64_t done, uint64_t total)
{
    if (scan->progress.report && scan->progress.report(scan->progress.context, done, total))
        scan->stopped = true;
    return scan->stopped;
}

static void read_piece(void *context, size_t worker, size_t index)
{
    struct heap_pass *pass = context;
    struct heap_scan *scan = pass->scan;
    struct heap_piece *piece = &scan->pieces.items[index];
    if (pthread_equal(pthread_self(), pass->starter))
        heap_scan_interrupted(scan, index, scan->pieces.count);
    if (scan->stopped)
        return;
    if (!scan->settled) {
        map_pages(scan, piece);
        if (piece->begin != piece->segment->start)
            piece->first = guess_first_object(cursor_of(scan, worker), piece);
    }
    pass->work(pass->context, open_piece(scan, worker, index, false));
}

static void correct_piece(void *context, size_t worker, size_t index)
{
    struct heap_pass *pass = context;
    struct correction correction = pass->corrections.items[index];
    pass->work(pass->context, open_piece(pass->scan, worker, correction.piece, true));
    pass->scan->pieces.items[correction.piece].first = correction.first;
    pass->work(pass->context, open_piece(pass->scan, worker, correction.piece, false));
}

static bool find_wrong_guesses(struct heap_pass *pass)
{
    const struct heap_piece *pieces = pass->scan->pieces.items;
    pass->corrections.count = 0;
    for (size_t i = 1; i < pass->scan->pieces.count; i++)
        if (pieces[i].segment == pieces[i - 1].segment && pieces[i].first != pieces[i - 1].reached)
            vector_push(&pass->corrections, (struct correction){i, pieces[i - 1].reached});
    return pass->corrections.count;
}

/* A break at the start of a piece follows the last object of the piece before. */
static void join_pieces(struct heap_scan *scan)
{
    for (size_t i = 1; i < scan->pieces.count; i++) {
        struct heap_piece *piece = &scan->pieces.items[i], *before = piece - 1;
        if (piece->segment == before->segment && piece->breaks.count && piece->breaks.items->address == piece->first)
            piece->breaks.items->previous = before->last;
    }
}

struct heap_pass *heap_scan_begin(struct heap_scan *scan, heap_work *work, void *context)
{
    struct heap_pass *pass = allocate(1, sizeof *pass);
    *pass = (struct heap_pass){.scan = scan, .work = work, .context = context, .starter = pthread_self()};
    if (!scan->one_processor)
        pass->job = parallel_begin(scan->pieces.count, read_piece, pass);
    return pass;
}

bool heap_scan_finish(struct heap_pass *pass)
{
    struct heap_scan *scan = pass->scan;
    if (pass->job)
        parallel_finish(pass->job);
    for (size_t i = 0; !pass->job && i < scan->pieces.count; i++)
        read_piece(pass, 0, i);
    while (!scan->settled && !scan->stopped && find_wrong_guesses(pass))
        parallel_for(pass->corrections.count, correct_piece, pass);
    join_pieces(scan);
    scan->settled = true;
    vector_free(&pass->corrections);
    free(pass);
    return !scan->stopped;
}

bool heap_scan_run(struct heap_scan *scan, heap_work *work, void *context)
{
    return heap_scan_finish(heap_scan_begin(scan, work, context));
}
