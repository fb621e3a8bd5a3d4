#include "heap/heap.h"

struct heap *heap_open(struct clr *clr)
{
    struct heap *heap = allocate(1, sizeof *heap);
    heap->clr = clr;
    pthread_mutex_init(&heap->lock, NULL);
    return heap;
}

void heap_close(struct heap *heap)
{
    if (!heap)
        return;
    map_free(&heap->types);
    arena_free(&heap->arena);
    pthread_mutex_destroy(&heap->lock);
    free(heap);
}
