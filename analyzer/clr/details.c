#include "clr/details.h"

#include "clr/types/loader.h"

struct stored clr_stored(struct clr *clr, uint64_t base, enum layout_key member)
{
    struct stored stored = {.address = base + clr_value_or_zero(clr, member)};
    stored.known = clr_read(clr, base, member, &stored.value);
    return stored;
}

struct type_details type_details(struct clr *clr, const struct method_table *table)
{
    struct stored module = {.address = method_table_module_slot(clr, table)};
    module.known = module.address && process_read_u64(clr->process, module.address, &module.value);
    return (struct type_details){
        .parent = clr_stored(clr, table->address, MethodTable_m_pParentMethodTable),
        .class_link = clr_stored(clr, table->address, MethodTable_m_pEEClass),
        .module = module,
        .base_size = clr_stored(clr, table->address, MethodTable_m_BaseSize),
        .virtual_count = clr_stored(clr, table->address, MethodTable_m_wNumVirtuals),
        .interface_count = clr_stored(clr, table->address, MethodTable_m_wNumInterfaces),
        .attributes = clr_stored(clr, table->ee_class, EEClass_m_dwAttrClass),
        .first_chunk = clr_stored(clr, table->ee_class, EEClass_m_pChunks),
        .is_string = table->address == clr_global_or_zero(clr, global_g_pStringClass),
        .is_free_space = table->address == clr_global_or_zero(clr, global_g_pFreeObjectMethodTable),
    };
}

struct stored class_method_table(struct clr *clr, uint64_t ee_class)
{
    return clr_stored(clr, ee_class, EEClass_m_pMethodTable);
}

struct chunk_details chunk_details(struct clr *clr, uint64_t chunk)
{
    return (struct chunk_details){
        .method_table = clr_stored(clr, chunk, MethodDescChunk_m_methodTable),
        .next = clr_stored(clr, chunk, MethodDescChunk_m_next),
        .size = clr_stored(clr, chunk, MethodDescChunk_m_size),
        .count = clr_stored(clr, chunk, MethodDescChunk_m_count),
        .flags_and_token_range = clr_stored(clr, chunk, MethodDescChunk_m_flagsAndTokenRange),
    };
}

static struct stored first_block(struct clr *clr, const struct module *module, enum layout_key map)
{
    return clr_stored(clr, clr_has(clr, map) ? module->address + clr_value_or_zero(clr, map) : 0, LookupMapBase_pTable);
}

struct module_details module_details(struct clr *clr, const struct module *module)
{
    return (struct module_details){
        .assembly = clr_stored(clr, module->address, Module_m_pAssembly),
        .loader_allocator = clr_stored(clr, module->address, Module_m_loaderAllocator),
        .type_defs = first_block(clr, module, Module_m_TypeDefToMethodTableMap),
        .type_refs = first_block(clr, module, Module_m_TypeRefToMethodTableMap),
        .method_defs = first_block(clr, module, Module_m_MethodDefToDescMap),
        .field_defs = first_block(clr, module, Module_m_FieldDefToDescMap),
        .member_refs = first_block(clr, module, Module_m_MemberRefMap),
        .assembly_refs = first_block(clr, module, Module_m_ManifestModuleReferencesMap),
    };
}

static enum layout_key map_of(enum metadata_table table)
{
    return table == TABLE_METHOD_DEF ? Module_m_MethodDefToDescMap
           : table == TABLE_TYPE_REF ? Module_m_TypeRefToMethodTableMap
                                     : Module_m_TypeDefToMethodTableMap;
}

uint64_t module_loaded_token(struct clr *clr, const struct module *module, uint32_t token)
{
    return module_map_entry(clr, module, map_of(token_table(token)), token_row(token));
}

uint32_t module_token_rows(struct clr *clr, const struct module *module, enum metadata_table table)
{
    return module_map_rows(clr, module, map_of(table));
}

/* Each heap lies inside the allocator, before the pointer to it. Any other value means that the layout is wrong. */
static uint64_t loader_heap(struct clr *clr, uint64_t allocator, enum layout_key member)
{
    struct stored heap = clr_stored(clr, allocator, member);
    return heap.value >= allocator && heap.value < heap.address ? heap.value : 0;
}

struct domain_details domain_details(struct clr *clr)
{
    uint64_t allocator = clr_global_loader_allocator(clr);
    return (struct domain_details){
        .app_domain = clr_global_or_zero(clr, global_m_pTheAppDomain),
        .system_domain = clr_global_or_zero(clr, global_m_pSystemDomain),
        .low_frequency_heap = loader_heap(clr, allocator, LoaderAllocator_m_pLowFrequencyHeap),
        .high_frequency_heap = loader_heap(clr, allocator, LoaderAllocator_m_pHighFrequencyHeap),
        .stub_heap = loader_heap(clr, allocator, LoaderAllocator_m_pStubHeap),
    };
}

struct thread_store_details thread_store_details(struct clr *clr, uint64_t store)
{
    return (struct thread_store_details){
        .unstarted = clr_stored(clr, store, ThreadStore_m_UnstartedThreadCount),
        .background = clr_stored(clr, store, ThreadStore_m_BackgroundThreadCount),
        .pending = clr_stored(clr, store, ThreadStore_m_PendingThreadCount),
        .dead = clr_stored(clr, store, ThreadStore_m_DeadThreadCount),
        .first_link = clr_stored(clr, store, ThreadStore_m_ThreadList),
        .holder = clr_stored(clr, store, ThreadStore_m_HoldingThread),
    };
}

struct stored thread_link(struct clr *clr, uint64_t thread)
{
    return clr_stored(clr, thread, Thread_m_Link);
}
