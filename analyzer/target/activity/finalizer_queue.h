/* The objects that are ready for finalization, and stay in the heap until the finalizer thread reaches them. */
#pragma once

#include "target/target.h"

struct finalizer_backlog {
    uint64_t objects;
    uint64_t bytes; /* of those, and of the objects that they refer to directly */
    uint64_t commonest_type;
};

struct finalizer_backlog finalizer_backlog(struct target *target);
