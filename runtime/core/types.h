/* Types and methods, and the loader heap that they live in. One thread loads them, before any of them runs. */
#pragma once

#include "core/checked.h"

struct MethodDesc;
/* A method's IL, as it were: compiled code calls it in cooperative mode. */
typedef void MethodBody(struct MethodDesc *method);

struct MethodTable {
    DEBUG_FIELDS(1)
    uint32_t m_dwFlags, m_BaseSize, m_dwFlags2;
    uint16_t m_wNumVirtuals, m_wNumInterfaces;
    const char *debug_m_szClassName;
    struct MethodTable *m_pParentMethodTable;
    struct Module *m_pModule;
    struct EEClass *m_pEEClass;
    void **m_pPerInstInfo;
};

/* Its MethodDescs follow it. */
struct MethodDescChunk {
    struct MethodTable *m_methodTable;
    DEBUG_FIELDS(2)
    struct MethodDescChunk *m_next;
    uint8_t m_size, m_count; /* in words and in methods, each less one */
    uint16_t m_flagsAndTokenRange;
};

struct MethodDescCodeData {
    MethodBody *Body;
    void *TemporaryEntryPoint;
};

struct MethodDesc {
    DEBUG_FIELDS(1)
    const char *m_pszDebugMethodName, *m_pszDebugClassName, *m_pszDebugMethodSignature;
    uint16_t m_wFlags3AndTokenRemainder;
    uint8_t m_chunkIndex; /* in words, from the chunk's first MethodDesc */
    uint16_t m_wSlotNumber, m_wFlags;
    struct MethodDescCodeData *m_codeData;
};

/* The optional slots, which here every MethodDesc has after it. */
struct MethodSlots {
    void *entryPoint, *nativeCode;
};

struct MethodDefinition {
    const char *name;
    MethodBody *body;
};

/* Zeroed, and adjacent to the allocation before it. */
void *LoaderHeapAlloc(size_t size);

/* Its chunk is the first thing that this allocates. `dictionaries` may be NULL. */
struct MethodTable *LoadType(const char *name, struct MethodTable *parent, void **dictionaries,
                             const struct MethodDefinition *methods, size_t count);
struct MethodDesc *GetMethodDescForSlot(const struct MethodTable *type, size_t slot);
struct MethodDescChunk *GetMethodDescChunk(struct MethodDesc *method);
struct MethodSlots *GetMethodSlots(struct MethodDesc *method);
/* The generic dictionaries of the method's type, which must have some. */
void **GetPerInstInfo(struct MethodDesc *method);
