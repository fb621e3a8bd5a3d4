/* Live strings that equal another. */
#pragma once

#include "target/memory/ownership.h"

struct duplicate_strings {
    uint64_t count, bytes; /* of the copies. Both are lower bounds, since the table of texts has a fixed size. */
    uint64_t example, example_copies; /* the text whose copies take most */
};

struct duplicate_strings find_duplicate_strings(struct ownership *ownership);
