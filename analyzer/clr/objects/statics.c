#include "clr/objects/statics.h"

#include "clr/seam.h"

enum {
    NOT_INITIALIZED_BIT = 1,
    STATICS_KIND = 0x6, /* in MethodTable.m_dwFlags */
    STATICS_GENERIC = 0x4,
    OPTIONAL_SLOT_FLAGS = 0x1f, /* in MethodTable.m_dwFlags2 */
    UNUSED_TLS_INDICES = 2,
    SLOTS_IN_TABLE = 2,
    VIRTUALS_PER_VTABLE_CHUNK = 8,
};

static struct static_bases bases_of_type(struct clr *clr, const struct method_table *table)
{
    uint64_t auxiliary = clr_read_or_zero(clr, table->address, MethodTable_m_pAuxiliaryData);
    uint64_t info = auxiliary - clr_value_or_zero(clr, sizeof_DynamicStaticsInfo),
             mask = ~(uint64_t)NOT_INITIALIZED_BIT;
    if (clr_read_or_zero(clr, info, DynamicStaticsInfo_m_pMethodTable) != table->address)
        return (struct static_bases){0};
    return (struct static_bases){clr_read_or_zero(clr, info, DynamicStaticsInfo_m_pGCStatics) & mask,
                                 clr_read_or_zero(clr, info, DynamicStaticsInfo_m_pNonGCStatics) & mask};
}

/* The GenericsStaticsInfo follows the vtable and the optional pointers that did not fit in the table. */
static uint64_t generics_statics_info(struct clr *clr, const struct method_table *table)
{
    uint64_t virtuals = clr_read_or_zero(clr, table->address, MethodTable_m_wNumVirtuals);
    uint64_t slots = (uint64_t)__builtin_popcount(table->flags2 & OPTIONAL_SLOT_FLAGS);
    return table->address + clr_value_or_zero(clr, sizeof_MethodTable) +
           8 * ((virtuals + VIRTUALS_PER_VTABLE_CHUNK - 1) / VIRTUALS_PER_VTABLE_CHUNK +
                (slots > SLOTS_IN_TABLE ? slots - SLOTS_IN_TABLE : 0));
}

/* Before .NET 9, a module has one block for its plain types, and a table with an entry for each instantiation. */
static struct static_bases bases_in_module(struct clr *clr, const struct method_table *table)
{
    uint64_t local =
        clr_read_or_zero(clr, clr_read_or_zero(clr, table->address, MethodTable_m_pModule), Module_m_ModuleID);
    if (!(table->flags & STATICS_KIND) || table->component_size)
        return (struct static_bases){clr_read_or_zero(clr, local, DomainLocalModule_m_pGCStatics), local};
    uint64_t index = clr_read_or_zero(clr, generics_statics_info(clr, table), GenericsStaticsInfo_m_DynamicTypeID);
    if (!(table->flags & STATICS_GENERIC) || index >= clr_read_or_zero(clr, local, DomainLocalModule_m_aDynamicEntries))
        return (struct static_bases){0};
    uint64_t entry = clr_pointer_or_zero(clr, clr_read_or_zero(clr, local, DomainLocalModule_m_pDynamicClassTable) +
                                                  index * clr_value_or_zero(clr, sizeof_DynamicClassInfo));
    /* A collectible type's entry holds handles, which are small odd numbers, in place of the pointer. */
    uint64_t references = clr_pointer_or_zero(clr, entry);
    return references % 8 ? (struct static_bases){0} : (struct static_bases){references, entry};
}

struct static_bases type_static_bases(struct clr *clr, uint64_t method_table)
{
    if (clr->seam)
        return clr->seam->static_bases(clr, method_table);
    struct method_table table;
    if (!method_table_read(clr, method_table, &table))
        return (struct static_bases){0};
    return clr_has(clr, MethodTable_m_pAuxiliaryData) ? bases_of_type(clr, &table) : bases_in_module(clr, &table);
}

uint64_t thread_statics_slot(struct clr *clr, const struct clr_thread *thread)
{
    if (clr->seam)
        return clr->seam->thread_statics_slot(clr, thread);
    uint64_t data = clr_read_or_zero(clr, thread->address, Thread_m_ThreadLocalDataPtr);
    return data ? data + clr_value_or_zero(clr, ThreadLocalData_pNonCollectibleTlsArrayData) : 0;
}

/* The index of a collectible type, or of one that has no storage yet, has high bits set and lies outside the array. */
static uint64_t tls_entry(struct clr *clr, const struct clr_thread *thread, uint64_t info, enum layout_key member)
{
    uint64_t array = clr_pointer_or_zero(clr, thread_statics_slot(clr, thread));
    uint64_t index = clr_read_or_zero(clr, info, member) - UNUSED_TLS_INDICES;
    return index < clr_read_or_zero(clr, array, ArrayBase_m_NumComponents)
               ? clr_pointer_or_zero(clr, array + clr_value_or_zero(clr, sizeof_ArrayBase) + 8 * index)
               : 0;
}

static struct static_bases thread_bases_in_module(struct clr *clr, const struct method_table *table,
                                                  const struct clr_thread *thread)
{
    uint64_t block = thread->address + clr_value_or_zero(clr, Thread_m_ThreadLocalBlock), index;
    uint64_t local =
        clr_read_or_zero(clr, clr_read_or_zero(clr, table->address, MethodTable_m_pModule), Module_m_ModuleID);
    if (!clr_has(clr, Thread_m_ThreadLocalBlock) || table->flags & STATICS_KIND ||
        !clr_read(clr, local, DomainLocalModule_m_ModuleIndex, &index) ||
        index >= clr_read_or_zero(clr, block, ThreadLocalBlock_m_TLMTableSize))
        return (struct static_bases){0};
    uint64_t module = clr_pointer_or_zero(clr, clr_read_or_zero(clr, block, ThreadLocalBlock_m_pTLMTable) + 8 * index);
    uint64_t array = clr_pointer_or_zero(clr, clr_read_or_zero(clr, module, ThreadLocalModule_m_pGCStatics));
    return (struct static_bases){array ? array + clr_value_or_zero(clr, sizeof_ArrayBase) : 0, module};
}

struct static_bases type_thread_static_bases(struct clr *clr, uint64_t method_table, const struct clr_thread *thread)
{
    struct method_table table;
    if (!clr_thread_is_live(thread) || !method_table_read(clr, method_table, &table))
        return (struct static_bases){0};
    if (!clr_has(clr, MethodTable_m_pAuxiliaryData))
        return thread_bases_in_module(clr, &table, thread);
    uint64_t info = clr_read_or_zero(clr, method_table, MethodTable_m_pAuxiliaryData) -
                    clr_value_or_zero(clr, sizeof_ThreadStaticsInfo);
    return (struct static_bases){tls_entry(clr, thread, info, ThreadStaticsInfo_GCTlsIndex),
                                 tls_entry(clr, thread, info, ThreadStaticsInfo_NonGCTlsIndex)};
}
