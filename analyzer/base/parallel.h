/* Runs independent pieces of work on all processors. */
#pragma once

#include <stddef.h>

/* How many workers a job uses at most, for sizing what each of them owns. */
size_t parallel_worker_count(void);

/* Calls `work` once for each index below `count`, and returns when all are done. */
typedef void parallel_work(void *context, size_t worker, size_t index);
void parallel_for(size_t count, parallel_work *work, void *context);

/* The same in two steps: the other processors begin, and the caller joins in when it has done something else. */
struct parallel_job *parallel_begin(size_t count, parallel_work *work, void *context);
void parallel_finish(struct parallel_job *job);
