/* Names the place in which one object refers to another. */
#pragma once

#include "clr/objects/field.h"
#include "heap/heap_type.h"
#include "target/target.h"

enum slot_kind {
    SLOT_UNKNOWN,
    SLOT_FIELD,
    SLOT_STATIC, /* an element of one of the arrays in which the runtime keeps static fields */
    SLOT_ELEMENT,
    SLOT_DEPENDENT_HANDLE,
    SLOT_COLLECTIBLE_TYPE, /* whose instances keep its LoaderAllocator alive */
};

struct slot {
    enum slot_kind kind;
    const struct field *field;
    uint64_t index; /* of an element */
};

/* Start it zeroed, with its target. It lists the static fields when it first needs them. */
struct slot_namer {
    struct target *target;
    struct map static_at;
    bool statics_listed;
};

struct slot slot_at(struct slot_namer *namer, const struct typed_object *holder, uint64_t offset);
/* The first slot of `from` that holds `to`. */
struct slot slot_between(struct slot_namer *namer, uint64_t from, uint64_t to);
void slot_namer_free(struct slot_namer *namer);
/* The instance field that starts at that offset in a type's data, or the struct field that contains it. Or NULL. */
struct field *field_at_offset(struct clr *clr, uint64_t method_table, uint64_t offset);
