#include "clr/code/code_map.h"

#include "base/budgets.h"
#include "clr/code/code_range.h"
#include "clr/seam.h"

/* The range map is a tree over the address's bits 17 to 56, eight to a level. */
enum {
    TOP_LEVEL_SHIFT = 49,
    LAST_LEVEL_SHIFT = 17,
    BITS_PER_LEVEL = 8,
    COLLECTIBLE_TAG = 1,
    RANGE_IS_CODE_HEAP = 2,
};

enum {
    PACKED_UNWIND_FLAGS = 3,
    PACKED_LENGTH_MASK = 0x1ffc,
    XDATA_LENGTH_MASK = 0x3ffff,
};

static uint64_t untagged(uint64_t pointer)
{
    return pointer & ~(uint64_t)COLLECTIBLE_TAG;
}

static uint64_t section_in_map(struct clr *clr, uint64_t address)
{
    uint64_t node = clr_value_or_zero(clr, global_g_codeRangeMap);
    for (int shift = TOP_LEVEL_SHIFT; node && shift >= LAST_LEVEL_SHIFT; shift -= BITS_PER_LEVEL)
        node = untagged(clr_pointer_or_zero(clr, node + 8 * (address >> shift & ((1U << BITS_PER_LEVEL) - 1))));
    for (unsigned length = 0; node && length < MAX_LIST_LENGTH; length++) {
        if (address >= clr_read_or_zero(clr, node, RangeSectionFragment_begin) &&
            address < clr_read_or_zero(clr, node, RangeSectionFragment_end))
            return clr_read_or_zero(clr, node, RangeSectionFragment_pRangeSection);
        node = untagged(clr_read_or_zero(clr, node, RangeSectionFragment_pRangeSectionFragmentNext));
    }
    return 0;
}

/* Older runtimes keep a list, from the highest range down. */
static uint64_t section_in_list(struct clr *clr, uint64_t address)
{
    uint64_t section = clr_global_or_zero(clr, global_m_CodeRangeList);
    for (unsigned length = 0; section && length < MAX_LIST_LENGTH; length++) {
        if (address >= clr_read_or_zero(clr, section, RangeSection_begin))
            return section;
        section = clr_read_or_zero(clr, section, RangeSection_pnext);
    }
    return 0;
}

static uint64_t section_among_found(struct clr *clr, uint64_t address)
{
    vector_each (section, &clr->found_sections)
        if (address >= clr_read_or_zero(clr, *section, RangeSection_begin) &&
            address < clr_read_or_zero(clr, *section, RangeSection_end))
            return *section;
    return 0;
}

bool code_range_read(struct clr *clr, uint64_t section, struct code_range *range)
{
    bool is_code_heap = clr_read_or_zero(clr, section, RangeSection__flags) & RANGE_IS_CODE_HEAP;
    *range = (struct code_range){
        .begin = clr_read_or_zero(clr, section, RangeSection_begin),
        .end = clr_read_or_zero(clr, section, RangeSection_end),
        .code_heap = is_code_heap ? clr_read_or_zero(clr, section, RangeSection__pHeapList) : 0,
        .module = is_code_heap ? 0 : clr_read_or_zero(clr, section, RangeSection__pR2RModule),
    };
    return range->begin < range->end;
}

bool code_range_at(struct clr *clr, uint64_t address, struct code_range *range)
{
    uint64_t section = clr->found_sections.count              ? section_among_found(clr, address)
                       : clr_has(clr, global_m_CodeRangeList) ? section_in_list(clr, address)
                                                              : section_in_map(clr, address);
    return section && code_range_read(clr, section, range) && address >= range->begin && address < range->end;
}

bool code_read(struct clr *clr, const struct code *code, uint64_t address, void *buffer, size_t size)
{
    if (memory_readable(process_read(clr->process, address, buffer, size)))
        return true;
    const struct module *module = code->image_owner;
    if (!module || !module->image || address - module->base > UINT32_MAX || size > UINT32_MAX)
        return false;
    struct bytes bytes = pe_image_bytes(module->image, (uint32_t)(address - module->base), (uint32_t)size);
    if (bytes.data)
        memcpy(buffer, bytes.data, size);
    return bytes.data;
}

static bool read_relative(struct clr *clr, const struct code *code, const struct code_range *range, uint64_t entry,
                          enum layout_key member, uint64_t *address)
{
    uint32_t offset = 0;
    bool read =
        clr_has(clr, member) && code_read(clr, code, entry + clr_value_or_zero(clr, member), &offset, sizeof offset);
    *address = range->begin + offset;
    return read;
}

bool runtime_function_read(struct clr *clr, const struct code *code, const struct code_range *range, uint64_t table,
                           uint64_t index, struct runtime_function *function)
{
    uint64_t entry = table + index * clr_value_or_zero(clr, sizeof_RUNTIME_FUNCTION);
    *function = (struct runtime_function){0};
    return read_relative(clr, code, range, entry, RUNTIME_FUNCTION_BeginAddress, &function->start) &&
           (!clr_has(clr, RUNTIME_FUNCTION_EndAddress) ||
            read_relative(clr, code, range, entry, RUNTIME_FUNCTION_EndAddress, &function->end)) &&
           read_relative(clr, code, range, entry, RUNTIME_FUNCTION_UnwindData, &function->unwind_info);
}

/* On arm64 the length is in the unwind data, in instructions. */
bool runtime_function_holds(struct clr *clr, const struct code *code, const struct code_range *range,
                            struct runtime_function *function, uint64_t address)
{
    if (address < function->start || clr_has(clr, RUNTIME_FUNCTION_EndAddress))
        return address >= function->start && address < function->end;
    uint32_t word = (uint32_t)(function->unwind_info - range->begin);
    if (word & PACKED_UNWIND_FLAGS) {
        /* No compiler of .NET packs its unwind data. Such a function is left to its frame pointer. */
        function->end = function->start + (word & PACKED_LENGTH_MASK);
        function->unwind_info = 0;
    } else if (code_read(clr, code, function->unwind_info, &word, sizeof word)) {
        function->end = function->start + 4 * (uint64_t)(word & XDATA_LENGTH_MASK);
    }
    return !function->end || address < function->end;
}

const struct code *clr_code_at(struct clr *clr, uint64_t address)
{
    if (clr->seam)
        return clr->seam->code_at(clr, address);
    if (map_has(&clr->code_at, address))
        return map_get(&clr->code_at, address);
    struct code_range range;
    if (!code_range_at(clr, address, &range))
        return NULL;
    struct code *code = arena_new(&clr->arena, struct code);
    code->kind = CODE_STUB;
    if (range.code_heap)
        jit_code_find(clr, &range, address, code);
    else if (range.module)
        ready_to_run_code_find(clr, &range, address, code);
    map_put(&clr->code_at, address, code);
    return code;
}

uint64_t clr_method_starting_at(struct clr *clr, uint64_t address)
{
    const struct code *known = clr->seam ? clr_code_at(clr, address) : NULL;
    if (known)
        return known->method_start == address ? known->method : 0;
    struct code_range range;
    if (!code_range_at(clr, address, &range))
        return 0;
    if (range.module)
        return ready_to_run_method_at(clr, &range, address);
    struct code code = {0};
    if (range.code_heap)
        jit_code_find(clr, &range, address, &code);
    return code.method_start == address ? code.method : 0;
}
