#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum {
    MAX_WORKERS = 64,
};

struct job {
    parallel_work *work;
    void *context;
    size_t count;
    atomic_size_t next_index, next_worker;
};

size_t parallel_worker_count(void)
{
    cpu_set_t processors;
    int count = sched_getaffinity(0, sizeof processors, &processors) == 0 ? CPU_COUNT(&processors) : 1;
    return count < 1 ? 1 : count > MAX_WORKERS ? MAX_WORKERS : (size_t)count;
}

bool parallel_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    cpu_set_t others;
    pthread_attr_t attributes;
    int here = sched_getcpu();
    if (here < 0 || sched_getaffinity(0, sizeof others, &others) != 0 || CPU_COUNT(&others) < 2 ||
        pthread_attr_init(&attributes) != 0)
        return false;
    CPU_CLR((size_t)here, &others);
    pthread_attr_setaffinity_np(&attributes, sizeof others, &others);
    bool started = pthread_create(thread, &attributes, run, argument) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

static void *run_worker(void *argument)
{
    struct job *job = argument;
    size_t worker = job->next_worker++;
    for (size_t index; (index = job->next_index++) < job->count;)
        job->work(job->context, worker, index);
    return NULL;
}

void parallel_for(size_t count, parallel_work *work, void *context)
{
    struct job job = {.work = work, .context = context, .count = count};
    pthread_t threads[MAX_WORKERS];
    size_t started = 0, workers = parallel_worker_count();
    while (started + 1 < workers && started + 1 < count && parallel_start(&threads[started], run_worker, &job))
        started++;
    run_worker(&job);
    while (started)
        pthread_join(threads[--started], NULL);
}
