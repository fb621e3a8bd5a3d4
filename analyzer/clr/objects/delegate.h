/* What a delegate calls. */
#pragma once

#include "clr/objects/field.h"

struct delegate_call {
    uint64_t target, entry_point;
    uint64_t method; /* 0 when the entry point belongs to no known method */
};

bool object_is_delegate(struct clr *clr, uint64_t object);
/* Reads the call with that index, from 0. False after the last one. */
bool delegate_call(struct clr *clr, uint64_t delegate, uint64_t index, struct delegate_call *call);
