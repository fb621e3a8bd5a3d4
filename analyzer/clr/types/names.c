#include "clr/types/names.h"

#include "base/budgets.h"
#include "clr/seam.h"
#include "clr/types/chunk_owner.h"

enum {
    GENERIC_PARAMETER_NAME_COLUMN = 3,
    MAX_ARRAY_RANK = 32,
};

enum spelling {
    SPELL_FULL,      /* List`1[[System.Int32, System.Private.CoreLib]] */
    SPELL_SHORT,     /* List<System.Int32> */
    SPELL_SIGNATURE, /* List`1<Int32> */
};

static bool append_type(struct clr *clr, uint64_t handle, enum spelling spelling, unsigned depth, struct text *name);

static void append_token(const struct module *module, enum metadata_table table, uint32_t row, struct text *name)
{
    text_format(name, "%s!0x%08x", module->simple_name ? module->simple_name : "?", make_token(table, row));
}

/* Arrays and pointers belong to the module of their element. */
static struct module *type_module(struct clr *clr, uint64_t handle)
{
    struct method_table table;
    for (unsigned depth = 0; depth < MAX_TYPE_DEPTH; depth++) {
        if (handle & TYPE_DESC_TAG) {
            uint64_t desc = handle - TYPE_DESC_TAG;
            struct module *module = clr_module_at(clr, clr_read_or_zero(clr, desc, TypeVarTypeDesc_m_pModule));
            if (module)
                return module;
            handle = clr_read_or_zero(clr, desc, ParamTypeDesc_m_Arg);
        } else if (!method_table_read(clr, handle, &table)) {
            break;
        } else if (method_table_is_array(&table)) {
            handle = method_table_element_type(clr, &table);
        } else {
            return method_table_module(clr, &table);
        }
    }
    return NULL;
}

static bool is_type_variable(struct clr *clr, uint64_t handle)
{
    enum element_type element = (uint8_t)clr_read_or_zero(clr, handle - TYPE_DESC_TAG, TypeDesc_m_typeAndFlags);
    return handle & TYPE_DESC_TAG && (element == ELEMENT_TYPE_VARIABLE || element == ELEMENT_METHOD_VARIABLE);
}

static void append_arguments(struct clr *clr, struct type_arguments arguments, enum spelling spelling, unsigned depth,
                             struct text *name)
{
    bool full = spelling == SPELL_FULL;
    for (unsigned i = 0; i < arguments.count; i++) {
        uint64_t handle = type_argument(clr, arguments, i);
        text_append(name, i ? "," : full ? "[" : "<");
        bool qualified = full && !is_type_variable(clr, handle);
        text_append(name, qualified ? "[" : "");
        if (!append_type(clr, handle, spelling, depth + 1, name))
            text_append(name, "?");
        const struct module *module = qualified ? type_module(clr, handle) : NULL;
        if (module && module->simple_name)
            text_format(name, ", %s", module->simple_name);
        text_append(name, qualified ? "]" : "");
    }
    if (arguments.count)
        text_append(name, full ? "]" : ">");
}

static bool append_type_variable(struct clr *clr, uint64_t desc, struct text *name)
{
    struct metadata *metadata =
        module_metadata(clr, clr_module_at(clr, clr_read_or_zero(clr, desc, TypeVarTypeDesc_m_pModule)));
    uint32_t token = (uint32_t)clr_read_or_zero(clr, desc, TypeVarTypeDesc_m_token);
    const char *variable = NULL;
    if (metadata && token_table(token) == TABLE_GENERIC_PARAM)
        variable = metadata_string_cell(metadata, TABLE_GENERIC_PARAM, token_row(token), GENERIC_PARAMETER_NAME_COLUMN);
    if (variable)
        text_append(name, variable);
    return variable;
}

static bool append_type_desc(struct clr *clr, uint64_t desc, enum spelling spelling, unsigned depth, struct text *name)
{
    enum element_type element = (uint8_t)clr_read_or_zero(clr, desc, TypeDesc_m_typeAndFlags);
    uint64_t index;
    bool is_variable = is_type_variable(clr, desc + TYPE_DESC_TAG);
    if (is_variable && spelling == SPELL_SIGNATURE && clr_read(clr, desc, TypeVarTypeDesc_m_index, &index)) {
        text_format(name, "%s%u", element == ELEMENT_METHOD_VARIABLE ? "!!" : "!", (unsigned)index);
        return true;
    }
    if (is_variable)
        return append_type_variable(clr, desc, name);
    if (element == ELEMENT_FUNCTION_POINTER) {
        text_append(name, "(fnptr)");
        return true;
    }
    if ((element != ELEMENT_POINTER && element != ELEMENT_BY_REF && element != ELEMENT_VALUE_TYPE) ||
        !append_type(clr, clr_read_or_zero(clr, desc, ParamTypeDesc_m_Arg), spelling, depth + 1, name))
        return false;
    if (element != ELEMENT_VALUE_TYPE)
        text_append(name, element == ELEMENT_POINTER ? "*" : spelling != SPELL_SIGNATURE ? "&" : " ByRef");
    return true;
}

static bool append_array(struct clr *clr, const struct method_table *table, enum spelling spelling, unsigned depth,
                         struct text *name)
{
    unsigned rank = method_table_array_rank(clr, table);
    if (rank > MAX_ARRAY_RANK || !append_type(clr, method_table_element_type(clr, table), spelling, depth + 1, name))
        return false;
    text_append(name, rank == 1 && spelling != SPELL_SIGNATURE ? "[*" : "[");
    for (unsigned i = 1; i < rank; i++)
        text_append(name, ",");
    text_append(name, "]");
    return true;
}

/* Continuation_32_0_2_24_1: the size of its data, then the offset and count of each run of references in that data. */
static bool append_continuation(struct clr *clr, const struct method_table *table, struct text *name)
{
    uint64_t inherited = clr_read_or_zero(clr, table->parent, MethodTable_m_BaseSize), data = inherited - 8;
    uint64_t runs = clr_pointer_or_zero(clr, table->address - 8);
    text_format(name, "Continuation_%u", (unsigned)(table->base_size - inherited));
    for (uint64_t run = table->address - 24; runs-- && name->length < MAX_NAME_LENGTH; run -= 16) {
        uint64_t offset = clr_pointer_or_zero(clr, run + 8), size = clr_pointer_or_zero(clr, run) + table->base_size;
        if (size > table->base_size || !offset)
            break;
        if (offset >= data)
            text_format(name, "_%u_%u", (unsigned)(offset - data), (unsigned)size / 8);
    }
    return true;
}

static bool append_definition(struct clr *clr, const struct method_table *table, enum spelling spelling,
                              struct text *name)
{
    if (clr->seam)
        return clr->seam->append_definition(clr, table->address, name);
    struct module *module = method_table_module(clr, table);
    struct metadata *metadata = module_metadata_with_row(clr, module, TABLE_TYPE_DEF, table->row);
    size_t start = name->length;
    if (metadata && spelling != SPELL_SIGNATURE && metadata_append_type_name(metadata, table->row, name))
        return true;
    if (metadata && spelling == SPELL_SIGNATURE &&
        metadata_append_short_type_name(metadata, make_token(TABLE_TYPE_DEF, table->row), name)) {
        shorten_primitive_name(name, start);
        return true;
    }
    /* A checked build keeps names of its own. */
    const char *debug_name = clr_utf8(clr, clr_read_or_zero(clr, table->ee_class, EEClass_m_szDebugClassName));
    if (debug_name)
        text_append(name, debug_name);
    else if (module)
        append_token(module, TABLE_TYPE_DEF, table->row, name);
    return debug_name || module;
}

/* In metadata, each generic part of a name ends with its number of parameters: Outer`1+Inner`2. */
static bool append_instantiation(struct clr *clr, const struct method_table *table, unsigned depth, struct text *name)
{
    struct text definition = {0};
    bool named = append_definition(clr, table, SPELL_SHORT, &definition);
    struct type_arguments arguments = method_table_arguments(clr, table);
    uint64_t used = 0;
    for (const char *at = text_string(&definition); *at;) {
        char *after;
        unsigned long arity = *at == '`' && arguments.count ? strtoul(at + 1, &after, 10) : 0;
        if (!arity) {
            text_append_bytes(name, at++, 1);
            continue;
        }
        text_append(name, "<");
        for (unsigned long i = 0; i < arity && used < arguments.count; i++) {
            text_append(name, i ? ", " : "");
            if (!append_type(clr, type_argument(clr, arguments, used++), SPELL_SHORT, depth + 1, name))
                text_append(name, "?");
        }
        text_append(name, ">");
        at = after;
    }
    /* F# and dynamic modules leave the number out. */
    for (uint64_t first = used; named && used < arguments.count; used++) {
        text_append(name, used == first ? "<" : ", ");
        if (!append_type(clr, type_argument(clr, arguments, used), SPELL_SHORT, depth + 1, name))
            text_append(name, "?");
        text_append(name, used + 1 == arguments.count ? ">" : "");
    }
    text_free(&definition);
    return named;
}

static bool append_type(struct clr *clr, uint64_t handle, enum spelling spelling, unsigned depth, struct text *name)
{
    struct method_table table;
    if (depth > MAX_TYPE_DEPTH || name->length > MAX_NAME_LENGTH)
        return false;
    if (handle & TYPE_DESC_TAG)
        return append_type_desc(clr, handle - TYPE_DESC_TAG, spelling, depth, name);
    if (handle && handle == clr_global_or_zero(clr, global_g_pFreeObjectMethodTable)) {
        text_append(name, "Free");
        return true;
    }
    if (!method_table_read(clr, handle, &table))
        return false;
    if (method_table_is_array(&table))
        return append_array(clr, &table, spelling, depth, name);
    if (method_table_is_continuation(clr, &table))
        return append_continuation(clr, &table, name);
    if (spelling == SPELL_SHORT && method_table_is_generic(&table) && !method_table_is_generic_definition(&table))
        return append_instantiation(clr, &table, depth, name);
    if (!append_definition(clr, &table, spelling, name))
        return false;
    if (!method_table_is_generic_definition(&table))
        append_arguments(clr, method_table_arguments(clr, &table), spelling, depth, name);
    return true;
}

static const char *remember(struct clr *clr, struct map *names, uint64_t address, struct text *name, bool named)
{
    char *string = named ? text_finish(name, &clr->arena) : NULL;
    text_free(name);
    map_put(names, address, string);
    return string;
}

static const char *spell_type(struct clr *clr, struct map *names, uint64_t type_handle, enum spelling spelling)
{
    if (map_has(names, type_handle))
        return map_get(names, type_handle);
    struct text name = {0};
    bool named = (type_handle & TYPE_DESC_TAG || method_table_validity(clr, type_handle) != INVALID) &&
                 append_type(clr, type_handle, spelling, 0, &name);
    return remember(clr, names, type_handle, &name, named);
}

const char *clr_type_name(struct clr *clr, uint64_t type_handle)
{
    return spell_type(clr, &clr->type_name, type_handle, SPELL_FULL);
}

const char *clr_short_type_name(struct clr *clr, uint64_t type_handle)
{
    return spell_type(clr, &clr->short_type_name, type_handle, SPELL_SHORT);
}

static bool append_type_handle(void *clr, uint64_t type_handle, struct text *name)
{
    return append_type(clr, type_handle, SPELL_SIGNATURE, 0, name);
}

static const char *const *spell_arguments(struct clr *clr, struct type_arguments arguments, struct arena *arena)
{
    const char **names = arena_allocate(arena, arguments.count, sizeof *names);
    for (unsigned i = 0; i < arguments.count; i++) {
        struct text name = {0};
        if (!append_type_handle(clr, type_argument(clr, arguments, i), &name))
            text_append(&name, "?");
        names[i] = text_finish(&name, arena);
    }
    return names;
}

/* SOS spells the parameters of a generic definition as !0 and !!0. */
static struct type_arguments bound_arguments(struct clr *clr, const struct method *method)
{
    return method_is_generic_definition(clr, method) ? (struct type_arguments){0} : method_arguments(clr, method);
}

static void append_parameters(struct clr *clr, const struct method *method, const struct method_table *owner,
                              struct metadata *metadata, struct text *name)
{
    struct arena scratch = {0};
    struct type_arguments of_type = {0}, of_method = bound_arguments(clr, method);
    if (!method_table_is_generic_definition(owner))
        of_type = method_table_arguments(clr, owner);
    struct generic_context context = {
        .type_arguments = spell_arguments(clr, of_type, &scratch),
        .method_arguments = spell_arguments(clr, of_method, &scratch),
        .type_argument_count = of_type.count,
        .method_argument_count = of_method.count,
        .append_type_handle = append_type_handle,
        .owner = clr,
    };
    if (method->kind == METHOD_DYNAMIC || method->kind == METHOD_ARRAY) {
        struct bytes view =
            process_view(clr->process, clr_read_or_zero(clr, method->address, StoredSigMethodDesc_m_pSig));
        struct bytes signature =
            bytes_slice(view, 0, clr_read_or_zero(clr, method->address, StoredSigMethodDesc_m_cSig));
        if (!metadata || !metadata_append_signature(metadata, signature, &context, name))
            text_append(name, "(?)");
    } else if (!metadata) {
        const char *signature =
            clr_utf8(clr, clr_read_or_zero(clr, method->address, MethodDesc_m_pszDebugMethodSignature));
        const char *parameters = signature ? strchr(signature, '(') : NULL;
        text_append(name, parameters ? parameters : "(?)");
    } else if (!metadata_append_parameters(metadata, method->row, &context, name)) {
        text_append(name, "(?)");
    }
    arena_free(&scratch);
}

/* An array type's own methods follow the virtual ones that it inherits. */
static const char *array_method_name(struct clr *clr, const struct method *method)
{
    static const char *const names[] = {"Get", "Set", "Address"};
    uint64_t index = clr_read_or_zero(clr, method->address, MethodDesc_m_wSlotNumber) -
                     clr_read_or_zero(clr, chunk_owner(clr, method->chunk), MethodTable_m_wNumVirtuals);
    return index < COUNT_OF(names) ? names[index] : ".ctor";
}

struct module *clr_method_module(struct clr *clr, uint64_t address)
{
    if (clr->seam)
        return clr->seam->method_module(clr, address);
    struct method method;
    struct method_table owner;
    return method_read(clr, address, &method) && method_table_read(clr, chunk_owner(clr, method.chunk), &owner)
               ? method_table_module(clr, &owner)
               : NULL;
}

static const char *part_of_name(struct clr *clr, uint64_t method, enum method_name_part part)
{
    struct text name = {0};
    bool named = clr->seam->append_method_name(clr, method, part, &name);
    const char *string = text_finish(&name, &clr->arena);
    return named ? string : NULL;
}

const char *clr_definition_name(struct clr *clr, uint64_t method_table)
{
    struct method_table table;
    if (method_table_validity(clr, method_table) != VALID || !method_table_read(clr, method_table, &table) ||
        method_table_is_array(&table))
        return NULL;
    struct metadata *metadata = module_metadata(clr, method_table_module(clr, &table));
    struct text name = {0};
    bool named = clr->seam ? clr->seam->append_definition(clr, method_table, &name)
                           : metadata && metadata_append_type_name(metadata, table.row, &name);
    const char *string = text_finish(&name, &clr->arena);
    return named ? string : NULL;
}

const char *clr_method_owner_name(struct clr *clr, uint64_t method)
{
    return clr->seam ? part_of_name(clr, method, METHOD_OWNER_NAME) : NULL;
}

const char *clr_method_simple_name(struct clr *clr, uint64_t address)
{
    if (clr->seam)
        return part_of_name(clr, address, METHOD_SIMPLE_NAME);
    struct method method;
    if (!method_read(clr, address, &method))
        return NULL;
    if (method.kind == METHOD_DYNAMIC)
        return clr_utf8(clr, clr_read_or_zero(clr, address, DynamicMethodDesc_m_pszMethodName));
    if (method.kind == METHOD_ARRAY)
        return array_method_name(clr, &method);
    struct metadata *metadata =
        module_metadata_with_row(clr, clr_method_module(clr, address), TABLE_METHOD_DEF, method.row);
    return metadata ? metadata_method_name(metadata, method.row)
                    : clr_utf8(clr, clr_read_or_zero(clr, address, MethodDesc_m_pszDebugMethodName));
}

static bool append_method(struct clr *clr, uint64_t address, struct text *name)
{
    if (clr->seam)
        return clr->seam->append_method_name(clr, address, METHOD_FULL_NAME, name);
    struct method method;
    struct method_table owner;
    if (!method_read(clr, address, &method) || !method_table_read(clr, chunk_owner(clr, method.chunk), &owner))
        return false;
    struct module *module = method_table_module(clr, &owner);
    const char *simple_name = clr_method_simple_name(clr, address);
    if (!simple_name) {
        if (module && method.kind != METHOD_DYNAMIC)
            append_token(module, TABLE_METHOD_DEF, method.row, name);
        return name->length;
    }
    if (method.kind == METHOD_DYNAMIC)
        text_append(name, starts_with(simple_name, "IL_STUB") ? "ILStubClass" : "DynamicClass");
    else if (!append_type(clr, owner.address, SPELL_FULL, 0, name))
        return false;
    text_format(name, ".%s", simple_name);
    append_arguments(clr, bound_arguments(clr, &method), SPELL_FULL, 0, name);
    append_parameters(
        clr, &method, &owner,
        module_metadata_with_row(clr, module, TABLE_METHOD_DEF, method.kind == METHOD_DYNAMIC ? 0 : method.row), name);
    return true;
}

const char *clr_method_name(struct clr *clr, uint64_t method)
{
    if (map_has(&clr->method_name, method))
        return map_get(&clr->method_name, method);
    struct text name = {0};
    bool named = append_method(clr, method, &name);
    return remember(clr, &clr->method_name, method, &name, named);
}
