/* Assemblies that come and go: collectible types, load contexts, and assemblies that were made at run time. */
#pragma once

#include "heap/handles.h"
#include "heap/retained.h"
#include "target/target.h"

/* By MethodTable: the managed LoaderAllocator that each instance keeps alive. The caller frees the map. */
struct map collectible_types(struct target *target, const handle_list *handles);
/* The LoaderAllocator of the collectible code that runs in the frame, or 0. `types` is that map. */
uint64_t frame_keeper(struct target *target, const struct map *types, const struct frame *frame);

struct load_context {
    uint64_t object;
    const char *name; /* or NULL */
    bool unloading;
    uint64_t keeper; /* its LoaderAllocator, which must die before it can unload; 0 unless it is collectible */
    const char *first_assembly;
    uint64_t assembly_count;
};

typedef VECTOR(struct load_context) load_context_list;

/* Those that have an assembly. The caller frees the list. */
load_context_list list_load_contexts(struct target *target, const handle_list *handles);

/* False when it cannot be told. `object` is 0 for the default context until managed code asks for it. */
bool type_load_context(struct target *target, uint64_t method_table, uint64_t *object);

/* Assemblies that were emitted, or loaded from memory outside the default context, or loaded more than once. */
struct extra_assemblies {
    uint64_t count, dynamic_count;
    const char *commonest_name;
    uint64_t commonest_count;
};

/* With `heap`, it leaves out collectible ones that only await a collection. */
struct extra_assemblies count_extra_assemblies(struct target *target, const handle_list *handles,
                                               const struct retained_heap *heap);
