/* Who keeps each object alive: the heap's dominator tree, with a name for each root and each step. */
#pragma once

#include "heap/retained.h"
#include "target/memory/root_labels.h"

struct ownership_options {
    uint64_t memory_budget; /* 0 for the default; see big_array.h */
    struct heap_progress progress;
};

struct ownership {
    struct target *target;
    struct heap_scan *scan;
    handle_list handles;
    bool has_handles;
    label_list labels;
    struct retained_heap heap;

    struct arena arena;
    struct kind_facts *kinds;
    struct map fields;
};

/* NULL when the heap is absent or being moved, or the progress function stopped the work. */
struct ownership *ownership_create(struct target *target, const struct ownership_options *options, struct error *error);
/* `ownership` may be NULL. */
void ownership_free(struct ownership *ownership);

/* A kind is a type or a root label; see struct retained_heap. */
struct kind_facts {
    const char *name;
    const struct root_label *label; /* NULL for a type */
    enum code_origin origin;        /* of a generic type: the most telling of its own and its arguments' */
    const char *state_machine;      /* of the task of an async method; else NULL */
    bool is_array, is_delegate;
    bool is_container; /* an array, a delegate or a part of a collection: its fields tell a reader nothing */
};

const struct kind_facts *kind_facts(struct ownership *ownership, uint32_t kind);

/* How a path reaches an object: from something of one kind, through one of its slots. */
struct step {
    uint32_t from, kind;
    uint16_t slot;
};

struct step step_to(const struct ownership *ownership, uint32_t place);

static inline bool same_step(struct step one, struct step other)
{
    return one.from == other.from && one.kind == other.kind && one.slot == other.slot;
}

/* The field of a step, as Type.Field. Its name is NULL for a link and for an array's element. */
const struct field_label *step_field(struct ownership *ownership, struct step step);

typedef VECTOR(uint32_t) place_list;

/* A shortest path, from a root label to the place. The caller frees it. */
place_list path_to(const struct ownership *ownership, uint32_t place);
/* By place: the tier of the first root that reaches it. The caller frees the array. */
uint8_t *root_tiers(const struct ownership *ownership);
/* The place, and then each of its dominators up to the root. The caller frees the list. */
place_list dominators_of(const struct ownership *ownership, uint32_t place);
/* What the place dominates directly, largest first. The caller frees the list. */
place_list children_of(const struct ownership *ownership, uint32_t place);
