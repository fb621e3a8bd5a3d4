/* A type is reached through its module, so the module and its metadata tell us what the MethodTable must hold. */
#include "clr/types/types.h"

#include "base/budgets.h"
#include "checks/misfit.h"
#include "clr/types/chunk_owner.h"
#include "heap/heap_walk.h"

enum {
    GLOBAL_TYPE_ROW = 1, /* <Module>, which has neither parent nor instances */
    LARGEST_BASE_SIZE = 1 << 28,
    LARGEST_TABLE_SIZE = 1 << 20, /* with its vtable, interface map and dictionary pointers, which follow it */
    FIELD_IS_LITERAL = 0x40,      /* a constant, which has no FieldDesc */
    FIELD_ROW_MASK = 0x1ffff,     /* old runtimes keep a hash above these bits */
};

struct fault {
    const char *structure, *field;
    uint64_t address; /* of the structure */
    uint64_t word;    /* of the field */
    uint64_t expected;
};

/* Names it by the module's list, since the table's own module and row may be what is damaged. */
static const char *listed_name(struct check *check, const struct loaded_type *type)
{
    struct metadata *metadata = type->row ? module_metadata(check->clr, type->module) : NULL;
    struct text name = {0};
    if (metadata && metadata_append_type_name(metadata, type->row, &name))
        return text_finish(&name, &check->analysis->arena);
    text_free(&name);
    return describe_type(check, type->method_table);
}

static struct finding *report(struct check *check, const struct loaded_type *type, const struct fault *fault)
{
    if (!should_report(check, FINDING_METHOD_TABLE_INCONSISTENT, fault->word))
        return NULL;
    const char *name = listed_name(check, type);
    struct finding *finding = add_finding(check, FINDING_METHOD_TABLE_INCONSISTENT, "the %s of %s has a corrupted %s",
                                          fault->structure, name, fault->field);
    add_evidence(finding, "address", json_address(fault->address));
    add_evidence(finding, "field", json_string(fault->field));
    add_evidence(finding, "field_address", json_address(fault->word));
    add_evidence(finding, "type", json_text(name));
    add_evidence(finding, "method_table", json_address(type->method_table));
    finding->subject = arena_format(&check->analysis->arena, "%s | %s", fault->field, name);
    return finding;
}

static void report_pointer(struct check *check, const struct loaded_type *type, struct fault fault)
{
    uint64_t found;
    struct finding *finding =
        process_read_u64(check->clr->process, fault.word, &found) ? report(check, type, &fault) : NULL;
    if (!finding)
        return;
    add_bad_pointer(check, finding, fault.word, found, fault.expected);
    /* Without a right value to show, the fault may lie in what the pointer leads to. */
    finding->relevance = fault.expected != 0;
}

static struct fault in_table(struct check *check, const struct method_table *table, enum layout_key member,
                             const char *field, uint64_t expected)
{
    return (struct fault){"MethodTable", field, table->address, table->address + clr_value_or_zero(check->clr, member),
                          expected};
}

static void report_number(struct check *check, const struct loaded_type *type, struct fault fault, uint64_t found)
{
    struct finding *finding = report(check, type, &fault);
    if (!finding)
        return;
    add_evidence(finding, "found", json_address(found));
    add_detail(check, finding, "at 0x%" PRIx64 "   found 0x%" PRIx64, fault.word, found);
    finding->damage.address = fault.word;
    finding->damage.found = found;
}

static bool class_claims_table(struct clr *clr, uint64_t ee_class, uint64_t table)
{
    uint64_t chunk = clr_read_or_zero(clr, ee_class, EEClass_m_pChunks);
    if (chunk)
        return clr_read_or_zero(clr, chunk, MethodDescChunk_m_methodTable) == table;
    uint64_t fields = clr_read_or_zero(clr, ee_class, EEClass_m_pFieldDescList);
    return fields && clr_read_or_zero(clr, fields, FieldDesc_m_pMTOfEnclosingClass) == table;
}

/* A class without methods or fields has only its attributes to show that it is one. */
static bool class_looks_right(struct clr *clr, const struct method_table *table)
{
    struct type_definition definition;
    struct metadata *metadata = module_metadata(clr, method_table_module(clr, table));
    struct method_table other;
    uint64_t back = clr_read_or_zero(clr, table->ee_class, EEClass_m_pMethodTable);
    if (method_table_read(clr, back, &other) && other.ee_class == table->ee_class)
        return false;
    return class_claims_table(clr, table->ee_class, table->address) ||
           (metadata && metadata_type(metadata, table->row, &definition) && definition.attributes &&
            definition.attributes == clr_read_or_zero(clr, table->ee_class, EEClass_m_dwAttrClass));
}

/* True when the class can be used. */
static bool check_class(struct check *check, const struct loaded_type *type, const struct method_table *table)
{
    struct clr *clr = check->clr;
    struct fault bad_link = in_table(check, table, MethodTable_m_pEEClass, "EEClass pointer", 0);
    uint64_t back;
    if (table->canonical != table->address) {
        if (type->row || method_table_validity(clr, table->canonical) == INVALID)
            report_pointer(check, type, bad_link);
        return false;
    }
    if (!clr_read(clr, table->ee_class, EEClass_m_pMethodTable, &back)) {
        if (clr_pointer_is_wild(clr, table->ee_class))
            report_pointer(check, type, bad_link);
        return false;
    }
    if (back == table->address)
        return true;
    bool class_is_right = class_looks_right(clr, table);
    struct fault bad_back = {"EEClass", "MethodTable pointer", table->ee_class,
                             table->ee_class + clr_value_or_zero(clr, EEClass_m_pMethodTable), table->address};
    report_pointer(check, type, class_is_right ? bad_back : bad_link);
    return class_is_right;
}

/* What the metadata says of a type. */
struct described_type {
    struct module *module;
    struct metadata *metadata; /* NULL when nothing does */
    struct type_definition definition;
};

/* A dynamic module's saved metadata can lag behind its types. */
static struct described_type describe(struct clr *clr, const struct method_table *table)
{
    struct described_type type = {.module = method_table_is_array(table) ? NULL : method_table_module(clr, table)};
    type.metadata = type.module && type.module->image ? module_metadata(clr, type.module) : NULL;
    if (!type.metadata || !metadata_type(type.metadata, table->row, &type.definition))
        return (struct described_type){0};
    return type;
}

/* True also when either name is unknown. */
static bool has_name(struct clr *clr, uint64_t address, const char *name)
{
    struct method_table table;
    if (!name || !method_table_read(clr, address, &table))
        return true;
    struct described_type type = describe(clr, &table);
    return type.metadata ? strcmp(type.definition.name, name) == 0 : !method_table_is_array(&table);
}

/* That of a generic type's instantiation is its definition's. */
static const char *name_of_base(const struct described_type *type)
{
    enum {
        NAME_COLUMN = 1, /* of a TypeDef and of a TypeRef */
        GENERIC_INSTANCE_PREFIX = 2,
    };
    uint32_t base = type->definition.base_token;
    if (!type->metadata)
        return NULL;
    if (token_table(base) == TABLE_TYPE_SPEC) {
        struct bytes signature = metadata_blob_cell(type->metadata, TABLE_TYPE_SPEC, token_row(base), 0);
        struct cursor cursor = cursor_at(signature, GENERIC_INSTANCE_PREFIX);
        uint32_t coded = cursor_compressed(&cursor);
        if (bytes_u8(signature, 0) != ELEMENT_GENERIC_INSTANCE || coded % 4 > 1)
            return NULL;
        base = make_token(coded % 4 ? TABLE_TYPE_REF : TABLE_TYPE_DEF, token_row(coded / 4));
    }
    return metadata_string_cell(type->metadata, token_table(base), token_row(base), NAME_COLUMN);
}

static void check_parent(struct check *check, const struct loaded_type *type, const struct method_table *table,
                         const struct described_type *described)
{
    struct clr *clr = check->clr;
    uint32_t base = token_row(described->definition.base_token) ? described->definition.base_token : 0;
    bool is_array = method_table_is_array(table);
    uint64_t expected = 0;
    if (method_table_is_interface(table))
        expected = clr_global_or_zero(clr, global_g_pObjectClass);
    else if (base && token_table(base) == TABLE_TYPE_DEF)
        expected = module_map_entry(clr, described->module, Module_m_TypeDefToMethodTableMap, token_row(base));
    bool sound;
    if (expected || (described->metadata && !base && !method_table_is_interface(table)))
        sound = table->parent == expected;
    else if (!table->parent)
        sound = !base && !is_array;
    else
        sound = table->parent != table->address && method_table_validity(clr, table->parent) != INVALID &&
                has_name(clr, table->parent, is_array ? "Array" : name_of_base(described));
    /* Where the list is what is wrong, the entry has been reported by itself. */
    if (!sound && (!expected || method_table_validity(clr, expected) != INVALID))
        report_pointer(check, type,
                       in_table(check, table, MethodTable_m_pParentMethodTable, "parent pointer", expected));
}

static uint64_t count_field_descs(const struct described_type *type)
{
    uint64_t count = 0;
    struct field_definition field;
    for (uint32_t row = type->definition.fields.first;
         row < type->definition.fields.end && count < MAX_FIELDS && metadata_field(type->metadata, row, &field); row++)
        count += !(field.attributes & FIELD_IS_LITERAL);
    return count;
}

/* Either of a FieldDesc's two claims will do: damage to the other is not the fault of the pointer to it. */
static bool may_be_field_of(struct clr *clr, uint64_t address, const struct method_table *table, struct row_range rows)
{
    uint64_t owner, row;
    if (address % 8 || !clr_read(clr, address, FieldDesc_m_pMTOfEnclosingClass, &owner) ||
        !clr_read(clr, address, FieldDesc_m_dword1, &row))
        return !clr_pointer_is_wild(clr, address);
    return owner == table->address || (((row - rows.first) & FIELD_ROW_MASK) < rows.end - rows.first &&
                                       method_table_validity(clr, owner) != VALID);
}

static void check_field_list(struct check *check, const struct loaded_type *type, const struct method_table *table,
                             const struct described_type *described)
{
    struct clr *clr = check->clr;
    uint64_t first, size = clr_value_or_zero(clr, sizeof_FieldDesc);
    if ((!described->metadata && !method_table_is_array(table)) || !clr_has(clr, FieldDesc_m_pMTOfEnclosingClass) ||
        !size || !clr_read(clr, table->ee_class, EEClass_m_pFieldDescList, &first))
        return;
    /* Most lists show without the metadata that they start where they should. */
    if (clr_read_or_zero(clr, first, FieldDesc_m_pMTOfEnclosingClass) == table->address && first % 8 == 0 &&
        first != table->ee_class + clr_value_or_zero(clr, EEClass_m_pMethodTable) &&
        clr_read_or_zero(clr, first - size, FieldDesc_m_pMTOfEnclosingClass) != table->address)
        return;
    struct row_range rows = described->definition.fields;
    if (rows.first > rows.end || !check_may_spend(check, rows.end - rows.first))
        return;
    uint64_t count = count_field_descs(described);
    bool sound = count ? may_be_field_of(clr, first, table, rows) &&
                             may_be_field_of(clr, first + (count - 1) * size, table, rows)
                       : !first;
    if (!sound)
        report_pointer(check, type,
                       (struct fault){"EEClass", "FieldDesc pointer", table->ee_class,
                                      table->ee_class + clr_value_or_zero(clr, EEClass_m_pFieldDescList), 0});
}

static bool lies_in_table(const struct method_table *table, uint64_t address)
{
    return address > table->address && address - table->address < LARGEST_TABLE_SIZE && address % 8 == 0;
}

static bool may_hold_interface(struct clr *clr, uint64_t slot)
{
    uint64_t entry;
    struct method_table table;
    if (!process_read_u64(clr->process, slot, &entry))
        return !clr_pointer_is_wild(clr, slot);
    return method_table_read(clr, entry, &table) ? method_table_is_interface(&table) : !clr_pointer_is_wild(clr, entry);
}

static bool interface_map_is_sound(struct clr *clr, const struct method_table *table)
{
    uint64_t map, count = clr_read_or_zero(clr, table->address, MethodTable_m_wNumInterfaces);
    return !count || !clr_read(clr, table->address, MethodTable_m_pInterfaceMap, &map) ||
           (lies_in_table(table, map) && may_hold_interface(clr, map) &&
            may_hold_interface(clr, map + 8 * (count - 1)));
}

/* One member holds an array's element type, or else leads to a generic type's arguments. */
static bool arguments_are_sound(struct clr *clr, const struct method_table *table)
{
    uint64_t pointer, count;
    if (!clr_read(clr, table->address, MethodTable_m_pPerInstInfo, &pointer))
        return true;
    if (method_table_is_array(table))
        return !clr_pointer_is_wild(clr, pointer & ~(uint64_t)TYPE_DESC_TAG);
    if (!method_table_is_generic(table))
        return true;
    uint64_t info = pointer - clr_value_or_zero(clr, sizeof_GenericsDictInfo);
    if (!lies_in_table(table, pointer) || clr_pointer_is_wild(clr, pointer))
        return false;
    return !clr_read(clr, info, GenericsDictInfo_m_wNumTyPars, &count) || count;
}

static void check_parts(struct check *check, const struct loaded_type *type, const struct method_table *table)
{
    struct clr *clr = check->clr;
    uint64_t auxiliary;
    if (!interface_map_is_sound(clr, table))
        report_pointer(check, type, in_table(check, table, MethodTable_m_pInterfaceMap, "interface map pointer", 0));
    if (!arguments_are_sound(clr, table))
        report_pointer(check, type,
                       in_table(check, table, MethodTable_m_pPerInstInfo,
                                method_table_is_array(table) ? "element type" : "dictionary pointer", 0));
    if (clr_read(clr, table->address, MethodTable_m_pAuxiliaryData, &auxiliary) && clr_pointer_is_wild(clr, auxiliary))
        report_pointer(check, type, in_table(check, table, MethodTable_m_pAuxiliaryData, "auxiliary data pointer", 0));
}

static void check_base_size(struct check *check, const struct loaded_type *type, const struct method_table *table)
{
    bool has_instances = !method_table_is_interface(table) && table->row != GLOBAL_TYPE_ROW;
    bool too_small = has_instances && table->base_size + table->component_size < MIN_OBJECT_SIZE;
    if (clr_has(check->clr, MethodTable_m_BaseSize) &&
        (too_small || table->base_size >= LARGEST_BASE_SIZE || (table->base_size % 8 && !table->component_size)))
        report_number(check, type, in_table(check, table, MethodTable_m_BaseSize, "base size", 0), table->base_size);
}

/* False when the entry leads to something else than its type. */
static bool check_identity(struct check *check, const struct loaded_type *type, const struct method_table *table)
{
    struct clr *clr = check->clr;
    uint64_t module_slot = method_table_module_slot(clr, table), module;
    if (!process_read_u64(clr->process, module_slot, &module))
        return true;
    /* Before .NET 9, an instantiation's own member names the module that lists it, not the one that defines it. */
    uint64_t own_slot = table->address + clr_value_or_zero(clr, MethodTable_m_pModule), own;
    if (!type->row && own_slot != module_slot && process_read_u64(clr->process, own_slot, &own) &&
        own != type->module->address)
        report_pointer(
            check, type,
            (struct fault){"MethodTable", "Module pointer", table->address, own_slot, type->module->address});
    bool module_fits =
        type->row ? module == type->module->address : clr_module_at(clr, module) || !clr_memory_is_whole(clr);
    bool row_fits = !type->row || table->row == type->row || (type->row > UINT16_MAX && table->row == UINT16_MAX);
    if (!module_fits)
        report_pointer(check, type,
                       (struct fault){"MethodTable", "Module pointer", table->address, module_slot,
                                      type->row ? type->module->address : 0});
    else if (!row_fits)
        report_number(check, type, in_table(check, table, MethodTable_m_dwFlags2, "TypeDef row", 0), table->row);
    return module_fits && row_fits;
}

static void check_type(struct check *check, const struct loaded_type *type)
{
    struct clr *clr = check->clr;
    struct method_table table;
    if (!method_table_read(clr, type->method_table, &table)) {
        if (clr_pointer_is_wild(clr, type->method_table))
            report_pointer(check, type,
                           (struct fault){"module's entry", "MethodTable pointer", type->slot, type->slot, 0});
        return;
    }
    check->result->examined++;
    size_t findings = check->analysis->findings.count;
    bool has_class = check_class(check, type, &table);
    bool module_is_reachable = table.canonical == table.address || check->analysis->findings.count == findings;
    if (module_is_reachable && check_identity(check, type, &table)) {
        /* Under a wrong row or module, every chunk of the type would look wrong too. */
        if (has_class)
            vector_push(&check->analysis->types_with_class, table.address);
        struct described_type described = describe(clr, &table);
        check_parent(check, type, &table, &described);
        if (has_class)
            check_field_list(check, type, &table, &described);
        check_base_size(check, type, &table);
        check_parts(check, type, &table);
    }
}

void check_types(struct check *check)
{
    static const enum layout_key NEEDED[] = {
        MethodTable_m_dwFlags, MethodTable_m_dwFlags2,           MethodTable_m_pParentMethodTable,
        MethodTable_m_pModule, MethodTable_m_pEEClass,           EEClass_m_pMethodTable,
        Module_m_pPEAssembly,  Module_m_TypeDefToMethodTableMap, AppDomain_m_Assemblies,
    };
    if (!check_has_layout(check, NEEDED, COUNT_OF(NEEDED)))
        return;
    const struct type_list *types = clr_types(check->clr);
    struct misfit_guard guard = {.first_finding = check->analysis->findings.count};
    vector_each (type, types) {
        check_type(check, type);
        if (layout_is_to_blame(check, &guard, type == vector_last(types)))
            return;
    }
    if (!check->result->examined && check->target->dump->producer == PRODUCER_KERNEL && !check->target->dump->truncated)
        check_skipped(check, "the core lacks the runtime's shared memory; set coredump_filter to 0x33, its default");
    else if (!check->result->examined)
        check_skipped(check, "the dump does not hold the modules' lists of types");
    else if (!types->whole || check->result->examined < types->count)
        check_partial(check, "the dump holds only some types");
}
