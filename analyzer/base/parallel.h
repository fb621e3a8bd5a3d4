/* Runs independent pieces of work on all processors. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

/*
 * Starts a thread on another processor than the caller's: the scheduler can take longer to move it there than a whole
 * report takes. False when there is no other.
 */
bool parallel_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* How many workers parallel_for() uses at most, for sizing what each of them owns. */
size_t parallel_worker_count(void);

/* Calls `work` once for each index below `count`, and returns when all are done. */
typedef void parallel_work(void *context, size_t worker, size_t index);
void parallel_for(size_t count, parallel_work *work, void *context);
