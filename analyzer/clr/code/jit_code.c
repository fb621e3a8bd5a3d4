#include "base/budgets.h"
#include "clr/code/code_range.h"

/* The nibble map has a nibble for each 32 bytes of a code heap, which says where in them a method starts. */
enum {
    BYTES_PER_BUCKET = 32,
    BUCKETS_PER_WORD = 8,
    BYTES_PER_WORD = BYTES_PER_BUCKET * BUCKETS_PER_WORD,
    CODE_ALIGNMENT = 4,
    LAST_OFFSET_NIBBLE = 8, /* above it, the whole word points to the start of a long method */
    LAST_STUB_KIND = 15,
};

/* False when the dump lacks the map; else `start` is the nearest start at or below the address, or 0. */
static bool find_start(struct clr *clr, uint64_t heap, uint64_t address, uint64_t *start)
{
    uint64_t base = clr_read_or_zero(clr, heap, HeapList_mapBase), map = clr_read_or_zero(clr, heap, HeapList_pHdrMap);
    *start = 0;
    if (!map || address < base)
        return map;
    uint64_t index = (address - base) / BYTES_PER_WORD;
    for (uint64_t steps = 0; steps <= index && steps < MAX_METHOD_SIZE / BYTES_PER_WORD; steps++) {
        uint32_t word;
        if (!clr_may_search(clr, steps / BUCKETS_PER_WORD) ||
            !process_read_u32(clr->process, map + 4 * (index - steps), &word))
            return false;
        if (word % 16 > LAST_OFFSET_NIBBLE) {
            *start = base + (word & ~15U) + CODE_ALIGNMENT * (word % 16 - LAST_OFFSET_NIBBLE - 1);
            return true;
        }
        for (unsigned bucket = BUCKETS_PER_WORD; word; word >>= 4) {
            uint64_t candidate = base + (index - steps) * BYTES_PER_WORD + (uint64_t)--bucket * BYTES_PER_BUCKET +
                                 CODE_ALIGNMENT * (uint64_t)(word % 16 - 1);
            if (word % 16 && candidate <= address) {
                *start = candidate;
                return true;
            }
        }
    }
    return true;
}

void jit_code_find(struct clr *clr, const struct code_range *range, uint64_t address, struct code *code)
{
    uint64_t start, header = 0, count;
    if (address > clr_read_or_zero(clr, range->code_heap, HeapList_endAddress))
        return;
    bool mapped = find_start(clr, range->code_heap, address, &start);
    if (mapped && (!start || (process_read_u64(clr->process, start - 8, &header) && header <= LAST_STUB_KIND)))
        return;
    if (!clr_read(clr, header, RealCodeHeader_nUnwindInfos, &count)) {
        /* A mini dump lacks the headers of methods on stacks that createdump did not walk, so assume a method. */
        code->kind = CODE_JIT;
        return;
    }
    uint64_t table = header + clr_value_or_zero(clr, RealCodeHeader_unwindInfos);
    struct runtime_function function;
    for (uint64_t i = 0; i < count && i < MAX_FUNCLETS && runtime_function_read(clr, code, range, table, i, &function);
         i++) {
        if (runtime_function_holds(clr, code, range, &function, address)) {
            *code = (struct code){
                .kind = CODE_JIT,
                .method = clr_read_or_zero(clr, header, RealCodeHeader_phdrMDesc),
                .method_start = start,
                .start = function.start,
                .end = function.end,
                .unwind_info = function.unwind_info,
                .header = header,
            };
            return;
        }
    }
}
