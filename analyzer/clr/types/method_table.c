#include "clr/types/method_table.h"

#include "base/budgets.h"
#include "clr/seam.h"

enum {
    FLAG_CATEGORY = 0xf0000,
    FLAG_CATEGORY_GROUP = 0xc0000,
    FLAG2_INTERFACE_MAP = 2,
    COMPONENT_SIZE_BITS = 16,
    HAS_COMPONENT_SIZE_BIT = 31,
    CANONICAL_TAG = 3,
    VIRTUALS_PER_VTABLE_CHUNK = 8,
};

bool method_table_read(struct clr *clr, uint64_t address, struct method_table *table)
{
    if (clr->seam)
        return clr->seam->method_table_read(clr, address, table);
    uint64_t flags, owner;
    *table = (struct method_table){.address = address};
    if (address % 8 || !clr_read(clr, address, MethodTable_m_dwFlags, &flags) ||
        !clr_read(clr, address, MethodTable_m_pEEClass, &owner))
        return false;
    table->flags = (uint32_t)flags;
    table->flags2 = (uint32_t)clr_read_or_zero(clr, address, MethodTable_m_dwFlags2);
    table->base_size = (uint32_t)clr_read_or_zero(clr, address, MethodTable_m_BaseSize);
    table->component_size = flags >> HAS_COMPONENT_SIZE_BIT ? table->flags & ((1U << COMPONENT_SIZE_BITS) - 1) : 0;
    table->row = table->flags2 >> clr_value_or_zero(clr, constant_type_row_shift) % 32;
    table->parent = clr_read_or_zero(clr, address, MethodTable_m_pParentMethodTable);
    table->canonical = owner & CANONICAL_TAG ? owner & ~(uint64_t)CANONICAL_TAG : address;
    table->ee_class = owner & CANONICAL_TAG ? clr_read_or_zero(clr, table->canonical, MethodTable_m_pEEClass) : owner;
    return true;
}

static bool listed_by_its_module(struct clr *clr, const struct method_table *table)
{
    struct module *module = method_table_module(clr, table);
    return module && module_map_entry(clr, module, Module_m_TypeDefToMethodTableMap, table->row) == table->address;
}

/* All of them have one parent and share one class, which points back to a model table like them. */
bool method_table_is_continuation(struct clr *clr, const struct method_table *table)
{
    struct method_table model, parent;
    return !table->row && table->canonical == table->address && !table->component_size &&
           method_table_read(clr, clr_read_or_zero(clr, table->ee_class, EEClass_m_pMethodTable), &model) &&
           model.address != table->address && !model.row && model.ee_class == table->ee_class &&
           model.parent == table->parent && method_table_read(clr, table->parent, &parent) &&
           parent.base_size == model.base_size && parent.base_size <= table->base_size;
}

static enum validity judge(struct clr *clr, uint64_t address)
{
    if (clr->seam)
        return clr->seam->method_table_validity(clr, address);
    struct method_table table;
    if (address && address == clr_global_or_zero(clr, global_g_pFreeObjectMethodTable))
        return VALID;
    if (!method_table_read(clr, address, &table))
        return clr_pointer_is_wild(clr, address) ? INVALID : VALIDITY_UNKNOWN;
    uint64_t back;
    bool has_class = clr_read(clr, table.ee_class, EEClass_m_pMethodTable, &back);
    /* Any memory may hold a tagged pointer to a canonical table, so the two must also agree in row and kind. */
    struct method_table canonical;
    bool same_type = table.canonical == address ||
                     (method_table_read(clr, table.canonical, &canonical) && canonical.row == table.row &&
                      (method_table_is_array(&table) || method_table_is_generic(&table)));
    if ((has_class && back == table.canonical && same_type) || listed_by_its_module(clr, &table) ||
        method_table_is_continuation(clr, &table))
        return VALID;
    uint64_t missing = table.canonical == address || table.ee_class ? table.ee_class : table.canonical;
    return has_class || clr_pointer_is_wild(clr, missing) ? INVALID : VALIDITY_UNKNOWN;
}

enum validity method_table_validity(struct clr *clr, uint64_t address)
{
    if (map_has(&clr->method_table_validity, address))
        return VALID;
    enum validity validity = judge(clr, address);
    if (validity == VALID)
        map_add(&clr->method_table_validity, address);
    return validity;
}

bool method_table_is_array(const struct method_table *table)
{
    return (table->flags & FLAG_CATEGORY_GROUP) == TABLE_CATEGORY_ARRAY;
}

bool method_table_is_interface(const struct method_table *table)
{
    return (table->flags & FLAG_CATEGORY) == TABLE_CATEGORY_INTERFACE;
}

bool method_table_is_value_type(const struct method_table *table)
{
    return (table->flags & FLAG_CATEGORY_GROUP) == TABLE_CATEGORY_VALUE_TYPE;
}

bool method_table_has_references(const struct method_table *table)
{
    return table->flags & TABLE_FLAG_HAS_REFERENCES;
}

bool method_table_is_generic(const struct method_table *table)
{
    return !(table->flags >> HAS_COMPONENT_SIZE_BIT) && (table->flags & TABLE_FLAG_GENERICS);
}

/* After the header and the length, each dimension has a length and a lower bound. */
unsigned method_table_array_rank(struct clr *clr, const struct method_table *table)
{
    uint64_t vector_size = clr_value_or_zero(clr, sizeof_ArrayBase) + 8;
    return table->flags & TABLE_FLAG_VECTOR || table->base_size < vector_size
               ? 0
               : (unsigned)(table->base_size - vector_size) / 8;
}

uint64_t method_table_element_type(struct clr *clr, const struct method_table *table)
{
    return clr_read_or_zero(clr, table->address, MethodTable_m_pPerInstInfo);
}

/* Before .NET 9, optional pointers fill the table's last two members and then follow the vtable, in flag order. */
uint64_t method_table_optional_slot(struct clr *clr, const struct method_table *table, uint64_t flag)
{
    uint64_t index = (uint64_t)__builtin_popcountll(table->flags2 & (flag - 1));
    /* The interface map always takes the second member, even when the first is free. */
    if ((table->flags2 & (flag - 1)) == FLAG2_INTERFACE_MAP)
        index = 0;
    if (index < 2)
        return table->address + clr_value_or_zero(clr, MethodTable_m_pPerInstInfo) + 8 * index;
    uint64_t virtuals = clr_read_or_zero(clr, table->address, MethodTable_m_wNumVirtuals);
    uint64_t vtable_chunks = (virtuals + VIRTUALS_PER_VTABLE_CHUNK - 1) / VIRTUALS_PER_VTABLE_CHUNK;
    return table->address + clr_value_or_zero(clr, sizeof_MethodTable) + 8 * (vtable_chunks + index - 2);
}

/* An instantiation's m_pModule is the module that lists it. If that is CoreLib, CoreLib also defines it. */
static bool is_listed_by_core_library(struct clr *clr, const struct method_table *table)
{
    uint64_t core_library =
        clr_read_or_zero(clr, clr_global_or_zero(clr, global_g_pObjectClass), MethodTable_m_pModule);
    return core_library && clr_read_or_zero(clr, table->address, MethodTable_m_pModule) == core_library;
}

uint64_t method_table_module_slot(struct clr *clr, const struct method_table *table)
{
    uint64_t override_flag = clr_value_or_zero(clr, constant_module_override_flag);
    struct method_table canonical;
    if (!clr_has(clr, MethodTable_m_pModule))
        return 0;
    /* Tell an instantiation by its flags: a damaged class pointer can look like a link to a canonical table. */
    bool instantiation = method_table_is_generic(table) && !method_table_is_generic_definition(table);
    if (override_flag && instantiation && table->canonical != table->address) {
        if (!method_table_read(clr, table->canonical, &canonical))
            return is_listed_by_core_library(clr, table)
                       ? table->address + clr_value_or_zero(clr, MethodTable_m_pModule)
                       : 0;
        table = &canonical;
    }
    if (table->flags2 & override_flag)
        return method_table_optional_slot(clr, table, override_flag);
    return table->address + clr_value_or_zero(clr, MethodTable_m_pModule);
}

struct module *method_table_module(struct clr *clr, const struct method_table *table)
{
    if (clr->seam)
        return clr->seam->method_table_module(clr, table);
    return clr_module_at(clr, clr_pointer_or_zero(clr, method_table_module_slot(clr, table)));
}

bool method_table_derives_from(struct clr *clr, uint64_t address, uint64_t base)
{
    for (unsigned depth = 0; address && depth < MAX_INHERITANCE_DEPTH; depth++) {
        if (address == base)
            return true;
        struct method_table table;
        address = clr->seam && method_table_read(clr, address, &table)
                      ? table.parent
                      : clr_read_or_zero(clr, address, MethodTable_m_pParentMethodTable);
    }
    return false;
}

struct type_arguments method_table_arguments(struct clr *clr, const struct method_table *table)
{
    if (clr->seam)
        return clr->seam->method_table_arguments(clr, table);
    uint64_t dictionaries =
        method_table_is_generic(table) ? clr_read_or_zero(clr, table->address, MethodTable_m_pPerInstInfo) : 0;
    if (!dictionaries)
        return (struct type_arguments){0};
    uint64_t info = dictionaries - clr_value_or_zero(clr, sizeof_GenericsDictInfo);
    uint64_t own =
        clr_pointer_or_zero(clr, dictionaries + 8 * (clr_read_or_zero(clr, info, GenericsDictInfo_m_wNumDicts) - 1));
    uint64_t count = clr_read_or_zero(clr, info, GenericsDictInfo_m_wNumTyPars);
    return (struct type_arguments){own, own && count <= MAX_TYPE_ARGUMENTS ? (unsigned)count : 0};
}

uint64_t type_argument(struct clr *clr, struct type_arguments arguments, uint64_t index)
{
    return clr->seam ? clr->seam->type_argument(clr, arguments, index)
                     : clr_pointer_or_zero(clr, arguments.address + 8 * index);
}

bool method_table_is_generic_definition(const struct method_table *table)
{
    return method_table_is_generic(table) && (table->flags & TABLE_FLAG_GENERICS) == TABLE_FLAG_GENERICS;
}
