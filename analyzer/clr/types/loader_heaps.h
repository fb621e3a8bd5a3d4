/* The heaps in which the runtime keeps types, methods and stubs. Each collectible context has heaps of its own. */
#pragma once

#include "clr/types/module.h"

struct loader_block {
    uint64_t address, reserved, committed;
};

struct loader_heap {
    uint64_t allocator;
    const char *name;           /* as SOS has it */
    struct loader_block *items; /* newest first */
    size_t count;
    uint64_t committed;
};

typedef VECTOR(struct loader_heap) loader_heap_list;

/* Those that have a block, the global allocator's first. The blocks lie in the arena; the caller frees the list. */
loader_heap_list clr_loader_heaps(struct clr *clr, struct arena *arena);
