/* MethodDescs and the chunks that hold them. */
#pragma once

#include "clr/types/method_table.h"

struct chunk {
    uint64_t address;
    uint64_t method_table; /* as stored; chunk_owner() has the true one */
    uint64_t next;
    uint64_t first_method, end;
    unsigned count;
};

enum method_kind {
    METHOD_IL,
    METHOD_FCALL,
    METHOD_PINVOKE,
    METHOD_RUNTIME, /* a delegate's Invoke */
    METHOD_ARRAY,
    METHOD_INSTANTIATED,
    METHOD_COM,
    METHOD_DYNAMIC, /* an IL stub or a DynamicMethod */
};

struct method {
    uint64_t address, chunk;
    enum method_kind kind;
    uint32_t row; /* in the MethodDef table */
    uint32_t flags, flags3;
    uint64_t size; /* with its optional slots; 0 when the layout does not know its kind */
};

bool chunk_read(struct clr *clr, uint64_t address, struct chunk *chunk);
bool method_read(struct clr *clr, uint64_t address, struct method *method);
/* Whether the MethodDesc lies inside the chunk that it names, and a type owns that chunk. */
bool method_is_valid(struct clr *clr, uint64_t address);

/* Start with a zeroed `method`. False after the last one, or at one that does not know its own place. */
bool chunk_next_method(struct clr *clr, const struct chunk *chunk, struct method *method);
/* How many of its methods lie where they should; sound chunks give `count`. `end` is where the last of them ends. */
unsigned chunk_count_sound_methods(struct clr *clr, const struct chunk *chunk, uint64_t *end);

/* Walks the chunks of a class. */
struct chunk_walk {
    struct clr *clr;
    uint64_t link; /* the address of the pointer that is followed next */
    uint64_t lap_marker;
    unsigned steps;
    bool looped;
};

struct chunk_walk chunk_walk_start(struct clr *clr, uint64_t ee_class);
bool chunk_walk_next(struct chunk_walk *walk, struct chunk *chunk);

/* If not, its slot is in its MethodTable. */
bool method_has_own_slot(const struct method *method);
bool method_has_precode(struct clr *clr, const struct method *method);
bool method_is_unboxing_stub(struct clr *clr, const struct method *method);
bool method_is_generic_definition(struct clr *clr, const struct method *method);
struct type_arguments method_arguments(struct clr *clr, const struct method *method);
/* The precode that callers reach until there is code, or 0. `index` is the method's place in its chunk. */
uint64_t method_temporary_entry_point(struct clr *clr, const struct method *method, unsigned index);
/* What the method's own slot holds; 0 for a virtual method, whose slot is in the vtable. */
uint64_t method_entry_point(struct clr *clr, const struct method *method);
/* The code of its first compilation, or 0. */
uint64_t method_native_code(struct clr *clr, const struct method *method);
/* The method that a native FCall implements, or 0. */
uint64_t clr_fcall_method(struct clr *clr, uint64_t entry);
