/* A path of references as gcroot and pathto show it: each step has its slot, and a long list is folded. */
#pragma once

#include "heap/object_graph.h"
#include "target/memory/slots.h"

struct path_step {
    uint64_t address, method_table;
    struct slot slot;  /* in the object before it; unknown for the first */
    uint64_t left_out; /* how many steps before this one were left out, since they repeat those before them */
};

typedef VECTOR(struct path_step) object_path;

/* Start it zeroed, with its retention and its namer's target. Paths share their tails, so it keeps each slot. */
struct path_finder {
    struct retention *retention;
    struct slot_namer namer;
    struct map slot_of_object; /* to indices of `slots` */
    VECTOR(struct slot) slots;
};

/* From a holder to the retention's target. The caller frees it. */
object_path find_path(struct path_finder *finder, uint64_t holder, bool folded);
/* Frees the retention too. */
void path_finder_free(struct path_finder *finder);
