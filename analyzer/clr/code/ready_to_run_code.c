#include "base/budgets.h"
#include "clr/code/code_range.h"

enum {
    SLOTS_PER_BUCKET = 4,
    COLLISION_BIT = 63,
    LINEAR_SEARCH_LENGTH = 10,
};

static uint64_t image_info(struct clr *clr, const struct code_range *range)
{
    return clr_read_or_zero(clr, range->module, Module_m_pReadyToRunInfo);
}

/* The runtime's HashMap from entry points to MethodDescs. False when the dump lacks the bucket. */
static bool look_up_entry_point(struct clr *clr, uint64_t info, uint64_t key, uint64_t *method)
{
    uint64_t owner = clr_has(clr, ReadyToRunInfo_m_pCompositeInfo)
                         ? clr_read_or_zero(clr, info, ReadyToRunInfo_m_pCompositeInfo)
                         : info;
    uint64_t buckets = clr_read_or_zero(clr, owner + clr_value_or_zero(clr, ReadyToRunInfo_m_entryPointToMethodDescMap),
                                        HashMap_m_rgBuckets);
    uint32_t count = (uint32_t)clr_pointer_or_zero(clr, buckets);
    *method = 0;
    if (count < 2)
        return false;
    uint32_t hash = (uint32_t)(key >> 2), step = 1 + ((uint32_t)(key >> 5) + 1) % (count - 1);
    for (uint32_t tries = 0; tries < count && tries < MAX_LIST_LENGTH && clr_may_search(clr, tries);
         tries++, hash += step) {
        uint64_t bucket = buckets + (1 + (uint64_t)(hash % count)) * clr_value_or_zero(clr, sizeof_Bucket), first_value;
        if (!clr_read(clr, bucket, Bucket_m_rgValues, &first_value))
            return false;
        for (uint64_t slot = 0; slot < SLOTS_PER_BUCKET; slot++) {
            if (clr_pointer_or_zero(clr, bucket + 8 * slot) == key) {
                *method = clr_read_or_zero(clr, bucket + 8 * slot, Bucket_m_rgValues) << 1;
                return true;
            }
        }
        if (!(first_value >> COLLISION_BIT))
            break;
    }
    return true;
}

uint64_t ready_to_run_method_at(struct clr *clr, const struct code_range *range, uint64_t entry_point)
{
    uint64_t method;
    look_up_entry_point(clr, image_info(clr, range), entry_point, &method);
    return method;
}

/* Probes the entries that the runtime's own search probes, since a dump may hold only those. */
static bool find_function(struct clr *clr, const struct code *code, const struct code_range *range, uint64_t table,
                          uint64_t count, uint64_t address, uint64_t *index)
{
    struct runtime_function function;
    uint64_t low = 0, high = count - 1;
    while (high - low > LINEAR_SEARCH_LENGTH) {
        uint64_t middle = low + (high - low) / 2;
        if (!runtime_function_read(clr, code, range, table, middle, &function))
            return false;
        if (address < function.start)
            high = middle - 1;
        else
            low = middle;
    }
    while (low < high && runtime_function_read(clr, code, range, table, low + 1, &function) &&
           function.start <= address)
        low++;
    *index = low;
    return true;
}

void ready_to_run_code_find(struct clr *clr, const struct code_range *range, uint64_t address, struct code *code)
{
    uint64_t info = image_info(clr, range), index;
    uint64_t table = clr_read_or_zero(clr, info, ReadyToRunInfo_m_pRuntimeFunctions);
    uint64_t count = clr_read_or_zero(clr, info, ReadyToRunInfo_m_nRuntimeFunctions);
    struct runtime_function function;
    code->image_owner = clr_module_at(clr, range->module);
    if (code->image_owner && code->image_owner->base && code->image_owner->base != range->begin)
        code->image_owner = clr_composite_image(clr, range->begin, range->end - range->begin);
    code->kind = CODE_READY_TO_RUN;
    if (!count || !find_function(clr, code, range, table, count, address, &index) ||
        !runtime_function_read(clr, code, range, table, index, &function))
        return;
    if (!runtime_function_holds(clr, code, range, &function, address)) {
        code->kind = CODE_STUB;
        return;
    }
    code->start = function.start;
    code->end = function.end;
    code->unwind_info = function.unwind_info;
    /* Funclets follow their method, and only the method has an entry point. */
    for (uint64_t back = 0; back <= index && back < MAX_FUNCLETS && clr_may_search(clr, back); back++) {
        if (!runtime_function_read(clr, code, range, table, index - back, &function) ||
            !look_up_entry_point(clr, info, function.start, &code->method))
            return;
        if (code->method) {
            code->method_start = function.start;
            code->function_index = (uint32_t)(index - back);
            return;
        }
    }
}
