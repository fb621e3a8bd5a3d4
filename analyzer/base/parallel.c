#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/arena.h"

enum {
    MAX_WORKERS = 64,
};

struct parallel_job {
    parallel_work *work;
    void *context;
    size_t count;
    atomic_size_t next_index, next_worker;
    pthread_t threads[MAX_WORKERS];
    size_t started;
};

size_t parallel_worker_count(void)
{
    cpu_set_t processors;
    int count = sched_getaffinity(0, sizeof processors, &processors) == 0 ? CPU_COUNT(&processors) : 1;
    return count < 1 ? 1 : count > MAX_WORKERS ? MAX_WORKERS : (size_t)count;
}

/* The scheduler can take longer to move a new thread to an idle processor than a whole report takes. */
static bool start_elsewhere(pthread_t *thread, void *(*run)(void *), void *argument)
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
    struct parallel_job *job = argument;
    size_t worker = job->next_worker++;
    for (size_t index; (index = job->next_index++) < job->count;)
        job->work(job->context, worker, index);
    return NULL;
}

struct parallel_job *parallel_begin(size_t count, parallel_work *work, void *context)
{
    struct parallel_job *job = allocate(1, sizeof *job);
    job->work = work;
    job->context = context;
    job->count = count;
    size_t workers = parallel_worker_count();
    while (job->started + 1 < workers && job->started + 1 < count &&
           start_elsewhere(&job->threads[job->started], run_worker, job))
        job->started++;
    return job;
}

void parallel_finish(struct parallel_job *job)
{
    run_worker(job);
    while (job->started)
        pthread_join(job->threads[--job->started], NULL);
    free(job);
}

void parallel_for(size_t count, parallel_work *work, void *context)
{
    parallel_finish(parallel_begin(count, work, context));
}
