#include "clr/types/chunk_owner.h"

#include "base/budgets.h"
#include "clr/types/types.h"

bool class_lists_chunk(struct clr *clr, uint64_t ee_class, uint64_t chunk)
{
    struct chunk member;
    for (struct chunk_walk walk = chunk_walk_start(clr, ee_class);
         clr_may_search(clr, walk.steps) && chunk_walk_next(&walk, &member);)
        if (member.address == chunk)
            return true;
    return false;
}

static bool type_lists_chunk(struct clr *clr, uint64_t method_table, uint64_t chunk)
{
    struct method_table table;
    return method_table_read(clr, method_table, &table) && table.canonical == method_table &&
           clr_read_or_zero(clr, table.ee_class, EEClass_m_pMethodTable) == method_table &&
           class_lists_chunk(clr, table.ee_class, chunk);
}

enum validity chunk_fits_type(struct clr *clr, const struct chunk *chunk, uint64_t method_table)
{
    struct method method;
    struct method_table table;
    if (!method_read(clr, chunk->first_method, &method) || method.kind == METHOD_ARRAY ||
        method.kind == METHOD_DYNAMIC || !method_table_read(clr, method_table, &table))
        return VALIDITY_UNKNOWN;
    struct module *module = method_table_module(clr, &table);
    /* A dynamic module's saved metadata can lag behind its types. */
    struct metadata *metadata = module && module->image ? module_metadata(clr, module) : NULL;
    if (!metadata)
        return VALIDITY_UNKNOWN;
    if (metadata_method_owner(metadata, method.row) == table.row)
        return VALID;
    /* Hot reload adds methods beyond the table's end. */
    bool added_later = method.row > metadata_row_count(metadata, TABLE_METHOD_DEF) &&
                       module_map_entry(clr, module, Module_m_MethodDefToDescMap, method.row);
    return added_later ? VALIDITY_UNKNOWN : INVALID;
}

static uint64_t owner_among_loaded_types(struct clr *clr, uint64_t chunk)
{
    if (!clr->chunks_listed) {
        clr->chunks_listed = true;
        struct map *owners = &clr->listed_chunk_owner;
        vector_each (type, clr_types(clr)) {
            struct method_table table;
            struct chunk member;
            if (!method_table_read(clr, type->method_table, &table) || table.canonical != table.address)
                continue;
            for (struct chunk_walk walk = chunk_walk_start(clr, table.ee_class);
                 owners->count < MAX_CHUNKS && chunk_walk_next(&walk, &member) && !map_has(owners, member.address);)
                map_put_address(owners, member.address, table.address);
        }
    }
    return map_get_address(&clr->listed_chunk_owner, chunk);
}

/* A mini dump lacks the modules' lists of types, but a type's table is allocated just after its chunks. */
static uint64_t owner_nearby(struct clr *clr, const struct chunk *chunk)
{
    uint64_t by_metadata = 0;
    for (uint64_t offset = 0; offset < MAX_OWNER_SEARCH; offset += 8) {
        uint64_t address = chunk->end + offset, chunks;
        struct method_table table;
        if (!clr_may_search(clr, offset / 8) || !method_table_read(clr, address, &table))
            break;
        if (type_lists_chunk(clr, address, chunk->address))
            return address;
        /* If the dump lacks the EEClass, accept only the first table after the chunk, and only a non-generic one. */
        if (!by_metadata && table.canonical == address && table.ee_class && method_table_module(clr, &table)) {
            bool fits = !clr_read(clr, table.ee_class, EEClass_m_pChunks, &chunks) &&
                        !method_table_is_generic(&table) && chunk_fits_type(clr, chunk, address) == VALID;
            by_metadata = fits ? address : UINT64_MAX;
        }
    }
    return by_metadata == UINT64_MAX ? 0 : by_metadata;
}

/* No class lists a generic method's instantiation. Finds the owner of its definition, which has the same row. */
static uint64_t owner_of_definition(struct clr *clr, const struct method *instantiation)
{
    uint64_t owner = 0;
    vector_each (module, clr_modules(clr)) {
        struct method definition;
        struct method_table table;
        if (!method_read(clr, module_map_entry(clr, *module, Module_m_MethodDefToDescMap, instantiation->row),
                         &definition) ||
            !method_is_generic_definition(clr, &definition) ||
            method_arguments(clr, &definition).count != method_arguments(clr, instantiation).count)
            continue;
        if (owner || !method_table_read(clr, owner_among_loaded_types(clr, definition.chunk), &table) ||
            method_table_is_generic(&table))
            return 0;
        owner = table.address;
    }
    return owner;
}

static uint64_t find_owner(struct clr *clr, const struct chunk *chunk)
{
    struct method first;
    if (type_lists_chunk(clr, chunk->method_table, chunk->address))
        return chunk->method_table;
    if (!method_read(clr, chunk->first_method, &first) || first.chunk != chunk->address)
        return 0;
    enum validity validity = method_table_validity(clr, chunk->method_table);
    enum validity fit = chunk_fits_type(clr, chunk, chunk->method_table);
    bool plausible = validity != INVALID && fit != INVALID;
    bool may_be_unlisted = first.kind == METHOD_DYNAMIC ||
                           (first.kind == METHOD_INSTANTIATED && !method_is_generic_definition(clr, &first));
    if (plausible && may_be_unlisted)
        return chunk->method_table;
    uint64_t owner = owner_among_loaded_types(clr, chunk->address);
    if (!owner && !clr_types(clr)->whole && !may_be_unlisted && (!plausible || fit != VALID))
        owner = owner_nearby(clr, chunk);
    if (!owner && first.kind == METHOD_INSTANTIATED)
        owner = owner_of_definition(clr, &first);
    return owner || !plausible ? owner : chunk->method_table;
}

uint64_t chunk_owner(struct clr *clr, uint64_t address)
{
    struct chunk chunk;
    if (!map_has(&clr->chunk_owner, address) && chunk_read(clr, address, &chunk))
        map_put_address(&clr->chunk_owner, address, find_owner(clr, &chunk));
    return map_get_address(&clr->chunk_owner, address);
}
