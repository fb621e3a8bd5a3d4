/* Where a type keeps its static fields. For field.c. */
#pragma once

#include "clr/method_table.h"

/* What the offsets of static fields count from. Either is 0 until the runtime has allocated it. */
struct static_bases {
    uint64_t references; /* and boxed structs */
    uint64_t primitives;
};

struct static_bases type_static_bases(struct clr *clr, uint64_t method_table);
