#include "core/code.h"

#include <string.h>
#include <sys/mman.h>

enum {
    CODE_HEAP_SIZE = 64 * 1024,
    BYTES_PER_BUCKET = 32,
    BUCKETS_PER_WORD = 8,
    METHOD_SPACE = 2 * BYTES_PER_BUCKET,
    RANGE_SECTION_CODEHEAP = 2,
    MAP_TOP_SHIFT = 49,
    MAP_LAST_SHIFT = 17,
    MAP_LEVEL_BITS = 8,
    MAP_LEVEL_SIZE = 1 << MAP_LEVEL_BITS,
};

struct RUNTIME_FUNCTION {
    uint32_t BeginAddress, EndAddress, UnwindData;
};

struct RealCodeHeader {
    DEBUG_FIELDS(1)
    struct MethodDesc *phdrMDesc;
    uint32_t nUnwindInfos;
    struct RUNTIME_FUNCTION unwindInfos[1];
};

struct HeapList {
    DEBUG_FIELDS(1)
    uint8_t *startAddress, *endAddress, *mapBase;
    uint32_t *pHdrMap; /* a nibble for each bucket: 1 if a method starts there */
};

struct Range {
    uint8_t *begin, *end;
};

struct RangeSection {
    struct Range _range;
    uint32_t _flags;
    struct HeapList *_pHeapList;
};

struct RangeSectionFragment {
    struct RangeSectionFragment *pRangeSectionFragmentNext;
    struct Range _range;
    struct RangeSection *pRangeSection;
};

/* A tree over the bits of an address, with fragments at its last level. */
void *g_codeRangeMap[MAP_LEVEL_SIZE] STATIC_MEMBER("_ZN16ExecutionManager14g_codeRangeMapE");

static struct HeapList codeHeap;

uint8_t *ReserveMemory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    _ASSERTE(memory != MAP_FAILED);
    return memory;
}

static void MapAddress(const uint8_t *address, struct RangeSectionFragment *fragment)
{
    void **level = g_codeRangeMap;
    for (int shift = MAP_TOP_SHIFT; shift > MAP_LAST_SHIFT; shift -= MAP_LEVEL_BITS) {
        void **entry = &level[((uintptr_t)address >> shift) % MAP_LEVEL_SIZE];
        if (!*entry)
            *entry = LoaderHeapAlloc(sizeof g_codeRangeMap);
        level = *entry;
    }
    level[((uintptr_t)address >> MAP_LAST_SHIFT) % MAP_LEVEL_SIZE] = fragment;
}

static void CreateCodeHeap(void)
{
    static uint32_t nibbles[CODE_HEAP_SIZE / BYTES_PER_BUCKET / BUCKETS_PER_WORD];
    static struct RangeSection section;
    static struct RangeSectionFragment fragment;
    uint8_t *begin = ReserveMemory(CODE_HEAP_SIZE), *end = begin + CODE_HEAP_SIZE;
    int refused = mprotect(begin, CODE_HEAP_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC);
    _ASSERTE(!refused);
    codeHeap = (struct HeapList){.startAddress = begin, .endAddress = begin, .mapBase = begin, .pHdrMap = nibbles};
    section = (struct RangeSection){{begin, end}, RANGE_SECTION_CODEHEAP, &codeHeap};
    fragment = (struct RangeSectionFragment){NULL, {begin, end}, &section};
    /* The heap is smaller than what one leaf covers, so it touches at most two. */
    MapAddress(begin, &fragment);
    MapAddress(end - 1, &fragment);
}

static uint8_t *Emit(uint8_t *at, const void *bytes, size_t size)
{
    return (uint8_t *)memcpy(at, bytes, size) + size;
}

static uint8_t *EmitCall(uint8_t *at, struct MethodDesc *method)
{
    at = Emit(at, "\x55\x48\x89\xe5", 4);                             /* push rbp; mov rbp, rsp */
    at = Emit(Emit(at, "\x48\xbf", 2), &method, 8);                   /* mov rdi, method */
    at = Emit(Emit(at, "\x48\xb8", 2), &method->m_codeData->Body, 8); /* mov rax, body */
    return Emit(at, "\xff\xd0\x90\x5d\xc3", 5);                       /* call rax; nop; pop rbp; ret */
}

/* The bucket before the code holds its unwind info, and ends with the address of its header. */
void *CompileMethod(struct MethodDesc *method)
{
    static const uint8_t unwindInfo[] = {1, 1, 1, 0, 1, 0x50}; /* version 1; a prolog of one byte, which pushes rbp */
    if (!codeHeap.startAddress)
        CreateCodeHeap();
    uint8_t *base = codeHeap.mapBase, *space = codeHeap.endAddress, *code = space + BYTES_PER_BUCKET;
    _ASSERTE(space + METHOD_SPACE <= base + CODE_HEAP_SIZE);
    Emit(space, unwindInfo, sizeof unwindInfo);
    uint8_t *end = EmitCall(code, method);

    struct RealCodeHeader *header = LoaderHeapAlloc(sizeof *header);
    *header = (struct RealCodeHeader){
        .phdrMDesc = method,
        .nUnwindInfos = 1,
        .unwindInfos = {{(uint32_t)(code - base), (uint32_t)(end - base), (uint32_t)(space - base)}},
    };
    Emit(code - sizeof header, &header, sizeof header);
    size_t bucket = (size_t)(code - base) / BYTES_PER_BUCKET;
    codeHeap.pHdrMap[bucket / BUCKETS_PER_WORD] |= 1U << 4 * (BUCKETS_PER_WORD - 1 - bucket % BUCKETS_PER_WORD);
    codeHeap.endAddress = space + METHOD_SPACE;
    return code;
}
