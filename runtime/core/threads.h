/* The thread store, its lock, and the suspension of managed threads for a GC. */
#pragma once

#include <pthread.h>

#include "core/checked.h"

struct SLink {
    struct SLink *m_pNext;
};

struct Thread {
    DEBUG_FIELDS(3)
    uint32_t m_State;
    _Atomic uint32_t m_fPreemptiveGCDisabled; /* cooperative mode: a suspension must wait for the thread */
    uint32_t m_ThreadId;
    struct SLink m_Link;
    void *m_CacheStackBase, *m_CacheStackLimit;
    uint64_t m_OSThreadId;
};

struct ProfilerCallbacks {
    void (*RuntimeSuspendFinished)(void);
};

extern struct ProfilerCallbacks g_profiler;

/* Adds the calling thread to the store, in preemptive mode. */
struct Thread *SetupThread(void);
void DestroyThread(void);

void DisablePreemptiveGC(void);
void EnablePreemptiveGC(void);
/* Managed code calls it often, so that a suspension can stop the thread. */
void PollGC(void);

/* The lock is recursive, but its record of the holder is not: the first unlock clears that. */
void LockThreadStore(void);
void UnlockThreadStore(void);
bool HoldingThreadStore(void);
/* The caller holds the lock. */
unsigned CountThreads(void);

/* Suspends every other thread, tells the profiler, and resumes them. The caller is in preemptive mode. */
void GarbageCollect(void);
