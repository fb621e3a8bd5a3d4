#include "core/threads.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    TS_FullyInitialized = 0x20000,
    MAX_THREAD_ID = 64
};

struct CrstBase {
    struct {
        pthread_mutex_t _impl;
    } m_lock;
    DEBUG_FIELDS(1)
};

struct SList {
    struct SLink m_link; /* leads to the first element */
    struct SLink *m_pHead, *m_pTail;
};

struct ThreadStore {
    void *m_TerminationEvent[2];
    struct CrstBase m_Crst;
    DEBUG_FIELDS(2)
    struct SList m_ThreadList;
    uint32_t m_ThreadCount, m_UnstartedThreadCount, m_BackgroundThreadCount, m_PendingThreadCount, m_DeadThreadCount;
    struct Thread *_Atomic m_HoldingThread;
    uint32_t m_holderthreadid;
};

struct IdDispenser {
    DEBUG_FIELDS(1)
    uint32_t m_highestId;
    struct Thread **m_idToThread;
};

static struct ThreadStore theThreadStore = {
    .m_Crst.m_lock._impl = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
    .m_ThreadList = {.m_pHead = &theThreadStore.m_ThreadList.m_link, .m_pTail = &theThreadStore.m_ThreadList.m_link},
};
static struct Thread *threadsById[MAX_THREAD_ID + 1];
static struct IdDispenser theDispenser = {.m_idToThread = threadsById};

struct ThreadStore *s_pThreadStore STATIC_MEMBER("_ZN11ThreadStore14s_pThreadStoreE") = &theThreadStore;
struct IdDispenser *g_pThinLockThreadIdDispenser = &theDispenser;
struct Thread *g_pSuspensionThread;
struct ProfilerCallbacks g_profiler;

static atomic_bool g_TrapReturningThreads;
static pthread_mutex_t gcEventLock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t gcDoneEvent = PTHREAD_COND_INITIALIZER;
static _Thread_local struct Thread *t_CurrentThread;

static struct Thread *ThreadOfLink(struct SLink *link)
{
    return (struct Thread *)((char *)link - offsetof(struct Thread, m_Link));
}

void LockThreadStore(void)
{
    /* The holder may be waiting for this very thread to leave cooperative mode. */
    _ASSERTE(!t_CurrentThread->m_fPreemptiveGCDisabled);
    pthread_mutex_lock(&s_pThreadStore->m_Crst.m_lock._impl);
    s_pThreadStore->m_holderthreadid = (uint32_t)t_CurrentThread->m_OSThreadId;
    s_pThreadStore->m_HoldingThread = t_CurrentThread;
}

void UnlockThreadStore(void)
{
    s_pThreadStore->m_HoldingThread = NULL;
    s_pThreadStore->m_holderthreadid = 0;
    int not_owner = pthread_mutex_unlock(&s_pThreadStore->m_Crst.m_lock._impl);
    _ASSERTE(!not_owner);
}

bool HoldingThreadStore(void)
{
    return s_pThreadStore->m_HoldingThread == t_CurrentThread;
}

unsigned CountThreads(void)
{
    _ASSERTE(HoldingThreadStore());
    unsigned count = 0;
    for (struct SLink *link = s_pThreadStore->m_ThreadList.m_link.m_pNext; link; link = link->m_pNext)
        count++;
    _ASSERTE(count == s_pThreadStore->m_ThreadCount);
    return count;
}

static void SetStackLimits(struct Thread *thread)
{
    pthread_attr_t attributes;
    size_t size = 0;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &thread->m_CacheStackLimit, &size);
    pthread_attr_destroy(&attributes);
    thread->m_CacheStackBase = (char *)thread->m_CacheStackLimit + size;
}

struct Thread *SetupThread(void)
{
    _ASSERTE(t_CurrentThread == NULL);
    struct Thread *thread = t_CurrentThread = calloc(1, sizeof *thread);
    _ASSERTE(thread != NULL);
    rtdump_crash_init_thread();
    thread->m_OSThreadId = (uint64_t)gettid();
    thread->m_State = TS_FullyInitialized;
    SetStackLimits(thread);

    LockThreadStore();
    struct IdDispenser *dispenser = g_pThinLockThreadIdDispenser;
    _ASSERTE(dispenser->m_highestId < MAX_THREAD_ID);
    thread->m_ThreadId = ++dispenser->m_highestId;
    dispenser->m_idToThread[thread->m_ThreadId] = thread;
    s_pThreadStore->m_ThreadList.m_pTail->m_pNext = &thread->m_Link;
    s_pThreadStore->m_ThreadList.m_pTail = &thread->m_Link;
    s_pThreadStore->m_ThreadCount++;
    UnlockThreadStore();
    return thread;
}

void DestroyThread(void)
{
    struct Thread *thread = t_CurrentThread;
    LockThreadStore();
    struct SList *list = &s_pThreadStore->m_ThreadList;
    struct SLink *previous = list->m_pHead;
    while (previous->m_pNext != &thread->m_Link)
        previous = previous->m_pNext;
    previous->m_pNext = thread->m_Link.m_pNext;
    if (list->m_pTail == &thread->m_Link)
        list->m_pTail = previous;
    s_pThreadStore->m_ThreadCount--;
    g_pThinLockThreadIdDispenser->m_idToThread[thread->m_ThreadId] = NULL;
    UnlockThreadStore();
    t_CurrentThread = NULL;
    free(thread);
}

static void WaitUntilGCComplete(void)
{
    pthread_mutex_lock(&gcEventLock);
    while (g_TrapReturningThreads)
        pthread_cond_wait(&gcDoneEvent, &gcEventLock);
    pthread_mutex_unlock(&gcEventLock);
}

/* Only the store's holder may run during a suspension. */
void DisablePreemptiveGC(void)
{
    _ASSERTE(!t_CurrentThread->m_fPreemptiveGCDisabled);
    t_CurrentThread->m_fPreemptiveGCDisabled = 1;
    while (g_TrapReturningThreads && !HoldingThreadStore()) {
        t_CurrentThread->m_fPreemptiveGCDisabled = 0;
        WaitUntilGCComplete();
        t_CurrentThread->m_fPreemptiveGCDisabled = 1;
    }
}

void EnablePreemptiveGC(void)
{
    _ASSERTE(t_CurrentThread->m_fPreemptiveGCDisabled);
    t_CurrentThread->m_fPreemptiveGCDisabled = 0;
}

void PollGC(void)
{
    if (g_TrapReturningThreads) {
        EnablePreemptiveGC();
        DisablePreemptiveGC();
    }
}

static void SuspendEE(void)
{
    LockThreadStore();
    g_pSuspensionThread = t_CurrentThread;
    g_TrapReturningThreads = true;
    for (struct SLink *link = s_pThreadStore->m_ThreadList.m_link.m_pNext; link; link = link->m_pNext)
        while (ThreadOfLink(link)->m_fPreemptiveGCDisabled)
            sched_yield();
    if (g_profiler.RuntimeSuspendFinished)
        g_profiler.RuntimeSuspendFinished();
}

static void RestartEE(void)
{
    _ASSERTE(HoldingThreadStore());
    g_pSuspensionThread = NULL;
    pthread_mutex_lock(&gcEventLock);
    g_TrapReturningThreads = false;
    pthread_cond_broadcast(&gcDoneEvent);
    pthread_mutex_unlock(&gcEventLock);
    UnlockThreadStore();
}

/* There are no objects to collect; what is modelled is that the collector works in cooperative mode. */
void GarbageCollect(void)
{
    SuspendEE();
    DisablePreemptiveGC();
    EnablePreemptiveGC();
    RestartEE();
}
