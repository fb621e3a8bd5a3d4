/* The managed thread pool: its counts, its queued work, and its log of decisions. */
#pragma once

#include "clr/objects/field.h"
#include "target/target.h"

struct thread_pool {
    uint64_t workers, running;
    int64_t cpu_percent, least, most;
};

/* False when the process has not started the pool, or System.Private.CoreLib.dll is missing. */
bool thread_pool_read(struct target *target, struct thread_pool *pool);

enum work_queue {
    QUEUE_HIGH_PRIORITY,
    QUEUE_GLOBAL,
    QUEUE_LOW_PRIORITY,
    QUEUE_LOCAL,
};

struct work_item {
    enum work_queue queue;
    uint64_t address, method_table, size;
};

typedef VECTOR(struct work_item) work_list;

/* The caller frees the list. */
work_list thread_pool_work(struct target *target);

struct work_purpose {
    bool is_task;
    const char *method; /* that the item will run, or NULL when it has no delegate and is no async method */
};

struct work_purpose work_item_purpose(struct target *target, const struct work_item *item);

/* One change of the number of workers. */
struct pool_decision {
    int32_t milliseconds; /* relative to the last decision */
    const char *reason;
    int64_t workers, samples;
    struct value throughput;
};

typedef VECTOR(struct pool_decision) decision_list;

/* Oldest first. The caller frees the list. */
decision_list thread_pool_decisions(struct target *target);
