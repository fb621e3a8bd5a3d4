#include "target/memory/labels.h"

#include "base/budgets.h"
#include "clr/objects/statics.h"
#include "clr/types/loader.h"
#include "clr/types/names.h"
#include "clr/types/types.h"
#include "target/memory/slots.h"

static enum code_origin declaring_origin(struct clr *clr, uint64_t method_table)
{
    struct method_table table;
    return method_table_read(clr, method_table, &table) ? module_origin(method_table_module(clr, &table)) : ORIGIN_NONE;
}

struct type_label label_type(struct target *target, uint64_t method_table)
{
    struct clr *clr = target->clr;
    const char *name = clr_short_type_name(clr, method_table);
    struct type_label label = {name ? name : "<unknown type>", declaring_origin(clr, method_table),
                               .is_delegate = clr_field_named(clr, method_table, "_methodPtrAux")};
    struct method_table table;
    if (!method_table_read(clr, method_table, &table))
        return label;
    label.is_array = method_table_is_array(&table);
    uint64_t last = 0;
    for (unsigned i = 0, count = method_table_arguments(clr, &table).count; i < count; i++) {
        last = type_argument(clr, method_table_arguments(clr, &table), i);
        enum code_origin origin = declaring_origin(clr, last);
        label.origin = origin > label.origin ? origin : label.origin;
    }
    if (clr_field_named(clr, method_table, "StateMachine") &&
        declaring_origin(clr, method_table) == ORIGIN_CORE_LIBRARY)
        label.state_machine = clr_short_type_name(clr, last);
    return label;
}

/* The C# compiler names the field behind a property or an awaited local <Name>k__BackingField or <name>5__2. */
static struct field_label label_of(struct clr *clr, const struct field *field, struct arena *arena)
{
    const char *owner = clr_short_type_name(clr, field->owner), *name = field->name ? field->name : "?";
    size_t length = strlen(name), inner = strcspn(name, ">");
    if (*name == '<' && inner > 1 && inner < length) {
        name++;
        length = inner - 1;
    }
    return (struct field_label){arena_format(arena, "%s.%.*s", owner ? owner : "?", (int)length, name),
                                declaring_origin(clr, field->owner), field->element == ELEMENT_VALUE_TYPE};
}

struct field_label label_field(struct target *target, uint64_t method_table, uint64_t offset, struct arena *arena)
{
    struct clr *clr = target->clr;
    struct field *chosen = field_at_offset(clr, method_table, offset -= object_data(0)), *field = chosen;
    for (unsigned depth = 0; field && field->element == ELEMENT_VALUE_TYPE && depth < MAX_TYPE_DEPTH; depth++) {
        if (declaring_origin(clr, chosen->owner) == ORIGIN_APPLICATION)
            break;
        offset -= field->offset;
        field = field_at_offset(clr, field_type(clr, field), offset);
        if (field && declaring_origin(clr, field->owner) == ORIGIN_APPLICATION)
            chosen = field;
    }
    return chosen ? label_of(clr, chosen, arena) : (struct field_label){0};
}

struct static_listing {
    struct target *target;
    struct arena *arena;
    static_slots slots;
};

static void add_slot(struct static_listing *listing, const struct field *field, struct static_bases bases,
                     struct static_slot *slot)
{
    slot->address = bases.references + field->offset;
    if (!bases.references || !clr_pointer_or_zero(listing->target->clr, slot->address))
        return;
    if (!slot->field.name)
        slot->field = label_of(listing->target->clr, field, listing->arena);
    vector_push(&listing->slots, *slot);
}

static void add_slots_of_type(struct static_listing *listing, uint64_t method_table, bool collectible)
{
    struct clr *clr = listing->target->clr;
    const struct field_list *fields = clr_fields(clr, method_table);
    for (size_t i = fields->first_own; i < fields->count; i++) {
        const struct field *field = &fields->items[i];
        struct static_slot slot = {.of_thread = field->storage == FIELD_THREAD_STATIC, .collectible = collectible};
        if (field->element != ELEMENT_CLASS && field->element != ELEMENT_VALUE_TYPE)
            continue;
        if (field->storage == FIELD_STATIC)
            add_slot(listing, field, type_static_bases(clr, method_table), &slot);
        if (!slot.of_thread)
            continue;
        vector_each (thread, &listing->target->threads)
            if (thread->managed)
                add_slot(listing, field, type_thread_static_bases(clr, method_table, thread->managed), &slot);
    }
}

static_slots list_static_slots(struct target *target, struct arena *arena)
{
    struct static_listing listing = {target, arena, {0}};
    uint64_t global = clr_global_loader_allocator(target->clr);
    vector_each (type, clr_types(target->clr))
        add_slots_of_type(&listing, type->method_table, module_loader_allocator(target->clr, type->module) != global);
    return listing.slots;
}
