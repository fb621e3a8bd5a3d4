#include "target/reference_place.h"

#include "base/budgets.h"
#include "clr/types/names.h"

static void append_type_name(struct clr *clr, uint64_t type, struct text *name)
{
    const char *spelled = clr_short_type_name(clr, type);
    text_append(name, spelled ? spelled : "?");
}

/* Appends the field at an offset in a type's data, and so on through the structs that it lies in. Gives its type. */
static uint64_t append_fields(struct clr *clr, uint64_t type, uint64_t offset, struct text *name)
{
    for (unsigned depth = 0; depth < MAX_TYPE_DEPTH; depth++) {
        struct field *field = field_at_offset(clr, type, offset);
        if (!name->length)
            append_type_name(clr, field && field->name ? field->owner : type, name);
        if (!field || !field->name || (field->element != ELEMENT_VALUE_TYPE && field->offset != offset)) {
            text_format(name, "+0x%x", (unsigned)offset);
            return 0;
        }
        text_format(name, ".%s", field->name);
        type = field_type(clr, field);
        offset -= field->offset;
        if (field->element != ELEMENT_VALUE_TYPE || !type)
            return type;
    }
    return 0;
}

struct reference_place reference_place(struct slot_namer *namer, uint64_t object, uint64_t offset, struct arena *arena)
{
    struct clr *clr = namer->target->clr;
    struct typed_object holder;
    if (!typed_object_read(namer->target->heap, object, &holder))
        return (struct reference_place){.name = "?"};
    struct reference_place place = {.slot = slot_at(namer, &holder, offset)};
    struct text name = {0};
    struct array array;
    if (place.slot.kind == SLOT_STATIC) {
        append_type_name(clr, place.slot.field->owner, &name);
        text_format(&name, ".%s", place.slot.field->name ? place.slot.field->name : "?");
    } else if (!array_read(clr, object, &array) || !array.element_size) {
        place.type = append_fields(clr, holder.type->method_table, offset - object_data(0), &name);
    } else if (array.element == ELEMENT_VALUE_TYPE) {
        place.type = append_fields(clr, array.element_type, (object + offset - array.data) % array.element_size, &name);
    } else {
        append_type_name(clr, holder.type->method_table, &name);
        place.type = array.element_type;
    }
    place.name = text_finish(&name, arena);
    return place;
}
