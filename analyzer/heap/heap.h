/* The GC heap of a runtime: what is kept from one pass over it to the next. gc_heap.h gives its shape. */
#pragma once

#include <pthread.h>

#include "clr/clr.h"

struct heap {
    struct clr *clr;
    pthread_mutex_t lock; /* held by parallel walkers whenever they use the clr or the members below */
    struct arena arena;
    const struct gc_heap *shape;
    struct map types;
};

/* Reads nothing yet. */
struct heap *heap_open(struct clr *clr);
/* `heap` may be NULL. */
void heap_close(struct heap *heap);
