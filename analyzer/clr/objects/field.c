#include "clr/objects/field.h"

#include "base/budgets.h"
#include "clr/objects/statics.h"
#include "clr/seam.h"
#include "clr/types/names.h"
#include "clr/types/type_lookup.h"

enum {
    ROW_MASK = 0xffffff,
    HASHED_ROW_MASK = 0x1ffff, /* old runtimes keep a hash of the name above a small row */
    IS_STATIC = 1 << 24,
    IS_THREAD_LOCAL = 1 << 25,
    IS_IN_IMAGE = 1 << 26,
    OFFSET_BITS = 27,
};

typedef VECTOR(struct field) field_vector;

/* Before .NET 9 the counts of fields lie after the EEClass, which records its own size. */
static uint64_t class_count(struct clr *clr, uint64_t ee_class, enum layout_key member)
{
    return clr_read_or_zero(clr, ee_class + clr_read_or_zero(clr, ee_class, EEClass_m_cbFixedEEClassFields), member);
}

/* The class counts inherited instance fields too. */
static uint64_t own_field_count(struct clr *clr, const struct method_table *table)
{
    struct method_table parent;
    uint64_t instance = class_count(clr, table->ee_class, EEClass_m_NumInstanceFields);
    uint64_t inherited = method_table_read(clr, table->parent, &parent)
                             ? class_count(clr, parent.ee_class, EEClass_m_NumInstanceFields)
                             : 0;
    return (instance > inherited ? instance - inherited : 0) +
           class_count(clr, table->ee_class, EEClass_m_NumStaticFields);
}

static enum field_storage storage_of(uint64_t flags)
{
    if (!(flags & IS_STATIC))
        return FIELD_INSTANCE;
    return flags & IS_THREAD_LOCAL ? FIELD_THREAD_STATIC : flags & IS_IN_IMAGE ? FIELD_IN_IMAGE : FIELD_STATIC;
}

static void add_own_fields(struct clr *clr, const struct method_table *table, field_vector *fields)
{
    struct metadata *metadata = module_metadata(clr, method_table_module(clr, table));
    uint64_t address = clr_read_or_zero(clr, table->ee_class, EEClass_m_pFieldDescList), flags, placement;
    for (uint64_t left = own_field_count(clr, table);
         left && fields->count < MAX_FIELDS && clr_read(clr, address, FieldDesc_m_dword1, &flags) &&
         clr_read(clr, address, FieldDesc_m_dword2, &placement);
         left--, address += clr_value_or_zero(clr, sizeof_FieldDesc)) {
        uint32_t row = flags & ROW_MASK;
        if (!metadata || row > metadata_row_count(metadata, TABLE_FIELD))
            row &= HASHED_ROW_MASK;
        vector_push(fields, (struct field){
                                .address = address,
                                .owner = table->address,
                                .token = make_token(TABLE_FIELD, row),
                                .name = metadata ? metadata_field_name(metadata, row) : NULL,
                                .storage = storage_of(flags),
                                .offset = (uint32_t)(placement % (1 << OFFSET_BITS)),
                                .element = (enum element_type)(placement >> OFFSET_BITS),
                            });
    }
}

const struct field_list *clr_fields(struct clr *clr, uint64_t method_table)
{
    if (clr->seam)
        return clr->seam->fields(clr, method_table);
    static const struct field_list NONE;
    struct field_list *list = map_get(&clr->fields, method_table);
    if (list || method_table_validity(clr, method_table) != VALID)
        return list ? list : &NONE;
    VECTOR(struct method_table) lineage = {0};
    struct method_table table = {.parent = method_table};
    while (lineage.count < MAX_INHERITANCE_DEPTH && method_table_validity(clr, table.parent) == VALID &&
           method_table_read(clr, table.parent, &table))
        vector_push(&lineage, table);
    field_vector fields = {0};
    list = arena_new(&clr->arena, struct field_list);
    for (size_t i = lineage.count; i-- > 0;) {
        list->first_own = fields.count;
        add_own_fields(clr, &lineage.items[i], &fields);
    }
    list->items = arena_copy(&clr->arena, fields.items, fields.count, sizeof *fields.items);
    list->count = fields.count;
    map_put(&clr->fields, method_table, list);
    vector_free(&fields);
    vector_free(&lineage);
    return list;
}

struct field *field_list_find(const struct field_list *fields, const char *name)
{
    for (size_t i = fields->count; i-- > 0;)
        if (fields->items[i].name && strcmp(fields->items[i].name, name) == 0)
            return &fields->items[i];
    return NULL;
}

struct field *clr_field_named(struct clr *clr, uint64_t method_table, const char *name)
{
    return clr->seam ? clr->seam->field_named(clr, method_table, name)
                     : field_list_find(clr_fields(clr, method_table), name);
}

static uint64_t type_as_declared_in(struct clr *clr, const struct field *field, uint64_t owner)
{
    if (clr->seam)
        return clr->seam->field_type(clr, field);
    struct method_table table;
    if (!method_table_read(clr, owner, &table))
        return 0;
    return clr_field_signature_type(clr, method_table_module(clr, &table), token_row(field->token),
                                    method_table_arguments(clr, &table));
}

uint64_t field_type(struct clr *clr, struct field *field)
{
    if (field->type_tried)
        return field->type;
    field->type_tried = true;
    field->type = type_as_declared_in(clr, field, field->owner);
    /* In a generic type, the runtime may have loaded a struct field's type only in its canonical form. */
    struct method_table owner;
    if (!field->type && field->element == ELEMENT_VALUE_TYPE && method_table_read(clr, field->owner, &owner))
        field->type = type_as_declared_in(clr, field, owner.canonical);
    return field->type;
}

const char *field_type_name(struct clr *clr, struct field *field)
{
    struct method_table owner;
    if (field_type(clr, field))
        return clr_type_name(clr, field->type);
    if (field->declared_type)
        return field->declared_type;
    struct metadata *metadata =
        method_table_read(clr, field->owner, &owner) ? module_metadata(clr, method_table_module(clr, &owner)) : NULL;
    struct text name = {0};
    if (metadata && metadata_append_field_type(metadata, token_row(field->token), NULL, &name))
        return text_finish(&name, &clr->arena);
    text_free(&name);
    return NULL;
}

static uint64_t static_address(struct clr *clr, const struct field *field, struct static_bases bases)
{
    if (field->element != ELEMENT_CLASS && field->element != ELEMENT_VALUE_TYPE)
        return bases.primitives ? bases.primitives + field->offset : 0;
    uint64_t slot = bases.references ? bases.references + field->offset : 0;
    if (field->element == ELEMENT_CLASS)
        return slot;
    uint64_t box = clr_pointer_or_zero(clr, slot);
    return box ? object_data(box) : 0;
}

struct value field_value(struct clr *clr, struct field *field, uint64_t data)
{
    struct value value = {.element = field->element};
    if (field->element == ELEMENT_VALUE_TYPE)
        value.type = field_type(clr, field);
    if (field->storage == FIELD_STATIC)
        value.address = clr->seam ? field->address : static_address(clr, field, type_static_bases(clr, field->owner));
    else if (field->storage == FIELD_INSTANCE && data)
        value.address = data + field->offset;
    return value;
}

struct value thread_static_value(struct clr *clr, struct field *field, const struct clr_thread *thread)
{
    struct value value = field_value(clr, field, 0);
    if (field->storage == FIELD_THREAD_STATIC)
        value.address = clr->seam ? clr->seam->thread_static_address(clr, field, thread)
                                  : static_address(clr, field, type_thread_static_bases(clr, field->owner, thread));
    return value;
}

static struct value named_value(struct clr *clr, uint64_t method_table, const char *name, uint64_t data)
{
    struct field *field = clr_field_named(clr, method_table, name);
    return field ? field_value(clr, field, data) : (struct value){0};
}

struct value object_field(struct clr *clr, uint64_t object, const char *name)
{
    return named_value(clr, object_method_table(clr, object), name, object_data(object));
}

struct value static_field(struct clr *clr, uint64_t method_table, const char *name)
{
    return named_value(clr, method_table, name, 0);
}

struct value value_field(struct clr *clr, struct value value, const char *name)
{
    if (value.element == ELEMENT_CLASS)
        return object_field(clr, value_or_zero(clr, value), name);
    return named_value(clr, value.type, name, value.address);
}
