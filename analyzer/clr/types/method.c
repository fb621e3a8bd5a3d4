#include "clr/types/method.h"

#include "base/budgets.h"
#include "clr/code/precode.h"
#include "clr/seam.h"
#include "clr/types/chunk_owner.h"

enum {
    METHOD_ALIGNMENT = 8,
    KIND_MASK = 7,
    HAS_NON_VTABLE_SLOT = 0x8,
    HAS_METHOD_IMPL = 0x10,
    HAS_NATIVE_CODE_SLOT = 0x20,
    HAS_ASYNC_DATA = 0x40,
    INSTANTIATION_KIND_MASK = 7,
    GENERIC_DEFINITION = 1,
    ROW_MASK = 0xffffff,
};

bool chunk_read(struct clr *clr, uint64_t address, struct chunk *chunk)
{
    uint64_t size;
    *chunk =
        (struct chunk){.address = address, .first_method = address + clr_value_or_zero(clr, sizeof_MethodDescChunk)};
    if (address % METHOD_ALIGNMENT || !clr_read(clr, address, MethodDescChunk_m_methodTable, &chunk->method_table) ||
        !clr_read(clr, address, MethodDescChunk_m_size, &size))
        return false;
    chunk->next = clr_read_or_zero(clr, address, MethodDescChunk_m_next);
    chunk->count = (unsigned)clr_read_or_zero(clr, address, MethodDescChunk_m_count) + 1;
    chunk->end = chunk->first_method + (size + 1) * METHOD_ALIGNMENT;
    return true;
}

static uint64_t fixed_size(struct clr *clr, enum method_kind kind)
{
    static const enum layout_key sizes[] = {
        [METHOD_IL] = sizeof_MethodDesc,
        [METHOD_FCALL] = sizeof_FCallMethodDesc,
        [METHOD_PINVOKE] = sizeof_NDirectMethodDesc,
        [METHOD_RUNTIME] = sizeof_EEImplMethodDesc,
        [METHOD_ARRAY] = sizeof_ArrayMethodDesc,
        [METHOD_INSTANTIATED] = sizeof_InstantiatedMethodDesc,
        [METHOD_COM] = sizeof_CLRToCOMCallMethodDesc,
        [METHOD_DYNAMIC] = sizeof_DynamicMethodDesc,
    };
    return clr_value_or_zero(clr, sizes[kind]);
}

/* `size` if the flag is set, else 0. It avoids a branch, which the processor could not predict. */
static uint64_t size_if(uint64_t flags, uint64_t flag, uint64_t size)
{
    return (flags & flag) / flag * size;
}

static uint64_t native_code_slot_offset(struct clr *clr, uint64_t flags)
{
    return fixed_size(clr, (enum method_kind)(flags & KIND_MASK)) + size_if(flags, HAS_NON_VTABLE_SLOT, 8) +
           size_if(flags, HAS_METHOD_IMPL, clr_value_or_zero(clr, sizeof_MethodImpl));
}

static uint64_t whole_size(struct clr *clr, uint64_t flags)
{
    if (!fixed_size(clr, (enum method_kind)(flags & KIND_MASK)) ||
        (!clr_has(clr, sizeof_MethodImpl) && flags & HAS_METHOD_IMPL))
        return 0;
    return native_code_slot_offset(clr, flags) + size_if(flags, HAS_NATIVE_CODE_SLOT, 8) +
           size_if(flags, HAS_ASYNC_DATA, clr_value_or_zero(clr, sizeof_AsyncMethodData));
}

bool method_read(struct clr *clr, uint64_t address, struct method *method)
{
    if (clr->seam)
        return clr->seam->method_read(clr, address, method);
    uint64_t flags, flags3;
    if (address % METHOD_ALIGNMENT || !clr_read(clr, address, MethodDesc_m_wFlags, &flags) ||
        !clr_read(clr, address, MethodDesc_m_wFlags3AndTokenRemainder, &flags3)) {
        *method = (struct method){.address = address};
        return false;
    }
    if (clr_has(clr, constant_native_code_slot_flag))
        flags = (flags & ~(uint64_t)HAS_NATIVE_CODE_SLOT) |
                (flags3 & clr_value_or_zero(clr, constant_native_code_slot_flag) ? HAS_NATIVE_CODE_SLOT : 0);
    uint64_t chunk = address - clr_value_or_zero(clr, sizeof_MethodDescChunk) -
                     METHOD_ALIGNMENT * clr_read_or_zero(clr, address, MethodDesc_m_chunkIndex);
    uint64_t bits = clr_value_or_zero(clr, constant_token_remainder_bits) % 32;
    uint64_t range = clr_read_or_zero(clr, chunk, MethodDescChunk_m_flagsAndTokenRange);
    *method = (struct method){
        .address = address,
        .chunk = chunk,
        .kind = (enum method_kind)(flags & KIND_MASK),
        .row = (uint32_t)((range << bits | (flags3 & ((UINT64_C(1) << bits) - 1))) & ROW_MASK),
        .flags = (uint32_t)flags,
        .flags3 = (uint32_t)flags3,
        .size = whole_size(clr, flags),
    };
    return true;
}

bool method_is_valid(struct clr *clr, uint64_t address)
{
    struct method method, member = {0};
    struct chunk chunk;
    if (address && address == clr->last_valid_method)
        return true;
    if (!method_read(clr, address, &method) || !chunk_read(clr, method.chunk, &chunk))
        return false;
    while (member.address != address)
        if (!chunk_next_method(clr, &chunk, &member))
            return false;
    if (!chunk_owner(clr, chunk.address))
        return false;
    clr->last_valid_method = address;
    return true;
}

static bool read_member(struct clr *clr, const struct chunk *chunk, uint64_t address, struct method *method)
{
    return method_read(clr, address, method) && method->chunk == chunk->address && method->size;
}

bool chunk_next_method(struct clr *clr, const struct chunk *chunk, struct method *method)
{
    uint64_t address = method->address ? method->address + method->size : chunk->first_method;
    return address < chunk->end && read_member(clr, chunk, address, method);
}

unsigned chunk_count_sound_methods(struct clr *clr, const struct chunk *chunk, uint64_t *end)
{
    unsigned count = 0;
    struct method method;
    for (*end = chunk->first_method; count < chunk->count && read_member(clr, chunk, *end, &method); count++)
        *end += method.size;
    return count;
}

struct chunk_walk chunk_walk_start(struct clr *clr, uint64_t ee_class)
{
    bool known = ee_class && clr_has(clr, EEClass_m_pChunks);
    return (struct chunk_walk){.clr = clr, .link = known ? ee_class + clr_value_or_zero(clr, EEClass_m_pChunks) : 0};
}

bool chunk_walk_next(struct chunk_walk *walk, struct chunk *chunk)
{
    uint64_t address = clr_pointer_or_zero(walk->clr, walk->link);
    walk->looped = address && (address == walk->lap_marker || walk->steps >= MAX_CHUNKS_IN_CLASS);
    if (walk->looped || !chunk_read(walk->clr, address, chunk))
        return false;
    /* Brent's cycle test: the marker moves up at each power of two. */
    if (!(walk->steps & (walk->steps + 1)))
        walk->lap_marker = address;
    walk->steps++;
    walk->link = address + clr_value_or_zero(walk->clr, MethodDescChunk_m_next);
    return true;
}

bool method_has_own_slot(const struct method *method)
{
    return method->flags & HAS_NON_VTABLE_SLOT;
}

bool method_has_precode(struct clr *clr, const struct method *method)
{
    return method->flags3 & clr_value_or_zero(clr, constant_has_precode_flag);
}

bool method_is_unboxing_stub(struct clr *clr, const struct method *method)
{
    return method->flags3 & clr_value_or_zero(clr, constant_unboxing_stub_flag);
}

bool method_is_generic_definition(struct clr *clr, const struct method *method)
{
    uint64_t kind = clr_read_or_zero(clr, method->address, InstantiatedMethodDesc_m_wFlags2) & INSTANTIATION_KIND_MASK;
    bool is_given = clr_has(clr, constant_generic_definition_kind);
    return method->kind == METHOD_INSTANTIATED &&
           kind == (is_given ? clr_value_or_zero(clr, constant_generic_definition_kind) : GENERIC_DEFINITION);
}

struct type_arguments method_arguments(struct clr *clr, const struct method *method)
{
    if (method->kind != METHOD_INSTANTIATED)
        return (struct type_arguments){0};
    uint64_t address = clr_read_or_zero(clr, method->address, InstantiatedMethodDesc_m_pPerInstInfo);
    uint64_t count = clr_read_or_zero(clr, method->address, InstantiatedMethodDesc_m_wNumGenericArgs);
    return (struct type_arguments){address, address && count <= MAX_TYPE_ARGUMENTS ? (unsigned)count : 0};
}

uint64_t method_temporary_entry_point(struct clr *clr, const struct method *method, unsigned index)
{
    if (clr_has(clr, MethodDesc_m_codeData))
        return clr_read_or_zero(clr, clr_read_or_zero(clr, method->address, MethodDesc_m_codeData),
                                MethodDescCodeData_TemporaryEntryPoint);
    uint64_t first = clr_read_or_zero(clr, method->chunk, MethodDescChunk_m_pTemporaryEntryPoints);
    return first ? first + index * precode_size(clr, first) : 0;
}

uint64_t method_entry_point(struct clr *clr, const struct method *method)
{
    return method->flags & HAS_NON_VTABLE_SLOT
               ? clr_pointer_or_zero(clr, method->address + fixed_size(clr, method->kind))
               : 0;
}

uint64_t method_native_code(struct clr *clr, const struct method *method)
{
    if (method->flags & HAS_NATIVE_CODE_SLOT)
        return clr_pointer_or_zero(clr, method->address + native_code_slot_offset(clr, method->flags)) & ~UINT64_C(1);
    bool slot_holds_code =
        method->flags3 & clr_value_or_zero(clr, constant_stable_entry_point_flag) && !method_has_precode(clr, method);
    return slot_holds_code ? method_entry_point(clr, method) : 0;
}

uint64_t clr_fcall_method(struct clr *clr, uint64_t entry)
{
    uint64_t buckets = clr->fcalls_listed ? 0 : clr_value_or_zero(clr, global_gFCallMethods);
    clr->fcalls_listed = true;
    for (uint64_t i = 0; buckets && i < clr_value_or_zero(clr, constant_fcall_buckets) && i < MAX_LIST_LENGTH; i++) {
        uint64_t node = clr_pointer_or_zero(clr, buckets + 8 * i);
        for (unsigned length = 0; node && length < MAX_LIST_LENGTH; length++) {
            map_put_address(&clr->fcall_at, clr_read_or_zero(clr, node, ECHash_m_pImplementation),
                            clr_read_or_zero(clr, node, ECHash_m_pMD));
            node = clr_read_or_zero(clr, node, ECHash_m_pNext);
        }
    }
    return map_get_address(&clr->fcall_at, entry);
}
