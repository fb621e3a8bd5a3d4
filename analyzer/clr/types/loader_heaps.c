#include "clr/types/loader_heaps.h"

#include "clr/types/loader.h"

static const struct {
    enum layout_key member;
    const char *name;
} HEAPS[] = {
    {LoaderAllocator_m_pLowFrequencyHeap, "LowFrequencyHeap"},
    {LoaderAllocator_m_pHighFrequencyHeap, "HighFrequencyHeap"},
    {LoaderAllocator_m_pStaticsHeap, "StaticsHeap"},
    {LoaderAllocator_m_pStubHeap, "StubHeap"},
    {LoaderAllocator_m_pFixupPrecodeHeap, "FixupPrecodeHeap"},
    {LoaderAllocator_m_pNewStubPrecodeHeap, "NewStubPrecodeHeap"},
};

struct reading {
    struct clr *clr;
    struct arena *arena;
    struct map seen; /* allocators and blocks; a collectible allocator uses one heap for several purposes */
    loader_heap_list heaps;
};

/* The runtime does not record how much of each block it has committed, but only that part is accessible. */
static uint64_t committed_size(const struct dump *dump, uint64_t start, uint64_t size)
{
    uint64_t end = start;
    for (const struct dump_segment *segment;
         end - start < size && (segment = dump_segment_at(dump, end)) != NULL && segment->readable;)
        end = segment->end;
    return end - start < size ? end - start : size;
}

/* A heap whose committed end lies outside its newest block was read with a wrong offset. */
static void read_heap(struct reading *reading, struct loader_heap heap, uint64_t address)
{
    struct clr *clr = reading->clr;
    VECTOR(struct loader_block) blocks = {0};
    uint64_t end = clr_read_or_zero(clr, address, UnlockedLoaderHeap_m_pPtrToEndOfCommittedRegion);
    for (uint64_t link = clr_read_or_zero(clr, address, UnlockedLoaderHeap_m_pFirstBlock);
         map_add(&reading->seen, link); link = clr_read_or_zero(clr, link, LoaderHeapBlock_pNext)) {
        uint64_t start = clr_read_or_zero(clr, link, LoaderHeapBlock_pVirtualAddress);
        uint64_t size = clr_read_or_zero(clr, link, LoaderHeapBlock_dwVirtualSize);
        if (!start || (!blocks.count && end - start > size))
            break;
        vector_push(&blocks, (struct loader_block){start, size, committed_size(clr->process->dump, start, size)});
        heap.committed += vector_last(&blocks)->committed;
    }
    heap.items = arena_copy(reading->arena, blocks.items, blocks.count, sizeof *blocks.items);
    heap.count = blocks.count;
    if (heap.count)
        vector_push(&reading->heaps, heap);
    vector_free(&blocks);
}

static void read_allocator(struct reading *reading, uint64_t allocator)
{
    if (!map_add(&reading->seen, allocator))
        return;
    for (size_t i = 0; i < COUNT_OF(HEAPS); i++)
        read_heap(reading, (struct loader_heap){.allocator = allocator, .name = HEAPS[i].name},
                  clr_read_or_zero(reading->clr, allocator, HEAPS[i].member));
}

loader_heap_list clr_loader_heaps(struct clr *clr, struct arena *arena)
{
    struct reading reading = {.clr = clr, .arena = arena};
    read_allocator(&reading, clr_global_loader_allocator(clr));
    vector_each (module, clr_modules(clr))
        read_allocator(&reading, module_loader_allocator(clr, *module));
    map_free(&reading.seen);
    return reading.heaps;
}
