/* The places where memory piles up, each under the name of the field or the root that holds it. */
#pragma once

#include "target/memory/branches.h"

enum holder_kind {
    HOLDER_COLLECTION,
    HOLDER_CACHE,
    HOLDER_EVENT,
    HOLDER_TIMERS,
    HOLDER_REGISTRATIONS, /* with a cancellation token */
    HOLDER_TASKS,
    HOLDER_HANDLES,
    HOLDER_FINALIZER,
    HOLDER_POOL,    /* idle buffers */
    HOLDER_BOUNDED, /* an array, or a collection that has a limit */
};

struct held_type {
    const char *name;
    uint64_t count, bytes;
};

struct holder {
    const char *name;
    enum holder_kind kind;
    enum label_kind root_kind;
    uint64_t retained, objects;
    bool named_from_root;           /* the name starts with the root's */
    bool off_path;                  /* the shortest path to its items is a chance one, so `path` starts with its name */
    bool shared;                    /* other roots or fields hold the same objects... */
    bool others_named;              /* ...and the name has some of them */
    string_list path;               /* from its root to its items */
    VECTOR(struct held_type) types; /* largest first */

    const char *item_type; /* what it is a collection of */
    uint64_t item_count;
    uint64_t example;    /* one item */
    uint32_t pile;       /* the largest branch at which its objects pile up */
    place_list branches; /* whose retained sizes add up to the holder's */
};

typedef VECTOR(struct holder) holder_list;

/* Largest first. The strings live as long as the ownership. */
holder_list find_holders(struct ownership *ownership, const branch_tree *tree);
void holders_free(holder_list *holders);
const char *holder_kind_name(enum holder_kind kind);
/* The steps between arrows. Of a long path it leaves out the middle. */
void append_short_path(const string_list *path, struct text *text);
