/* The runtime's globals name some types of the core library, and that module's map names many more. */
#include "layout/calibrate/probe.h"

enum {
    TABLE_REACH = 128,
    CLASS_REACH = 128,
    MODULE_REACH = 4096,
    FEWEST_ROOT_TYPES = 2,
    FEWEST_CORE_TYPES = 1000,
    /* The GC fixes where a MethodTable has its flags and size, and the next three members have never moved. */
    TABLE_BASE_SIZE = 4,
    TABLE_FLAGS2 = 8,
    TABLE_VIRTUALS = 12,
    TABLE_INTERFACES = 14,
    COMPONENT_MASK = (int)0x8000ffff,
    STRING_COMPONENTS = (int)0x80000002,
    FREE_COMPONENTS = (int)0x80000001,
    CATEGORY_MASK = 0xc0000,
    CATEGORY_VALUE_TYPE = 0x40000,
    CATEGORY_INTERFACE = 0xc0000,
    FLAG_GENERICS = 0x30,
    CANONICAL_TAG = 3,
    OBJECT_HEADER_SIZE = 8,
    ELEMENT_TYPE_CLASS = 0x12,
    LARGEST_TABLE = 1 << 16,
    LARGEST_FIELD_DESC = 64,
    MODULE_OVERRIDE_FLAG = 0x10,
};

static uint64_t class_of(const struct calibration *state, uint64_t table)
{
    return member_of(state, table, MethodTable_m_pEEClass);
}

bool is_method_table(const struct calibration *state, uint64_t address)
{
    uint64_t owner = class_of(state, address);
    uint64_t canonical = owner & CANONICAL_TAG ? owner & ~(uint64_t)CANONICAL_TAG : address;
    return address && member_of(state, class_of(state, canonical), EEClass_m_pMethodTable) == canonical && canonical;
}

static uint64_t row_of(const struct calibration *state, uint64_t table)
{
    return number_at(state, table + TABLE_FLAGS2, 4) >> offset_of(state, constant_type_row_shift);
}

bool is_type_definition(const struct calibration *state, uint64_t table)
{
    uint64_t map = state->core_library + offset_of(state, Module_m_TypeDefToMethodTableMap);
    return map_entry(state, map, row_of(state, table)) == table;
}

static enum testimony class_points_back(const struct calibration *state, uint64_t table, uint64_t offset)
{
    return member_of(state, word_at(state, table + offset), EEClass_m_pMethodTable) == table ? FOR : SILENT;
}

static size_t count_method_tables(const struct calibration *state, const address_list *candidates)
{
    size_t count = 0;
    vector_each (table, candidates)
        count += is_method_table(state, *table);
    return count;
}

/* Finds the two pointers by which at least `fewest` of the candidates and their classes name each other. */
static bool find_class_pointers(struct calibration *state, const address_list *candidates, size_t fewest)
{
    struct layout *found = state->found;
    layout_drop(found, MethodTable_m_pEEClass);
    layout_drop(found, EEClass_m_pMethodTable);
    struct layout best = *found;
    for (uint64_t back = 0; back < CLASS_REACH; back += 8) {
        layout_set(found, EEClass_m_pMethodTable, back);
        if (put_to_vote(state, MethodTable_m_pEEClass, candidates, TABLE_REACH, class_points_back) &&
            count_method_tables(state, candidates) >= fewest) {
            fewest = count_method_tables(state, candidates) + 1;
            best = *found;
        }
    }
    *found = best;
    return found->has[MethodTable_m_pEEClass];
}

static bool sample_root_types(struct calibration *state)
{
    address_list candidates = {0};
    vector_each (root, state->roots) {
        uint64_t table = word_at(state, *root), size = number_at(state, table + TABLE_BASE_SIZE, 4);
        if (is_pointer(state, table) && size > 16 && size < LARGEST_TABLE && !sample_holds(&candidates, table) &&
            candidates.count < SAMPLE_SIZE)
            vector_push(&candidates, table);
    }
    find_class_pointers(state, &candidates, FEWEST_ROOT_TYPES);
    vector_each (table, &candidates)
        if (is_method_table(state, *table))
            vector_push(&state->types, *table);
    vector_free(&candidates);
    return state->types.count;
}

static enum testimony holds_parent(const struct calibration *state, uint64_t table, uint64_t offset)
{
    uint64_t parent = word_at(state, table + offset);
    return parent ? for_if(parent != table && is_method_table(state, parent)) : SILENT;
}

static enum testimony map_lists_type(const struct calibration *state, uint64_t table, uint64_t offset)
{
    uint64_t map = state->core_library + offset;
    return for_if(map_rows(state, map) >= FEWEST_CORE_TYPES && map_entry(state, map, row_of(state, table)) == table);
}

static enum testimony holds_shared_pointer(const struct calibration *state, uint64_t table, uint64_t offset)
{
    uint64_t module = word_at(state, table + offset);
    size_t sharers = 0;
    vector_each (other, &state->types)
        sharers += word_at(state, *other + offset) == module;
    return for_if(2 * sharers > state->types.count && is_pointer(state, module) && !is_method_table(state, module));
}

static bool find_core_library(struct calibration *state)
{
    if (!put_to_vote(state, MethodTable_m_pModule, &state->types, TABLE_REACH, holds_shared_pointer))
        return false;
    vector_each (table, &state->types)
        if (holds_shared_pointer(state, *table, offset_of(state, MethodTable_m_pModule)) == FOR)
            state->core_library = member_of(state, *table, MethodTable_m_pModule);
    for (uint64_t shift = 8; shift <= 16; shift += 8) {
        layout_set(state->found, constant_type_row_shift, shift);
        if (put_to_vote(state, Module_m_TypeDefToMethodTableMap, &state->types, MODULE_REACH, map_lists_type))
            return true;
    }
    return false;
}

/* A string's base size counts its header, its MethodTable pointer, its length and a last character. */
static void name_root(struct calibration *state, uint64_t root)
{
    struct layout *found = state->found;
    uint64_t table = word_at(state, root), size = number_at(state, table + TABLE_BASE_SIZE, 4);
    uint32_t components = (uint32_t)number_at(state, table, 4) & (uint32_t)COMPONENT_MASK;
    if (components == (uint32_t)STRING_COMPONENTS && is_method_table(state, table) &&
        is_type_definition(state, table)) {
        layout_set(found, global_g_pStringClass, root);
        layout_set(found, StringObject_m_FirstChar, size - OBJECT_HEADER_SIZE - 2);
        layout_set(found, StringObject_m_StringLength, size - OBJECT_HEADER_SIZE - 6);
    } else if (components == (uint32_t)FREE_COMPONENTS && size == 24 && !class_of(state, table)) {
        /* Free space is an array of bytes without a class. */
        layout_set(found, global_g_pFreeObjectMethodTable, root);
        layout_set(found, sizeof_ArrayBase, size - OBJECT_HEADER_SIZE);
        layout_set(found, ArrayBase_m_NumComponents, size - OBJECT_HEADER_SIZE - 8);
    }
}

static void name_roots(struct calibration *state)
{
    vector_each (root, state->roots)
        name_root(state, *root);
    uint64_t string = word_at(state, offset_of(state, global_g_pStringClass));
    uint64_t object = member_of(state, string, MethodTable_m_pParentMethodTable);
    vector_each (root, state->roots)
        if (!state->found->has[global_g_pObjectClass] && is_method_table(state, object) &&
            word_at(state, *root) == object)
            layout_set(state->found, global_g_pObjectClass, *root);
}

static bool is_interface(const struct calibration *state, uint64_t table)
{
    return (number_at(state, table, 4) & CATEGORY_MASK) == CATEGORY_INTERFACE;
}

static enum testimony holds_interface_map(const struct calibration *state, uint64_t table, uint64_t offset)
{
    uint64_t map = word_at(state, table + offset), first = word_at(state, map);
    if (!number_at(state, table + TABLE_INTERFACES, 2))
        return SILENT;
    return for_if(map - table < LARGEST_TABLE && is_method_table(state, first) && is_interface(state, first));
}

/* The counts of dictionaries and of type arguments lie just before the dictionaries. */
static enum testimony holds_dictionaries(const struct calibration *state, uint64_t table, uint64_t offset)
{
    uint64_t dictionaries = word_at(state, table + offset), flags = number_at(state, table, 4);
    if (!(flags & FLAG_GENERICS) || flags >> 31)
        return SILENT;
    return for_if(dictionaries - table < LARGEST_TABLE && number_at(state, dictionaries - 4, 2) - 1 < SAMPLE_SIZE &&
                  number_at(state, dictionaries - 2, 2) - 1 < SAMPLE_SIZE);
}

/* Both a chunk and a FieldDesc start with their type. A chunk goes on with its successor, and a field with numbers. */
static enum testimony holds_list(const struct calibration *state, uint64_t table, uint64_t offset, bool of_chunks)
{
    uint64_t first = word_at(state, class_of(state, table) + offset), second_word = word_at(state, first + 8);
    if (!first)
        return SILENT;
    return for_if(first != table && word_at(state, first) == table &&
                  (!second_word || word_at(state, second_word) == table) == of_chunks);
}

static enum testimony holds_chunks(const struct calibration *state, uint64_t table, uint64_t offset)
{
    return holds_list(state, table, offset, true);
}

static enum testimony holds_fields(const struct calibration *state, uint64_t table, uint64_t offset)
{
    return holds_list(state, table, offset, false);
}

static enum testimony holds_class_name(const struct calibration *state, uint64_t table, uint64_t offset)
{
    const char *name = text_at(state, word_at(state, class_of(state, table) + offset));
    return for_if(name && strlen(name) > 2 && offset < offset_of(state, EEClass_m_pMethodTable));
}

static enum testimony holds_element_type(const struct calibration *state, uint64_t table, uint64_t offset)
{
    bool is_value = (number_at(state, table, 4) & CATEGORY_MASK) == CATEGORY_VALUE_TYPE;
    uint64_t element = number_at(state, class_of(state, table) + offset, 1);
    return is_value ? SILENT : for_if(element == ELEMENT_TYPE_CLASS && offset > offset_of(state, EEClass_m_pChunks));
}

/* Rows of neighbouring fields differ by little, so the second FieldDesc shows where the first one ends. */
static void find_field_size(struct calibration *state)
{
    size_t best = 1;
    for (uint64_t size = 16; size <= LARGEST_FIELD_DESC; size += 8) {
        size_t votes = 0;
        vector_each (table, &state->types) {
            uint64_t first = member_of(state, class_of(state, *table), EEClass_m_pFieldDescList);
            votes += first && word_at(state, first + size) == *table &&
                     number_at(state, first + size + 8, 2) - number_at(state, first + 8, 2) - 1 < SAMPLE_SIZE;
        }
        if (votes > best) {
            best = votes;
            layout_set(state->found, sizeof_FieldDesc, size);
            layout_set(state->found, FieldDesc_m_pMTOfEnclosingClass, 0);
            layout_set(state->found, FieldDesc_m_dword1, 8);
            layout_set(state->found, FieldDesc_m_dword2, 12);
        }
    }
}

static void calibrate_with_sample(struct calibration *state)
{
    struct layout *found = state->found;
    const address_list *types = &state->types;
    put_to_vote(state, MethodTable_m_pPerInstInfo, types, TABLE_REACH, holds_dictionaries);
    if (put_to_vote(state, MethodTable_m_pInterfaceMap, types, TABLE_REACH, holds_interface_map)) {
        layout_set(found, MethodTable_m_wNumVirtuals, TABLE_VIRTUALS);
        layout_set(found, MethodTable_m_wNumInterfaces, TABLE_INTERFACES);
        layout_set(found, sizeof_MethodTable, offset_of(state, MethodTable_m_pInterfaceMap) + 8);
    }
    put_to_vote(state, EEClass_m_szDebugClassName, types, CLASS_REACH, holds_class_name);
    if (put_to_vote(state, EEClass_m_pChunks, types, CLASS_REACH, holds_chunks))
        put_to_vote(state, EEClass_m_NormType, types, CLASS_REACH, holds_element_type);
    if (put_to_vote(state, EEClass_m_pFieldDescList, types, CLASS_REACH, holds_fields))
        find_field_size(state);
}

/* The few types that globals name can agree by chance, so the larger sample must prove the class pointers again. */
static bool sample_types(struct calibration *state)
{
    if (!sample_root_types(state) || !find_core_library(state))
        return false;
    sample_map(state, state->core_library + offset_of(state, Module_m_TypeDefToMethodTableMap), &state->types, NULL);
    return find_class_pointers(state, &state->types, state->types.count / 2 + 1);
}

bool calibrate_types(struct calibration *state)
{
    struct layout *found = state->found, before = *found;
    if (!sample_types(state)) {
        *found = before;
        return false;
    }
    layout_set(found, MethodTable_m_dwFlags, 0);
    layout_set(found, MethodTable_m_BaseSize, TABLE_BASE_SIZE);
    put_to_vote(state, MethodTable_m_pParentMethodTable, &state->types, offset_of(state, MethodTable_m_pEEClass),
                holds_parent);
    layout_set(found, MethodTable_m_dwFlags2, TABLE_FLAGS2);
    layout_set(found, LookupMapBase_pNext, 0);
    layout_set(found, LookupMapBase_pTable, 8);
    layout_set(found, LookupMapBase_dwCount, 16);
    /* The runtimes that keep 16 bits of flags below the row use them to announce optional pointers. */
    if (offset_of(state, constant_type_row_shift) == 16)
        layout_set(found, constant_module_override_flag, MODULE_OVERRIDE_FLAG);
    name_roots(state);
    calibrate_with_sample(state);
    return true;
}
