/*
 * Three failures of CoreCLR, reproduced on the runtime core by their own mechanisms. Each scenario runs clean unless
 * its fault is switched on. The program prints what a reader of its core ought to find.
 */
#include <errno.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "core/precode.h"
#include "core/threads.h"

enum {
    TOTAL,
    TAX,
    POST,
    METHOD_COUNT
};
enum {
    WORKERS = 2,
    PROMOTIONS = 20,
    CACHE_ENTRIES = 4,
    HANG_MS = 1000,
    PATIENT_MS = 60000,
    HEAD_START_MS = 50
};

static bool faulty;
static struct MethodTable **castCache, *invoice, *receipt;
static atomic_bool stopping;
static pthread_barrier_t inPost;
static sem_t reached, done;

static struct MethodDesc *method_of_invoice(size_t slot)
{
    return GetMethodDescForSlot(invoice, slot);
}

static void compute(struct MethodDesc *method)
{
    (void)method;
    PollGC();
}

/* The main thread acts between the two meetings. */
static void post(struct MethodDesc *method)
{
    EnablePreemptiveGC();
    pthread_barrier_wait(&inPost);
    pthread_barrier_wait(&inPost);
    DisablePreemptiveGC();
    GetPerInstInfo(method);
}

static void load_types(void)
{
    static const struct MethodDefinition methods[] = {{"Total", compute}, {"Tax", compute}, {"Post", post}};
    static void *dictionaries[1];
    struct MethodTable *object = LoadType("System.Object", NULL, NULL, NULL, 0);
    receipt = LoadType("Ledger.Receipt", object, NULL, methods, 1);
    castCache = LoaderHeapAlloc(CACHE_ENTRIES * sizeof *castCache);
    invoice = LoadType("Ledger.Invoice", object, dictionaries, methods, METHOD_COUNT);
}

static void call(size_t slot)
{
    DisablePreemptiveGC();
    CallMethod(method_of_invoice(slot));
    EnablePreemptiveGC();
}

struct task {
    const char *role;
    void (*body)(void);
    pthread_t thread;
};

static void *run_task(void *argument)
{
    const struct task *task = argument;
    pthread_setname_np(pthread_self(), task->role);
    SetupThread();
    printf("%s %d\n", task->role, gettid());
    task->body();
    DestroyThread();
    return NULL;
}

static void start(struct task *task, const char *role, void (*body)(void))
{
    *task = (struct task){.role = role, .body = body};
    int error = pthread_create(&task->thread, NULL, run_task, task);
    _ASSERTE(error == 0);
}

static bool wait_for(sem_t *event, long milliseconds)
{
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    long nanoseconds = limit.tv_nsec + milliseconds * 1000000;
    limit = (struct timespec){limit.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    return TEMP_FAILURE_RETRY(sem_timedwait(event, &limit)) == 0;
}

static void keep_calling(void)
{
    DisablePreemptiveGC();
    while (!stopping)
        CallMethod(method_of_invoice(TOTAL));
    EnablePreemptiveGC();
}

/* Ordinary life, before each scenario: threads call through a precode while it is reset and the runtime suspended. */
static void warm_up(void)
{
    struct task callers[WORKERS];
    for (size_t i = 0; i < WORKERS; i++)
        start(&callers[i], "caller", keep_calling);
    for (int i = 0; i < PROMOTIONS; i++) {
        LockCodeVersions();
        PromoteMethod(method_of_invoice(TOTAL));
        UnlockCodeVersions();
        call(TOTAL);
        GarbageCollect();
    }
    stopping = true;
    for (size_t i = 0; i < WORKERS; i++)
        pthread_join(callers[i].thread, NULL);
}

static void call_post(void)
{
    call(POST);
}

/* dotnet/runtime#32828. The fault is a loop that fills one entry too many, in a cache that lies before a chunk. */
static void stray_write(void)
{
    struct task workers[WORKERS];
    printf("chunk %p\ninvoice %p\nreceipt %p\n", (void *)GetMethodDescChunk(method_of_invoice(POST)), (void *)invoice,
           (void *)receipt);
    pthread_barrier_init(&inPost, NULL, WORKERS + 1);
    for (size_t i = 0; i < WORKERS; i++)
        start(&workers[i], "worker", call_post);
    pthread_barrier_wait(&inPost);
    for (size_t i = 0; i < (size_t)CACHE_ENTRIES + faulty; i++)
        castCache[i] = receipt;
    pthread_barrier_wait(&inPost);
    for (size_t i = 0; i < WORKERS; i++)
        pthread_join(workers[i].thread, NULL);
}

/* dotnet/runtime#110062. The fault is to take the store's lock without asking whether the thread holds it. */
static void EnumThreads(void)
{
    bool take_lock = faulty || !HoldingThreadStore();
    if (take_lock)
        LockThreadStore();
    printf("threads %u\n", CountThreads());
    if (take_lock)
        UnlockThreadStore();
    sem_post(&reached);
}

static void collect(void)
{
    GarbageCollect();
    sem_post(&done);
}

/* A hang makes no core by itself, so the main thread acts as a test harness's watchdog. */
static void recursive_lock(void)
{
    struct task collector;
    g_profiler.RuntimeSuspendFinished = EnumThreads;
    start(&collector, "collector", collect);
    sem_wait(&reached);
    if (!wait_for(&done, faulty ? HANG_MS : PATIENT_MS)) {
        fputs("watchdog: the GC has not finished\n", stderr);
        abort();
    }
    pthread_join(collector.thread, NULL);
}

/* coreclr#19954. The fault is to promote a method without the lock that the prestub holds. */
static void promote_tax(void)
{
    sem_wait(&reached);
    if (!faulty)
        LockCodeVersions();
    PromoteMethod(method_of_invoice(TAX));
    if (!faulty)
        UnlockCodeVersions();
    sem_post(&done);
}

/* With the lock, the promoter cannot finish while the prestub waits here. */
static void let_promoter_run(struct MethodDesc *method)
{
    g_afterPublishingCode = NULL;
    printf("precode %p\ncode %p\n", GetMethodSlots(method)->entryPoint, GetMethodSlots(method)->nativeCode);
    sem_post(&reached);
    if (faulty)
        sem_wait(&done);
    else
        wait_for(&done, HEAD_START_MS);
}

static void precode_race(void)
{
    struct task promoter;
    start(&promoter, "promoter", promote_tax);
    g_afterPublishingCode = let_promoter_run;
    call(TAX);
    pthread_join(promoter.thread, NULL);
    call(TAX);
}

static const struct {
    const char *name;
    void (*run)(void);
} scenarios[] = {{"stray-write", stray_write}, {"recursive-lock", recursive_lock}, {"precode-race", precode_race}};

static int usage(void)
{
    fputs("usage: runtime-core stray-write|recursive-lock|precode-race [--no-fault] [--macho] [-o CORE]\n", stderr);
    return 2;
}

int main(int count, char **arguments)
{
    void (*run)(void) = NULL;
    const char *core_path = NULL;
    unsigned flags = RTDUMP_CRASH_SIGNALS;
    faulty = true;
    for (size_t i = 0; count > 1 && i < sizeof scenarios / sizeof scenarios[0]; i++)
        if (strcmp(arguments[1], scenarios[i].name) == 0)
            run = scenarios[i].run;
    for (int i = 2; i < count; i++) {
        if (strcmp(arguments[i], "--no-fault") == 0)
            faulty = false;
        else if (strcmp(arguments[i], "--macho") == 0)
            flags |= RTDUMP_CRASH_MACHO;
        else if (strcmp(arguments[i], "-o") == 0 && i + 1 < count)
            core_path = arguments[++i];
        else
            return usage();
    }
    if (!run || rtdump_crash_init(core_path, flags) != 0)
        return usage();

    setvbuf(stdout, NULL, _IOLBF, 0);
    sem_init(&reached, 0, 0);
    sem_init(&done, 0, 0);
    SetupThread();
    printf("main %d\n", gettid());
    load_types();
    warm_up();
    run();
    puts("clean");
    return 0;
}
