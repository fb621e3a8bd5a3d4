#include "clr/objects/delegate.h"

#include "clr/code/method_slots.h"

bool object_is_delegate(struct clr *clr, uint64_t object)
{
    return object_field(clr, object, "_methodPtrAux").address;
}

/* A delegate to a static method has the method in _methodPtrAux, and a thunk in _methodPtr. */
static struct delegate_call read_call(struct clr *clr, uint64_t delegate)
{
    uint64_t entry = value_or_zero(clr, object_field(clr, delegate, "_methodPtrAux"));
    if (!entry)
        entry = value_or_zero(clr, object_field(clr, delegate, "_methodPtr"));
    return (struct delegate_call){value_or_zero(clr, object_field(clr, delegate, "_target")), entry,
                                  clr_method_entered_at(clr, entry)};
}

bool delegate_call(struct clr *clr, uint64_t delegate, uint64_t index, struct delegate_call *call)
{
    /* .NET 11 renamed both fields, and wraps each entry of the list in a struct. */
    bool renamed = object_field(clr, delegate, "_helperObject").address;
    struct array list;
    if (array_read(clr, value_or_zero(clr, object_field(clr, delegate, renamed ? "_helperObject" : "_invocationList")),
                   &list)) {
        /* Delegates share one list, so the entries past this delegate's count may belong to another. */
        uint64_t entry = array_element(&list, index).address;
        if (index >= value_or_zero(clr, object_field(clr, delegate, renamed ? "_extraData" : "_invocationCount")) ||
            !entry || !process_read_u64(clr->process, entry, &delegate))
            return false;
    } else if (index) {
        return false;
    }
    *call = read_call(clr, delegate);
    return true;
}
