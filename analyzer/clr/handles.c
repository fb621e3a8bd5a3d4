#include "clr/handles.h"

#include "base/budgets.h"

enum {
    HANDLES_PER_BLOCK = 64,
    BLOCKS_PER_SEGMENT = 120,
    NO_BLOCK = 0xff,
    READY_LISTS = 2, /* critical finalizers, and the rest */
};

struct table_walk {
    struct clr *clr;
    handle_list *handles;
    struct map seen;
};

static uint64_t block_address(struct clr *clr, uint64_t segment, uint64_t block)
{
    return segment + clr_value(clr, TableSegment_rgValue) + block * HANDLES_PER_BLOCK * 8;
}

static void read_segment(struct table_walk *walk, uint64_t segment)
{
    struct clr *clr = walk->clr;
    uint64_t used = clr_get(clr, segment, TableSegment_bEmptyLine);
    for (uint64_t block = 0; block < used && block < BLOCKS_PER_SEGMENT; block++) {
        uint64_t kind = clr_get(clr, segment + block, TableSegment_rgBlockType);
        uint64_t data_block = clr_get(clr, segment + block, TableSegment_rgUserData);
        if (kind >= clr_value(clr, constant_handle_data_type) || kind >= HANDLE_KIND_COUNT)
            continue;
        for (uint64_t offset = 0; offset < HANDLES_PER_BLOCK * 8; offset += 8) {
            struct gc_handle handle = {.address = block_address(clr, segment, block) + offset, .kind = kind};
            handle.object = clr_pointer(clr, handle.address);
            if (handle.object && data_block != NO_BLOCK)
                handle.data = clr_pointer(clr, block_address(clr, segment, data_block) + offset);
            if (handle.object)
                vector_push(walk->handles, handle);
        }
    }
}

/* Each segment names its table. */
static bool read_table(struct table_walk *walk, uint64_t table)
{
    size_t before = walk->seen.count;
    for (uint64_t segment = clr_get(walk->clr, table, HandleTable_pSegmentList);
         table && clr_get(walk->clr, segment, TableSegment_pHandleTable) == table &&
         walk->seen.count < MAX_HANDLE_SEGMENTS && map_add(&walk->seen, segment);
         segment = clr_get(walk->clr, segment, TableSegment_pNextSegment))
        read_segment(walk, segment);
    return walk->seen.count > before;
}

bool clr_handles(struct clr *clr, handle_list *handles)
{
    struct table_walk walk = {.clr = clr, .handles = handles};
    uint64_t map = clr_get(clr, clr_global(clr, global_g_gcDacGlobals), GcDacVars_handle_table_map);
    uint64_t bucket = clr_pointer(clr, clr_get(clr, map, HandleTableMap_pBuckets));
    uint64_t tables = clr_get(clr, bucket, HandleTableBucket_pTable);
    /* The server GC has a table for each of the machine's processors, and does not say how many those were. */
    uint64_t most = clr_gc_heap(clr)->server ? MAX_GC_HEAPS : 1, count = 0;
    while (tables && count < most && read_table(&walk, clr_pointer(clr, tables + 8 * count)))
        count++;
    map_free(&walk.seen);
    return count;
}

bool handle_is_strong(enum handle_kind kind)
{
    return kind == HANDLE_STRONG || kind == HANDLE_PINNED || kind == HANDLE_ASYNC_PINNED || kind == HANDLE_SIZED_REF;
}

/* One array holds the lists, oldest generation first. The queue has the end of each, and then the array's start. */
bool clr_finalize_queue(struct clr *clr, unsigned heap, struct finalize_queue *queue)
{
    const struct gc_heap *gc = clr_gc_heap(clr);
    uint64_t address = heap < gc->heap_count ? gc->heaps[heap].finalize_queue : 0;
    uint64_t lists = gc->generation_count + READY_LISTS, first = clr_pointer(clr, address + 8 * lists), start = first;
    *queue = (struct finalize_queue){0};
    for (uint64_t list = 0; address && first && list < lists; list++) {
        uint64_t end = clr_pointer(clr, address + 8 * list);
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
