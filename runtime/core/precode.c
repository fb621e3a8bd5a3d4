#include "core/precode.h"

#include <string.h>
#include <sys/mman.h>

#include "core/code.h"
#include "core/threads.h"

enum {
    STUB_PAGE_SIZE = 16384,
    FIXUP_CODE_OFFSET = 6
};

/* A page of precodes is followed by a page of their data, so every precode has the same code. */
struct FixupPrecode {
    uint8_t m_code[24];
};

struct FixupPrecodeData {
    void *_Atomic Target;
    struct MethodDesc *MethodDesc;
    void (*PrecodeFixupThunk)(void);
};

static const struct FixupPrecode precodeTemplate = {{
    0xff, 0x25, 0xfa, 0x3f, 0x00, 0x00,       /* jmp [Target] */
    0x4c, 0x8b, 0x15, 0xfb, 0x3f, 0x00, 0x00, /* mov r10, [MethodDesc] */
    0xff, 0x25, 0xfd, 0x3f, 0x00, 0x00,       /* jmp [PrecodeFixupThunk] */
}};

void (*g_afterPublishingCode)(struct MethodDesc *method);
static pthread_mutex_t codeVersioningLock = PTHREAD_MUTEX_INITIALIZER;

void *PreStubWorker(struct MethodDesc *method);
void ThePreStub(void);
__asm__(".pushsection .text\n"
        ".globl ThePreStub\n"
        ".type ThePreStub, @function\n"
        "ThePreStub:\n"
        "    .cfi_startproc\n"
        "    push %rax\n"
        "    .cfi_adjust_cfa_offset 8\n"
        "    mov %r10, %rdi\n"
        "    call PreStubWorker\n"
        "    pop %rcx\n"
        "    .cfi_adjust_cfa_offset -8\n"
        "    jmp *%rax\n"
        "    .cfi_endproc\n"
        ".size ThePreStub, . - ThePreStub\n"
        ".popsection");

static struct FixupPrecodeData *GetData(struct FixupPrecode *precode)
{
    return (struct FixupPrecodeData *)(precode->m_code + STUB_PAGE_SIZE);
}

static void *FixupEntry(struct FixupPrecode *precode)
{
    return precode->m_code + FIXUP_CODE_OFFSET;
}

void *AllocateFixupPrecode(struct MethodDesc *method)
{
    enum {
        CAPACITY = STUB_PAGE_SIZE / sizeof(struct FixupPrecode)
    };
    static struct FixupPrecode *page;
    static size_t used;
    if (!page) {
        page = (struct FixupPrecode *)ReserveMemory(2 * STUB_PAGE_SIZE);
        for (size_t i = 0; i < CAPACITY; i++)
            page[i] = precodeTemplate;
        int refused = mprotect(page, STUB_PAGE_SIZE, PROT_READ | PROT_EXEC);
        _ASSERTE(!refused);
    }
    _ASSERTE(used < CAPACITY);
    struct FixupPrecode *precode = &page[used++];
    *GetData(precode) = (struct FixupPrecodeData){FixupEntry(precode), method, ThePreStub};
    return precode;
}

void CallMethod(struct MethodDesc *method)
{
    void (*entry)(void);
    memcpy(&entry, &GetMethodSlots(method)->entryPoint, sizeof entry);
    entry();
}

void LockCodeVersions(void)
{
    pthread_mutex_lock(&codeVersioningLock);
}

void UnlockCodeVersions(void)
{
    pthread_mutex_unlock(&codeVersioningLock);
}

void PromoteMethod(struct MethodDesc *method)
{
    struct FixupPrecode *precode = GetMethodSlots(method)->entryPoint;

    GetData(precode)->Target = FixupEntry(precode);
}

/* A macro, so that the assert's text is CoreCLR's, where this is a member function. */
#define IsPointingToPrestub() (GetData(precode)->Target == FixupEntry(precode))

static void *DoPrestub(struct MethodDesc *method)
{
    struct MethodSlots *slots = GetMethodSlots(method);
    struct FixupPrecode *precode = slots->entryPoint;
    _ASSERTE(GetData(precode)->MethodDesc == method);
    if (IsPointingToPrestub()) {
        slots->nativeCode = CompileMethod(method);
        GetData(precode)->Target = slots->nativeCode;
        if (g_afterPublishingCode)
            g_afterPublishingCode(method);
    }
    _ASSERTE(!IsPointingToPrestub());
    return slots->nativeCode;
}

void *PreStubWorker(struct MethodDesc *method)
{
    EnablePreemptiveGC();
    LockCodeVersions();
    void *code = DoPrestub(method);
    UnlockCodeVersions();
    DisablePreemptiveGC();
    return code;
}
