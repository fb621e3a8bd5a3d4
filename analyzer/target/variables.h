/* The arguments and locals of a managed frame. */
#pragma once

#include "target/stacks.h"

struct variable {
    const char *name; /* NULL for a local, or when the metadata has none */
    bool is_local;
    bool has_value;   /* optimized code keeps few */
    uint64_t address; /* 0 in a register */
    uint64_t value;   /* of a struct, its first word */
};

typedef VECTOR(struct variable) variable_list;

/* `this`, the arguments, then the locals; none without metadata. The caller frees the vector. */
variable_list frame_variables(struct clr *clr, const struct frame *frame, const struct registers *registers);
