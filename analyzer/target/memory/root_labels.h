/* Gives each root of the heap the name under which a reader knows it, and links it into the heap's graph. */
#pragma once

#include "heap/handles.h"
#include "heap/heap_graph.h"
#include "target/memory/labels.h"

enum label_kind {
    LABEL_ROOT,
    LABEL_STATIC,
    LABEL_THREAD_STATIC,
    LABEL_HANDLES, /* all handles of one kind */
    LABEL_RUNTIME, /* the arrays of string literals, interned strings, and statics whose fields are not known */
    LABEL_STACK,   /* the locals of one method, on all threads */
    LABEL_FINALIZER_QUEUE,
};

/* What one tier reaches owes nothing to the later ones; see struct graph. */
enum tier {
    TIER_LASTING,
    TIER_STACKS,
    TIER_FINALIZER,
};

struct root_label {
    enum label_kind kind;
    const char *name;
    enum code_origin origin;
    enum tier tier;
};

typedef VECTOR(struct root_label) label_list;

/* `objects` has all objects. The caller frees the list, whose names lie in the arena. */
label_list label_roots(struct target *target, const handle_list *handles, const struct object_set *objects,
                       struct arena *arena, struct graph_links *links);
const char *label_kind_name(enum label_kind kind);
