#include "clr/types/type_lookup.h"

#include "base/budgets.h"
#include "clr/seam.h"
#include "clr/types/types.h"

enum {
    TYPE_REF_SCOPE = 0,
    TYPE_REF_NAME = 1,
    TYPE_REF_NAMESPACE = 2,
    CODED_TABLE_BITS = 2,
};

struct resolver {
    struct clr *clr;
    struct module *module;
    struct type_arguments arguments, method_arguments;
    struct cursor signature;
};

static uint64_t type_in(struct clr *clr, struct module *module, const char *full_name)
{
    struct metadata *metadata = module_metadata(clr, module);
    uint32_t row = metadata ? metadata_find_type(metadata, full_name) : 0;
    return row ? module_map_entry(clr, module, Module_m_TypeDefToMethodTableMap, row) : 0;
}

uint64_t clr_sibling_type(struct clr *clr, uint64_t method_table, const char *full_name)
{
    struct method_table table;
    return method_table_read(clr, method_table, &table) ? type_in(clr, method_table_module(clr, &table), full_name) : 0;
}

uint64_t clr_core_type(struct clr *clr, const char *full_name)
{
    if (clr->seam)
        return clr->seam->core_type(clr, full_name);
    return clr_sibling_type(clr, clr_global_or_zero(clr, global_g_pObjectClass), full_name);
}

static uint64_t mix(uint64_t key, uint64_t value)
{
    key = (key ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return key ^ key >> 29;
}

static uint64_t array_key(uint64_t element, unsigned rank)
{
    return mix(mix(ELEMENT_ARRAY, element), rank);
}

static uint64_t definition_key(struct clr *clr, const struct method_table *table)
{
    return mix(mix(ELEMENT_GENERIC_INSTANCE, clr_pointer_or_zero(clr, method_table_module_slot(clr, table))),
               table->row);
}

static uint64_t key_of(struct clr *clr, const struct method_table *table)
{
    if (method_table_is_array(table))
        return array_key(method_table_element_type(clr, table), method_table_array_rank(clr, table));
    uint64_t key = definition_key(clr, table);
    struct type_arguments arguments = method_table_arguments(clr, table);
    for (unsigned i = 0; i < arguments.count; i++)
        key = mix(key, type_argument(clr, arguments, i));
    return key;
}

static uint64_t constructed_type(struct clr *clr, uint64_t key)
{
    if (!clr->constructed_type.count) {
        vector_each (type, clr_types(clr)) {
            struct method_table table;
            if (!type->row && method_table_read(clr, type->method_table, &table))
                map_put_address(&clr->constructed_type, key_of(clr, &table), table.address);
        }
    }
    return map_get_address(&clr->constructed_type, key);
}

static void append_reference_name(const struct metadata *metadata, uint32_t row, unsigned depth, struct text *name)
{
    uint32_t scope = metadata_token_cell(metadata, TABLE_TYPE_REF, row, TYPE_REF_SCOPE);
    const char *name_space = metadata_string_cell(metadata, TABLE_TYPE_REF, row, TYPE_REF_NAMESPACE);
    const char *simple_name = metadata_string_cell(metadata, TABLE_TYPE_REF, row, TYPE_REF_NAME);
    if (token_table(scope) == TABLE_TYPE_REF && depth < MAX_TYPE_NESTING) {
        append_reference_name(metadata, token_row(scope), depth + 1, name);
        text_append(name, "+");
    } else if (name_space && *name_space) {
        text_format(name, "%s.", name_space);
    }
    text_append(name, simple_name ? simple_name : "");
}

/* The module's map has only the TypeRefs that the runtime has resolved. Others are looked up by name. */
static uint64_t referenced_type(struct clr *clr, struct module *module, uint32_t row)
{
    uint64_t type = module_map_entry(clr, module, Module_m_TypeRefToMethodTableMap, row);
    if (type)
        return type;
    struct text name = {0};
    append_reference_name(module_metadata(clr, module), row, 0, &name);
    for (size_t i = 0; !type && i < clr_modules(clr)->count; i++)
        type = type_in(clr, clr_modules(clr)->items[i], text_string(&name));
    text_free(&name);
    return type;
}

static uint64_t read_token_type(struct resolver *resolver)
{
    uint32_t coded = cursor_compressed(&resolver->signature), row = coded >> CODED_TABLE_BITS;
    switch (coded % (1 << CODED_TABLE_BITS)) {
    case 0:
        return module_map_entry(resolver->clr, resolver->module, Module_m_TypeDefToMethodTableMap, row);
    case 1:
        return referenced_type(resolver->clr, resolver->module, row);
    default:
        return 0;
    }
}

static uint64_t primitive_type(struct clr *clr, enum element_type element)
{
    const char *name = element_type_name(element);
    if (!name)
        return 0;
    struct text full_name = {0};
    text_format(&full_name, "%s%s", strchr(name, '.') ? "" : "System.", name);
    uint64_t type = clr_core_type(clr, text_string(&full_name));
    text_free(&full_name);
    return type;
}

static uint64_t read_type(struct resolver *resolver, unsigned depth);

static uint64_t read_instantiation(struct resolver *resolver, unsigned depth)
{
    struct method_table definition;
    if (!method_table_read(resolver->clr, read_type(resolver, depth), &definition))
        return 0;
    uint64_t key = definition_key(resolver->clr, &definition);
    for (uint32_t left = cursor_compressed(&resolver->signature); left; left--) {
        uint64_t argument = read_type(resolver, depth);
        if (!argument)
            return 0;
        key = mix(key, argument);
    }
    return constructed_type(resolver->clr, key);
}

static uint64_t read_array(struct resolver *resolver, unsigned depth)
{
    uint64_t element = read_type(resolver, depth);
    unsigned rank = cursor_compressed(&resolver->signature);
    for (unsigned list = 0; list < 2; list++) /* sizes, then lower bounds */
        for (uint32_t left = cursor_compressed(&resolver->signature); left && !resolver->signature.failed; left--)
            cursor_compressed(&resolver->signature);
    return constructed_type(resolver->clr, array_key(element, rank));
}

static uint64_t read_variable(struct resolver *resolver, struct type_arguments arguments)
{
    uint64_t index = cursor_compressed(&resolver->signature);
    return index < arguments.count ? type_argument(resolver->clr, arguments, index) : 0;
}

static uint64_t read_type(struct resolver *resolver, unsigned depth)
{
    enum element_type element = cursor_u8(&resolver->signature);
    if (resolver->signature.failed || depth++ > MAX_SIGNATURE_DEPTH)
        return 0;
    switch (element) {
    case ELEMENT_REQUIRED_MODIFIER:
    case ELEMENT_OPTIONAL_MODIFIER:
        cursor_compressed(&resolver->signature);
        return read_type(resolver, depth);
    case ELEMENT_CLASS:
    case ELEMENT_VALUE_TYPE:
        return read_token_type(resolver);
    case ELEMENT_TYPE_VARIABLE:
        return read_variable(resolver, resolver->arguments);
    case ELEMENT_METHOD_VARIABLE:
        return read_variable(resolver, resolver->method_arguments);
    case ELEMENT_GENERIC_INSTANCE:
        return read_instantiation(resolver, depth);
    case ELEMENT_VECTOR:
        return constructed_type(resolver->clr, array_key(read_type(resolver, depth), 0));
    case ELEMENT_ARRAY:
        return read_array(resolver, depth);
    default:
        return primitive_type(resolver->clr, element);
    }
}

uint64_t clr_field_signature_type(struct clr *clr, struct module *module, uint32_t row, struct type_arguments arguments)
{
    struct metadata *metadata = module_metadata(clr, module);
    struct field_definition definition;
    if (!metadata || !metadata_field(metadata, row, &definition))
        return 0;
    struct resolver resolver = {clr, module, arguments, {0}, cursor_at(definition.signature, 1)};
    return read_type(&resolver, 0);
}

uint64_t clr_signature_type(struct clr *clr, struct module *module, struct bytes type, struct type_arguments of_type,
                            struct type_arguments of_method)
{
    struct resolver resolver = {clr, module, of_type, of_method, cursor_at(type, 0)};
    return module_metadata(clr, module) ? read_type(&resolver, 0) : 0;
}
