/* The members of one of the runtime's structures, for front ends that show it word by word. */
#pragma once

#include "clr/clr.h"

struct structure_member {
    const char *name;
    uint64_t offset; /* negative, as an int64_t, for one that precedes the structure */
    size_t size;
};

typedef VECTOR(struct structure_member) member_list;

/* Those that the layout knows of a structure such as "MethodTable", by offset. The caller frees the list. */
member_list clr_structure_members(const struct clr *clr, const char *structure);
