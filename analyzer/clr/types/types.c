#include "clr/types/types.h"

#include "base/budgets.h"
#include "clr/seam.h"

enum {
    ENTRY_FLAGS = 7,
    FIRST_ENTRY_ADDRESS = 0x10000, /* a chain ends in null or in a small, odd number */
};

struct type_walk {
    struct clr *clr;
    VECTOR(struct loaded_type) types;
    uint64_t slots_left;
    bool whole;
};

static bool spend(struct type_walk *walk)
{
    if (walk->slots_left && walk->types.count < MAX_TYPES)
        return walk->slots_left--;
    walk->whole = false;
    return false;
}

static void walk_definitions(struct type_walk *walk, struct module *module)
{
    struct clr *clr = walk->clr;
    uint32_t rows = module_map_rows(clr, module, Module_m_TypeDefToMethodTableMap), row = 0;
    uint64_t block = module->address + clr_value_or_zero(clr, Module_m_TypeDefToMethodTableMap);
    for (; row < rows && block && spend(walk); block = clr_read_or_zero(clr, block, LookupMapBase_pNext)) {
        uint64_t slot = clr_read_or_zero(clr, block, LookupMapBase_pTable);
        for (uint64_t left = clr_read_or_zero(clr, block, LookupMapBase_dwCount); left && spend(walk);
             left--, row++, slot += 8) {
            /* A page of the map that was never written to is absent even from a heap dump. */
            uint64_t table = clr_pointer_or_zero(clr, slot) & ~(uint64_t)ENTRY_FLAGS;
            if (table && row)
                vector_push(&walk->types, (struct loaded_type){table, slot, module, row});
        }
    }
}

static bool is_entry(uint64_t link)
{
    return link >= FIRST_ENTRY_ADDRESS && link % 8 == 0;
}

/* Appends the address of each value in one of the runtime's DacEnumerableHashTables. */
static void walk_hash_table(struct type_walk *walk, uint64_t table, address_list *slots)
{
    struct clr *clr = walk->clr;
    uint64_t buckets = clr_read_or_zero(clr, table, EETypeHashTable_m_pBuckets);
    /* The array starts with its length, a link to its successor and, in later releases, its end marker. */
    uint64_t count = clr_pointer_or_zero(clr, buckets);
    uint64_t first = buckets + (clr_pointer_or_zero(clr, buckets + 16) % 2 ? 24 : 16);
    if (clr_has(clr, EETypeHashTable_m_cBuckets)) {
        count = clr_read_or_zero(clr, table, EETypeHashTable_m_cBuckets);
        first = buckets;
    }
    for (uint64_t i = 0; i < count && count < MAX_TYPES && spend(walk); i++) {
        uint64_t entry = clr_pointer_or_zero(clr, first + 8 * i);
        for (unsigned length = 0; is_entry(entry) && length < MAX_LIST_LENGTH && spend(walk); length++) {
            vector_push(slots, entry + clr_value_or_zero(clr, VolatileEntry_m_sValue));
            entry = clr_read_or_zero(clr, entry, VolatileEntry_m_pNextEntry);
        }
    }
}

static void walk_instantiations(struct type_walk *walk, struct module *module)
{
    address_list slots = {0};
    struct map seen = {0};
    walk_hash_table(walk, clr_read_or_zero(walk->clr, module->address, Module_m_pAvailableParamTypes), &slots);
    vector_each (slot, &slots) {
        uint64_t handle = clr_pointer_or_zero(walk->clr, *slot);
        if (!(handle & TYPE_DESC_TAG) && map_add(&seen, handle) && spend(walk))
            vector_push(&walk->types, (struct loaded_type){handle & ~(uint64_t)ENTRY_FLAGS, *slot, module, 0});
    }
    map_free(&seen);
    vector_free(&slots);
}

const struct type_list *clr_types(struct clr *clr)
{
    if (clr->seam)
        return clr->seam->types(clr);
    if (clr->types)
        return clr->types;
    struct type_walk walk = {.clr = clr,
                             .slots_left = dump_allowance(clr->process->dump, MAX_TABLE_SLOTS),
                             .whole = clr_memory_is_whole(clr)};
    vector_each (module, clr_modules(clr))
        walk_definitions(&walk, *module);
    vector_each (module, clr_modules(clr))
        walk_instantiations(&walk, *module);
    clr->types = arena_new(&clr->arena, struct type_list);
    *clr->types = (struct type_list){
        arena_copy(&clr->arena, walk.types.items, walk.types.count, sizeof *walk.types.items),
        walk.types.count,
        walk.whole,
    };
    vector_free(&walk.types);
    return clr->types;
}

address_list clr_instantiated_methods(struct clr *clr)
{
    struct type_walk walk = {.clr = clr, .slots_left = dump_allowance(clr->process->dump, MAX_TABLE_SLOTS)};
    address_list methods = {0};
    vector_each (module, clr_modules(clr))
        walk_hash_table(&walk, clr_read_or_zero(clr, (*module)->address, Module_m_pInstMethodHashTable), &methods);
    vector_each (method, &methods)
        *method = clr_pointer_or_zero(clr, *method) & ~(uint64_t)ENTRY_FLAGS;
    return methods;
}
