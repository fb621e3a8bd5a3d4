/*
 * Passes over every object of the heap, on all processors. The heap is cut into pieces, and a worker reads one piece
 * at a time, in batches. Where no object starts, it notes a break and goes on at the next sound objects.
 *
 * In a big segment, the first pass must guess where a piece's first object starts. If the piece before it ends
 * elsewhere, the work is called again: once with `undo` set, from the wrong start, and then from the right one.
 */
#pragma once

#include <stdatomic.h>

#include "heap/heap_type.h"

enum {
    HEAP_BATCH = 128,
    HEAP_PIECE_ALIGNMENT = 512, /* from the segment's start, so that no two pieces share a word of a bitmap */
};

struct heap_piece {
    const struct heap_segment *segment;
    uint64_t begin, end;     /* it has the objects that start in this range */
    uint64_t first, reached; /* where its first object starts, and its last one ends */
    uint64_t last;           /* its last object, or 0 when it ends in a break */
    VECTOR(struct heap_break) breaks;
    uint64_t break_count, skipped; /* these include the breaks that were too many to keep */
};

/* Called on the thread that started the work. Returning true abandons the work. */
struct heap_progress {
    bool (*report)(void *context, uint64_t done, uint64_t total);
    void *context;
};

struct heap_scan {
    struct heap *heap;
    const struct gc_heap *shape;
    VECTOR(struct heap_piece) pieces; /* sorted */
    size_t worker_count;
    bool one_processor; /* the caller may set it */
    struct heap_progress progress;
    atomic_bool stopped;
    atomic_bool met_marks; /* on objects, which only a GC in progress leaves there */

    bool settled; /* a pass has found where each piece starts */
    struct heap_cursor **cursors;
};

struct heap_cursor {
    struct heap_scan *scan;
    size_t worker, piece;
    bool undo;
    struct typed_object items[HEAP_BATCH];
    size_t count;

    bool met_marks;
    struct heap_walker *walker;
    struct map types;
    struct cached_type *recent_types;
};

struct heap_scan *heap_scan_create(struct heap *heap, struct heap_progress progress);
/* Before the first pass: keeps only `size` bytes of the heap, youngest first. True when that leaves some out. */
bool heap_scan_limit(struct heap_scan *scan, uint64_t size);
void heap_scan_free(struct heap_scan *scan);

/* Reads its piece with heap_cursor_next(). It may use the clr only under the heap's lock. */
typedef void heap_work(void *context, struct heap_cursor *cursor);
/* False when it was stopped. */
bool heap_scan_run(struct heap_scan *scan, heap_work *work, void *context);
/* The same in two steps: the other processors begin, and the caller joins them when it has done something else. */
struct heap_pass *heap_scan_begin(struct heap_scan *scan, heap_work *work, void *context);
bool heap_scan_finish(struct heap_pass *pass);
/* Fills the cursor's items with the next objects. False at the end of the piece. */
bool heap_cursor_next(struct heap_cursor *cursor);
/* Unmaps the piece's pages after its last pass. That is faster in the workers than all at once at exit. */
void heap_cursor_unmap(const struct heap_cursor *cursor);
/* After a pass: reads one piece again, on the caller's thread. */
struct heap_cursor *heap_scan_revisit(struct heap_scan *scan, size_t piece);
/* For long work between passes: reports progress, and gives whether to stop. */
bool heap_scan_interrupted(struct heap_scan *scan, uint64_t done, uint64_t total);
