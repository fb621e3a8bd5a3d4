#include "core/types.h"

#include "core/precode.h"

enum {
    WORD = 8,
    LOADER_HEAP_SIZE = 64 * 1024,
    MAX_TYPES = 32,
    FIRST_TYPE_ROW = 2, /* after <Module> */
    TYPE_ROW_SHIFT = 8,
    TOKEN_REMAINDER_LIMIT = 1 << 12,
    MIN_OBJECT_SIZE = 24,
    METHOD_SIZE = sizeof(struct MethodDesc) + sizeof(struct MethodSlots),
    mdfHasNonVtableSlot = 0x8,
    mdfHasNativeCodeSlot = 0x20,
    enum_flag3_HasStableEntryPoint = 0x1000,
    enum_flag3_HasPrecode = 0x2000,
};

struct EEClass {
    DEBUG_FIELDS(2)
    const char *m_szDebugClassName;
    struct MethodTable *m_pMethodTable;
    struct MethodDescChunk *m_pChunks;
};

struct LookupMapBase {
    struct LookupMapBase *pNext;
    struct MethodTable **pTable;
    uint32_t dwCount;
};

/* The one module has no file, and so no metadata. */
struct PEAssembly {
    void *m_PEImage;
};

struct Module {
    DEBUG_FIELDS(4)
    const char *m_pSimpleName;
    struct PEAssembly *m_pPEAssembly;
    struct LookupMapBase m_TypeDefToMethodTableMap;
};

struct Assembly {
    struct Module *m_pModule;
};

struct DomainAssembly {
    struct Assembly *m_pAssembly;
};

struct ArrayListBlock {
    struct ArrayListBlock *m_next;
    uint32_t m_blockSize;
    struct DomainAssembly *m_array[1];
};

struct ArrayListBase {
    uint32_t m_count;
    struct ArrayListBlock m_firstBlock;
};

struct AppDomain {
    DEBUG_FIELDS(5)
    struct ArrayListBase m_Assemblies;
};

static struct MethodTable *typesByRow[MAX_TYPES];
static struct Module theModule = {
    .m_pSimpleName = "Ledger",
    .m_pPEAssembly = &(struct PEAssembly){NULL},
    .m_TypeDefToMethodTableMap = {.pTable = typesByRow, .dwCount = MAX_TYPES},
};
static struct DomainAssembly theAssembly = {&(struct Assembly){&theModule}};

struct AppDomain *m_pTheAppDomain STATIC_MEMBER("_ZN9AppDomain15m_pTheAppDomainE") = &(struct AppDomain){
    .m_Assemblies = {.m_count = 1, .m_firstBlock = {.m_blockSize = 1, .m_array = {&theAssembly}}},
};

void *LoaderHeapAlloc(size_t size)
{
    static _Alignas(WORD) char heap[LOADER_HEAP_SIZE];
    static atomic_size_t used;
    size_t start = atomic_fetch_add(&used, (size + WORD - 1) / WORD * WORD);
    _ASSERTE(start + size <= sizeof heap);
    return heap + start;
}

static struct MethodDesc *MethodInChunk(struct MethodDescChunk *chunk, size_t index)
{
    _ASSERTE(index <= chunk->m_count);
    return (struct MethodDesc *)((char *)(chunk + 1) + index * METHOD_SIZE);
}

static void InitMethodDesc(struct MethodDescChunk *chunk, size_t index, const struct MethodDefinition *definition)
{
    static unsigned lastRow;
    _ASSERTE(lastRow + 1 < TOKEN_REMAINDER_LIMIT);
    struct MethodDesc *method = MethodInChunk(chunk, index);
    *method = (struct MethodDesc){
        .m_pszDebugMethodName = definition->name,
        .m_pszDebugClassName = chunk->m_methodTable->debug_m_szClassName,
        .m_pszDebugMethodSignature = "void *()",
        .m_wFlags3AndTokenRemainder = (uint16_t)(++lastRow | enum_flag3_HasStableEntryPoint | enum_flag3_HasPrecode),
        .m_chunkIndex = (uint8_t)(index * METHOD_SIZE / WORD),
        .m_wSlotNumber = (uint16_t)index,
        .m_wFlags = mdfHasNonVtableSlot | mdfHasNativeCodeSlot,
        .m_codeData = LoaderHeapAlloc(sizeof(struct MethodDescCodeData)),
    };
    method->m_codeData->Body = definition->body;
    method->m_codeData->TemporaryEntryPoint = GetMethodSlots(method)->entryPoint = AllocateFixupPrecode(method);
}

struct MethodTable *LoadType(const char *name, struct MethodTable *parent, void **dictionaries,
                             const struct MethodDefinition *methods, size_t count)
{
    static uint32_t nextRow = FIRST_TYPE_ROW;
    _ASSERTE(nextRow < MAX_TYPES && count * METHOD_SIZE / WORD <= UINT8_MAX);
    struct MethodDescChunk *chunk = count ? LoaderHeapAlloc(sizeof *chunk + count * METHOD_SIZE) : NULL;
    struct MethodTable *type = LoaderHeapAlloc(sizeof *type);
    *type = (struct MethodTable){
        .m_BaseSize = MIN_OBJECT_SIZE,
        .m_dwFlags2 = nextRow << TYPE_ROW_SHIFT,
        .debug_m_szClassName = name,
        .m_pParentMethodTable = parent,
        .m_pModule = &theModule,
        .m_pEEClass = LoaderHeapAlloc(sizeof(struct EEClass)),
        .m_pPerInstInfo = dictionaries,
    };
    *type->m_pEEClass = (struct EEClass){.m_szDebugClassName = name, .m_pMethodTable = type, .m_pChunks = chunk};
    if (chunk) {
        chunk->m_methodTable = type;
        chunk->m_size = (uint8_t)(count * METHOD_SIZE / WORD - 1);
        chunk->m_count = (uint8_t)(count - 1);
    }
    for (size_t i = 0; chunk && i < count; i++)
        InitMethodDesc(chunk, i, &methods[i]);
    return typesByRow[nextRow++] = type;
}

struct MethodDesc *GetMethodDescForSlot(const struct MethodTable *type, size_t slot)
{
    _ASSERTE(type->m_pEEClass->m_pMethodTable == type);
    return MethodInChunk(type->m_pEEClass->m_pChunks, slot);
}

struct MethodDescChunk *GetMethodDescChunk(struct MethodDesc *method)
{
    return (struct MethodDescChunk *)((char *)method - method->m_chunkIndex * WORD) - 1;
}

struct MethodSlots *GetMethodSlots(struct MethodDesc *method)
{
    return (struct MethodSlots *)(method + 1);
}

void **GetPerInstInfo(struct MethodDesc *method)
{
    const struct MethodTable *type = GetMethodDescChunk(method)->m_methodTable;
/* A macro, so that the assert's text is CoreCLR's, where this is a member function. */
#define HasPerInstInfo() (type->m_pPerInstInfo != NULL)
    _ASSERTE(HasPerInstInfo());
    return type->m_pPerInstInfo;
}
