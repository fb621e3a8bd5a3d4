#include "heap/gc_limit.h"

enum {
    RANGE_PER_LIMIT = 5,
    RANGE_ALIGNMENT = 64 << 10,
    CONFIGURATION_REACH = 16 << 10, /* from the handle table's map, which the linker puts beside the GC's settings */
};

static uint64_t gc_variable(struct clr *clr, enum layout_key variable)
{
    return clr_read_or_zero(clr, clr_global_or_zero(clr, global_g_gcDacGlobals), variable);
}

/*
 * The GC does not publish its limit, but it reserves five times as much. A fifth of the range counts as the limit only
 * if that number is also among the GC's settings.
 */
uint64_t heap_hard_limit(struct heap *heap)
{
    const struct gc_heap *shape = heap_shape(heap);
    uint64_t size = shape->highest - shape->lowest, near = gc_variable(heap->clr, GcDacVars_handle_table_map);
    for (uint64_t offset = 0; size && near && offset < 2 * CONFIGURATION_REACH; offset += 8) {
        uint64_t setting = clr_pointer_or_zero(heap->clr, near - CONFIGURATION_REACH + offset);
        if (setting && setting <= size / RANGE_PER_LIMIT && size - setting * RANGE_PER_LIMIT < RANGE_ALIGNMENT)
            return setting;
    }
    return 0;
}

bool heap_failed_allocation(struct heap *heap, unsigned index, struct failed_allocation *failed)
{
    struct clr *clr = heap->clr;
    const struct gc_heap *shape = heap_shape(heap);
    uint64_t record = gc_variable(clr, GcDacVars_oom_info), offset, reason;
    if (index >= shape->heap_count)
        return false;
    if (shape->server)
        record =
            clr_read(clr, gc_variable(clr, GcDacVars_gc_heap_field_offsets), gc_heap_field_offsets_oom_info, &offset)
                ? shape->heaps[index].address + offset
                : 0;
    if (!clr_read(clr, record, oom_history_reason, &reason) || reason > ALLOCATION_UNPRODUCTIVE_GC)
        return false;
    *failed = (struct failed_allocation){
        .fault = (enum allocation_fault)reason,
        /* Over budget, the GC records half of generation 0's budget in place of the request. */
        .size = reason == ALLOCATION_OVER_BUDGET ? 0 : clr_read_or_zero(clr, record, oom_history_alloc_size),
        .gc_index = clr_read_or_zero(clr, record, oom_history_gc_index),
    };
    return true;
}

const char *allocation_fault_text(enum allocation_fault fault)
{
    static const char *const TEXTS[] = {
        "no allocation failed",
        "a collection left no room for new small objects",
        "the GC could not commit more memory",
        "the GC could not reserve more addresses",
        "there was no room for a large object",
        "memory was low during a collection",
        "a full collection freed too little",
    };
    return TEXTS[fault];
}
