#include "target/memory/slots.h"

#include "clr/objects/statics.h"
#include "clr/types/type_lookup.h"
#include "clr/types/types.h"

static void list_statics(struct slot_namer *namer)
{
    struct clr *clr = namer->target->clr;
    namer->statics_listed = true;
    vector_each (type, clr_types(clr)) {
        struct static_bases bases = type_static_bases(clr, type->method_table);
        const struct field_list *fields = bases.references ? clr_fields(clr, type->method_table) : NULL;
        for (size_t i = fields ? fields->first_own : 0; fields && i < fields->count; i++) {
            struct field *field = &fields->items[i];
            if (field->storage == FIELD_STATIC &&
                (field->element == ELEMENT_CLASS || field->element == ELEMENT_VALUE_TYPE))
                map_put(&namer->static_at, bases.references + field->offset, field);
        }
    }
}

struct field *field_at_offset(struct clr *clr, uint64_t method_table, uint64_t offset)
{
    struct field *best = NULL;
    vector_each (field, clr_fields(clr, method_table))
        if (field->storage == FIELD_INSTANCE && field->offset <= offset && (!best || field->offset > best->offset))
            best = field;
    return best;
}

struct slot slot_at(struct slot_namer *namer, const struct typed_object *holder, uint64_t offset)
{
    struct clr *clr = namer->target->clr;
    struct array array;
    if (!array_read(clr, holder->address, &array)) {
        const struct field *field = field_at_offset(clr, holder->type->method_table, offset - object_data(0));
        return (struct slot){field ? SLOT_FIELD : SLOT_UNKNOWN, field, 0};
    }
    if (array.element_type == clr_global_or_zero(clr, global_g_pObjectClass) && !namer->statics_listed)
        list_statics(namer);
    const struct field *field = map_get(&namer->static_at, holder->address + offset);
    if (field || !array.element_size)
        return (struct slot){field ? SLOT_STATIC : SLOT_UNKNOWN, field, 0};
    return (struct slot){SLOT_ELEMENT, NULL, (holder->address + offset - array.data) / array.element_size};
}

struct slot slot_between(struct slot_namer *namer, uint64_t from, uint64_t to)
{
    struct typed_object holder;
    if (!typed_object_read(namer->target->heap, from, &holder))
        return (struct slot){0};
    for (struct reference_walk walk = {0}; reference_walk_next(namer->target->dump, &holder, &walk);)
        if (walk.value == to)
            return slot_at(namer, &holder, walk.offset);
    struct clr *clr = namer->target->clr;
    bool is_allocator = object_method_table(clr, to) == clr_core_type(clr, "System.Reflection.LoaderAllocator");
    return (struct slot){.kind = is_allocator ? SLOT_COLLECTIBLE_TYPE : SLOT_DEPENDENT_HANDLE};
}

void slot_namer_free(struct slot_namer *namer)
{
    map_free(&namer->static_at);
}
