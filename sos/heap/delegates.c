/* dumpdelegate. */
#include "clr/objects/delegate.h"
#include "clr/types/names.h"
#include "sos/heap/heap.h"
#include "sos/marks.h"

static const struct sos_column COLUMNS[] = {{"Target", "target", -16}, {"Method", "method", -16}, {"Name", "name", 0}};

bool sos_dumpdelegate(struct sos *sos)
{
    struct clr *clr = sos->clr;
    uint64_t address;
    struct typed_object object;
    if (!sos_parse_address(sos, NULL, 0, &address) || !require_object(sos, address, &object))
        return false;
    if (!object_is_delegate(clr, address))
        return fail_as_not(sos, address, "a delegate");
    sos_table(sos, "calls", COLUMNS);
    struct delegate_call call;
    for (uint64_t i = 0; !sos_stopped(sos) && delegate_call(clr, address, i, &call); i++)
        sos_row(sos, COLUMNS, as_pointer(call.target), call.method ? as_pointer(call.method) : as_unknown("?"),
                as_string(call.method ? clr_method_name(clr, call.method) : sos_describe(sos, call.entry_point)));
    return true;
}
