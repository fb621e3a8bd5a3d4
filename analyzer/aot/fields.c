/* A type's fields: by name where its classes are known, and by offset where they are not. */
#include <inttypes.h>

#include "aot/classes.h"
#include "base/budgets.h"

enum {
    HEADER_SIZE = 8,
    HEADER_AND_TABLE = 16, /* what a base size counts besides the fields */
    SERIES_SIZE = 16,
    MIN_BASE_SIZE = 24,
};

enum effort {
    FRAMEWORK_ONLY,
    WITH_SYMBOLS,
};

typedef VECTOR(struct field) field_vector;

const char *aot_offset_name(struct program *program, uint64_t offset)
{
    return arena_format(&program->clr->arena, "field@0x%" PRIx64, offset);
}

/* The GC's description precedes the MethodTable: a count, then for each run its offset and its length less the size. */
address_list aot_reference_offsets(struct clr *clr, uint64_t method_table)
{
    address_list offsets = {0};
    struct method_table table;
    if (!method_table_read(clr, method_table, &table) || !method_table_has_references(&table) || table.component_size)
        return offsets;
    uint64_t count = clr_pointer_or_zero(clr, method_table - 8), series = method_table - 8;
    for (uint64_t i = 0; i < count && count <= MAX_FIELDS; i++, series -= SERIES_SIZE) {
        uint64_t start = clr_pointer_or_zero(clr, series - 8),
                 length = clr_pointer_or_zero(clr, series - SERIES_SIZE) + table.base_size;
        for (uint64_t offset = start; offset - start < length && offset < table.base_size && offsets.count < MAX_FIELDS;
             offset += 8)
            vector_push(&offsets, offset);
    }
    return offsets;
}

/* Another patch release, or other type arguments, can change a class. Its size or its lack of references then tells. */
static bool class_fits(const struct aot_class *class, const struct method_table *table)
{
    vector_each (member, class)
        if (member->element == ELEMENT_CLASS && member->place == MEMBER_IN_INSTANCE &&
            !method_table_has_references(table))
            return false;
    return !class->size ||
           table->base_size == (class->size + 7) / 8 * 8 + (class->is_struct ? HEADER_AND_TABLE : HEADER_SIZE);
}

static const struct aot_class *framework_class_of(struct program *program, const struct method_table *table)
{
    struct text name = {0};
    bool named = native_append_type_name(&program->metadata, aot_type_record(program, table->address), &name);
    const struct aot_class *class = named ? aot_framework_class(program, text_string(&name)) : NULL;
    text_free(&name);
    return class && class_fits(class, table) ? class : NULL;
}

static const struct aot_class *class_of(struct program *program, const struct method_table *table, enum effort effort)
{
    if (is_class_handle(table->address))
        return aot_class_of_handle(program, table->address);
    const struct aot_class *class = effort == WITH_SYMBOLS ? aot_symbol_class_of(program, table->address) : NULL;
    return class ? class : framework_class_of(program, table);
}

static uint64_t static_address(struct program *program, const struct aot_member *member)
{
    if (member->place == MEMBER_FOUND_BY_TYPE)
        return aot_static_holding(program->clr, member->type_name);
    if (member->place == MEMBER_AT_ADDRESS)
        return member->address;
    uint64_t block = clr_pointer_or_zero(program->clr, member->address);
    return block ? block + member->offset : 0;
}

static struct field field_of(struct program *program, uint64_t owner, const struct aot_class *class,
                             const struct aot_member *member)
{
    struct field field = {
        .owner = owner, .name = member->name, .element = member->element, .declared_type = member->type_name};
    if (member->place == MEMBER_IN_INSTANCE) {
        field.offset = (uint32_t)(member->offset - (class->is_struct ? 0 : object_data(0)));
    } else if (member->place == MEMBER_OF_THREAD) {
        field.storage = FIELD_THREAD_STATIC;
    } else {
        field.storage = FIELD_STATIC;
        field.offset = (uint32_t)member->offset;
        field.address = static_address(program, member);
    }
    if (member->element == ELEMENT_VALUE_TYPE && member->type_name) {
        const struct aot_class *inner =
            (class->from_symbols ? aot_symbol_class : aot_framework_class)(program, member->type_name);
        field.type = inner ? inner->handle : 0;
    }
    field.type_tried = member->element != ELEMENT_CLASS || !class->from_symbols;
    return field;
}

struct listing {
    struct program *program;
    enum effort effort;
    field_vector fields;
    struct map covered; /* the words of the object that the fields so far lie in */
};

static void add_named(struct listing *listing, uint64_t owner, const struct aot_class *class)
{
    vector_each (member, class) {
        if (member->is_alias && listing->effort != FRAMEWORK_ONLY)
            continue;
        struct field field = field_of(listing->program, owner, class, member);
        const struct aot_class *inner =
            is_class_handle(field.type) ? aot_class_of_handle(listing->program, field.type) : NULL;
        vector_push(&listing->fields, field);
        for (uint64_t done = 0;
             field.storage == FIELD_INSTANCE && !class->from_symbols && (!done || (inner && done < inner->size));
             done += 8)
            map_add(&listing->covered, object_data(field.offset + done) / 8);
    }
}

/* The box of an async method ends with its state machine, a struct that is the box's last type argument. */
static void add_state_machine(struct listing *listing, const struct method_table *box)
{
    struct clr *clr = listing->program->clr;
    struct type_arguments arguments = method_table_arguments(clr, box);
    struct method_table machine;
    if (arguments.count != 2 ||
        !native_type_may_be(&listing->program->metadata, aot_type_record(listing->program, box->address),
                            "AsyncStateMachineBox`1") ||
        !method_table_read(clr, type_argument(clr, arguments, 1), &machine) || !method_table_is_value_type(&machine) ||
        machine.base_size < MIN_BASE_SIZE || machine.base_size > box->base_size)
        return;
    uint32_t offset = box->base_size - machine.base_size;
    vector_push(&listing->fields, (struct field){
                                      .owner = box->address,
                                      .name = "StateMachine",
                                      .offset = offset,
                                      .element = ELEMENT_VALUE_TYPE,
                                      .type = machine.address,
                                      .type_tried = true,
                                  });
    for (uint64_t word = object_data(offset); word < box->base_size; word += 8)
        map_add(&listing->covered, word / 8);
}

/* The GC's description tells the references from the other words. */
static void add_by_offset(struct listing *listing, const struct method_table *table)
{
    struct map references = {0};
    address_list offsets = aot_reference_offsets(listing->program->clr, table->address);
    vector_each (offset, &offsets)
        map_add(&references, *offset);
    for (uint64_t offset = object_data(0);
         offset + HEADER_AND_TABLE <= table->base_size && listing->fields.count < MAX_FIELDS; offset += 8)
        if (map_add(&listing->covered, offset / 8))
            vector_push(&listing->fields,
                        (struct field){
                            .owner = table->address,
                            .name = aot_offset_name(listing->program, offset),
                            .offset = (uint32_t)(offset - object_data(0)),
                            .element = map_has(&references, offset) ? ELEMENT_CLASS : ELEMENT_NATIVE_UINT,
                            .type_tried = true,
                        });
    vector_free(&offsets);
    map_free(&references);
}

static const struct field_list *list_fields(struct program *program, uint64_t method_table, enum effort effort)
{
    struct clr *clr = program->clr;
    VECTOR(struct method_table) lineage = {0};
    struct method_table table = {.parent = method_table};
    /* System.Object has no field. */
    while (lineage.count < MAX_INHERITANCE_DEPTH && table.parent != clr_global_or_zero(clr, global_g_pObjectClass) &&
           method_table_validity(clr, table.parent) == VALID && method_table_read(clr, table.parent, &table))
        vector_push(&lineage, table);
    struct listing listing = {.program = program, .effort = effort};
    struct field_list *list = arena_new(&clr->arena, struct field_list);
    bool has_symbols = effort == WITH_SYMBOLS && aot_symbol_class_of(program, method_table);
    for (size_t i = lineage.count; i-- > 0 && listing.fields.count < MAX_FIELDS;) {
        const struct method_table *level = &lineage.items[i];
        const struct aot_class *class = class_of(program, level, has_symbols ? WITH_SYMBOLS : FRAMEWORK_ONLY);
        list->first_own = listing.fields.count;
        if (class)
            add_named(&listing, level->address, class);
        else
            add_state_machine(&listing, level);
        /* The smallest object has room for a field, so that size does not show whether a base class has one. */
        if (effort == WITH_SYMBOLS && !has_symbols && !level->component_size &&
            (!i || level->base_size > MIN_BASE_SIZE))
            add_by_offset(&listing, level);
    }
    list->items = arena_copy(&clr->arena, listing.fields.items, listing.fields.count, sizeof *list->items);
    list->count = listing.fields.count;
    vector_free(&listing.fields);
    map_free(&listing.covered);
    vector_free(&lineage);
    return list;
}

static const struct field_list *kept_fields(struct program *program, uint64_t method_table, enum effort effort)
{
    static const struct field_list NONE;
    struct map *kept = effort == WITH_SYMBOLS ? &program->clr->fields : &program->quick_fields;
    const struct field_list *list = map_get(kept, method_table);
    if (list || method_table_validity(program->clr, method_table) != VALID)
        return list ? list : &NONE;
    list = list_fields(program, method_table, effort);
    map_put(kept, method_table, (void *)list);
    return list;
}

const struct field_list *aot_fields(struct clr *clr, uint64_t method_table)
{
    return kept_fields(program_of(clr), method_table, WITH_SYMBOLS);
}

/* The checks ask only for the framework's fields, and should not wait for the symbol file. */
struct field *aot_field_named(struct clr *clr, uint64_t method_table, const char *name)
{
    struct program *program = program_of(clr);
    struct method_table table;
    const struct field_list *known = kept_fields(program, method_table, FRAMEWORK_ONLY);
    if (known->count || !method_table_read(clr, method_table, &table) || table.component_size)
        return field_list_find(known, name);
    return field_list_find(aot_fields(clr, method_table), name);
}

uint64_t aot_field_type(struct clr *clr, const struct field *field)
{
    return field->declared_type ? aot_symbol_type(program_of(clr), field->declared_type) : 0;
}
