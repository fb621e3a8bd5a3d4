/* Runs each task in a process of its own, under limits, so that no dump can take the others down with it. */
#pragma once

#include <jansson.h>
#include <stdint.h>

struct pool_limits {
    unsigned jobs, seconds;
    uint64_t memory_mib; /* of what a task allocates; mapped files do not count */
};

struct pool_tasks {
    size_t count;
    void *context;
    /* In the child. */
    json_t *(*work)(void *context, size_t index);
    /* In the parent, in any order, with either the answer, which it borrows, or why there is none. */
    void (*done)(void *context, size_t index, json_t *answer, const char *failure);
};

unsigned available_processors(void);
void pool_run(const struct pool_tasks *tasks, const struct pool_limits *limits);
/* For a task that waits for something with a limit of its own. Pausing gives the seconds that are left. */
unsigned pool_pause_timer(void);
void pool_resume_timer(unsigned seconds);
