/* dumpdelegate. */
#include "clr/code/method_slots.h"
#include "clr/objects/field.h"
#include "clr/types/names.h"
#include "sos/heap/heap.h"
#include "sos/marks.h"

static const struct sos_column COLUMNS[] = {{"Target", "target", -16}, {"Method", "method", -16}, {"Name", "name", 0}};

/* A delegate to a static method keeps it in the second pointer, and has a thunk in the first. */
static void print_call(struct sos *sos, uint64_t delegate)
{
    struct clr *clr = sos->clr;
    uint64_t entry = value_bits(clr, object_field(clr, delegate, "_methodPtrAux"));
    if (!entry)
        entry = value_bits(clr, object_field(clr, delegate, "_methodPtr"));
    uint64_t method = clr_method_entered_at(clr, entry);
    sos_row(sos, COLUMNS, as_pointer(value_bits(clr, object_field(clr, delegate, "_target"))),
            method ? as_pointer(method) : as_unknown("?"),
            as_string(method ? clr_method_name(clr, method) : sos_describe(sos, entry)));
}

bool sos_dumpdelegate(struct sos *sos)
{
    struct clr *clr = sos->clr;
    uint64_t address;
    struct typed_object object;
    if (!sos_parse_address(sos, NULL, 0, &address) || !require_object(sos, address, &object))
        return false;
    if (!object_field(clr, address, "_methodPtrAux").address)
        return fail_as_not(sos, address, "a delegate");
    sos_table(sos, "calls", COLUMNS);
    struct array list;
    if (!array_read(clr, value_bits(clr, object_field(clr, address, "_invocationList")), &list)) {
        print_call(sos, address);
        return true;
    }
    /* The list's spare room can hold the additions of other delegates. */
    uint64_t count = value_bits(clr, object_field(clr, address, "_invocationCount")), member;
    for (uint64_t i = 0;
         i < count && i < list.count && !sos_stopped(sos) && value_read(clr, array_element(&list, i), &member); i++)
        print_call(sos, member);
    return true;
}
