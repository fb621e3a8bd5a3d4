#include "heap/gc_counters.h"

#include "heap/gc_heap.h"

bool gc_counter(struct heap *heap, unsigned number, enum gc_counter_group group, unsigned index, uint64_t *count)
{
    static const struct {
        enum layout_key variable, member;
    } ARRAYS[] = {
        [COUNTERS_GLOBAL] = {GcDacVars_gc_global_mechanisms, GcDacVars_gc_global_mechanisms},
        [COUNTERS_OF_PINS] = {GcDacVars_interesting_data_per_heap, gc_heap_field_offsets_interesting_data_per_heap},
        [COUNTERS_OF_COMPACTION] = {GcDacVars_compact_reasons_per_heap, gc_heap_field_offsets_compact_reasons_per_heap},
        [COUNTERS_OF_EXPANSION] = {GcDacVars_expand_mechanisms_per_heap,
                                   gc_heap_field_offsets_expand_mechanisms_per_heap},
        [COUNTERS_OF_MECHANISMS] = {GcDacVars_interesting_mechanism_bits_per_heap,
                                    gc_heap_field_offsets_interesting_mechanism_bits_per_heap},
    };
    struct clr *clr = heap->clr;
    const struct gc_heap *shape = heap_shape(heap);
    uint64_t variables = clr_global_or_zero(clr, global_g_gcDacGlobals), array;
    if (!clr_has(clr, GcDacVars_gc_global_mechanisms) || number >= shape->heap_count)
        return false;
    bool is_member = shape->server && group != COUNTERS_GLOBAL;
    uint64_t table = is_member ? clr_read_or_zero(clr, variables, GcDacVars_gc_heap_field_offsets) : variables;
    return clr_read(clr, table, is_member ? ARRAYS[group].member : ARRAYS[group].variable, &array) && array &&
           process_read_u64(clr->process, (is_member ? shape->heaps[number].address : 0) + array + 8 * (uint64_t)index,
                            count);
}
