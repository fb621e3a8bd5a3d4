#include "heap/handles.h"

#include "base/budgets.h"

enum {
    HANDLES_PER_BLOCK = 64,
    BLOCKS_PER_SEGMENT = 120,
    NO_BLOCK = 0xff,
    DESTROYED_HANDLE = 7, /* what a checked build leaves in one */
    READY_LISTS = 2,      /* critical finalizers, and the rest */
};

struct table_walk {
    struct clr *clr;
    handle_list *handles;
    struct map seen;
};

static uint64_t block_address(struct clr *clr, uint64_t segment, uint64_t block)
{
    return segment + clr_value_or_zero(clr, TableSegment_rgValue) + block * HANDLES_PER_BLOCK * 8;
}

static void read_segment(struct table_walk *walk, uint64_t segment)
{
    struct clr *clr = walk->clr;
    uint64_t used = clr_read_or_zero(clr, segment, TableSegment_bEmptyLine);
    for (uint64_t block = 0; block < used && block < BLOCKS_PER_SEGMENT; block++) {
        uint64_t kind = clr_read_or_zero(clr, segment + block, TableSegment_rgBlockType);
        uint64_t data_block = clr_read_or_zero(clr, segment + block, TableSegment_rgUserData);
        if (kind >= clr_value_or_zero(clr, constant_handle_data_type) || kind >= HANDLE_KIND_COUNT)
            continue;
        for (uint64_t offset = 0; offset < HANDLES_PER_BLOCK * 8; offset += 8) {
            struct gc_handle handle = {.address = block_address(clr, segment, block) + offset, .kind = kind};
            handle.object = clr_pointer_or_zero(clr, handle.address);
            if (handle.object == DESTROYED_HANDLE && clr_has(clr, EEClass_m_szDebugClassName))
                continue;
            if (handle.object && data_block != NO_BLOCK)
                handle.data = clr_pointer_or_zero(clr, block_address(clr, segment, data_block) + offset);
            if (handle.object)
                vector_push(walk->handles, handle);
        }
    }
}

/* Each segment names its table. */
static bool read_table(struct table_walk *walk, uint64_t table)
{
    size_t before = walk->seen.count;
    for (uint64_t segment = clr_read_or_zero(walk->clr, table, HandleTable_pSegmentList);
         table && clr_read_or_zero(walk->clr, segment, TableSegment_pHandleTable) == table &&
         walk->seen.count < MAX_HANDLE_SEGMENTS && map_add(&walk->seen, segment);
         segment = clr_read_or_zero(walk->clr, segment, TableSegment_pNextSegment))
        read_segment(walk, segment);
    return walk->seen.count > before;
}

bool heap_handles(struct heap *heap, handle_list *handles)
{
    struct clr *clr = heap->clr;
    struct table_walk walk = {.clr = clr, .handles = handles};
    uint64_t map = clr_read_or_zero(clr, clr_global_or_zero(clr, global_g_gcDacGlobals), GcDacVars_handle_table_map);
    uint64_t bucket = clr_pointer_or_zero(clr, clr_read_or_zero(clr, map, HandleTableMap_pBuckets));
    uint64_t tables = clr_read_or_zero(clr, bucket, HandleTableBucket_pTable);
    /* The server GC has a table for each of the machine's processors, and does not say how many those were. */
    uint64_t most = heap_shape(heap)->server ? MAX_GC_HEAPS : 1, count = 0;
    while (tables && count < most && read_table(&walk, clr_pointer_or_zero(clr, tables + 8 * count)))
        count++;
    map_free(&walk.seen);
    return count;
}

const char *handle_kind_words(enum handle_kind kind)
{
    static const char *const WORDS[HANDLE_KIND_COUNT] = {
        "weak-short", "weak-long",    "strong",    "pinned",          "variable",      "ref-counted",
        "dependent",  "async-pinned", "sized-ref", "weak-native-com", "weak-interior", "cross-reference"};
    return WORDS[kind];
}

bool handle_is_strong(enum handle_kind kind)
{
    return kind == HANDLE_STRONG || kind == HANDLE_PINNED || kind == HANDLE_ASYNC_PINNED || kind == HANDLE_SIZED_REF;
}

/* One array holds the lists, oldest generation first. The queue has the end of each, and then the array's start. */
bool heap_finalize_queue(struct heap *heap, unsigned index, struct finalize_queue *queue)
{
    struct clr *clr = heap->clr;
    const struct gc_heap *gc = heap_shape(heap);
    uint64_t address = index < gc->heap_count ? gc->heaps[index].finalize_queue : 0;
    uint64_t lists = gc->generation_count + READY_LISTS, first = clr_pointer_or_zero(clr, address + 8 * lists),
             start = first;
    *queue = (struct finalize_queue){0};
    for (uint64_t list = 0; address && first && list < lists; list++) {
        uint64_t end = clr_pointer_or_zero(clr, address + 8 * list);
        if (end < start || end - first > clr->process->dump->file.size)
            return false;
        if (list < gc->generation_count)
            queue->waiting[gc->generation_count - 1 - list] = (struct slot_range){start, end};
        else
            queue->ready = (struct slot_range){queue->ready.start ? queue->ready.start : start, end};
        start = end;
    }
    return queue->ready.start;
}
