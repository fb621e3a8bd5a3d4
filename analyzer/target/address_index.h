/* From an address back to the runtime structure or the object that holds it. Built on first use. */
#pragma once

#include "heap/heap_walk.h"
#include "target/whatis.h"

struct indexed_structure {
    uint64_t start;
    uint64_t owner; /* the MethodTable of a type's parts, the Module of a map, or the object of a sync block */
    uint32_t size;
    uint32_t first; /* the first slot of a piece of a vtable; a map's token for its first row; a Thread's managed id */
    enum identity_kind kind;
};

/* Or NULL. MethodDescs are found through their chunks. */
const struct indexed_structure *indexed_structure_at(struct target *target, uint64_t address);
/* The object whose header or body holds the address. */
bool indexed_object_at(struct target *target, const struct heap_segment *segment, uint64_t address,
                       struct heap_object *object);
