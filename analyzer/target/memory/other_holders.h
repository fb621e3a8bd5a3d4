/* An object that two fields hold is retained by neither. This finds the fields other than the nearest one. */
#pragma once

#include "target/memory/ownership.h"

struct shared_object {
    uint32_t place; /* 0 to pass over it */
    const char *name;
    uint64_t retained;
    bool only_application; /* the framework's ways to it would only distract */
    bool by_owner;         /* name it by a field that refers to it directly, and not through a struct such as a token */
};

/* Turns each name into "A and B", for the objects that are large enough to be worth a pass over the heap. */
void name_other_holders(struct ownership *ownership, struct shared_object *objects, size_t count);
