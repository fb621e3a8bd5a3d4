#pragma once

#include "target/stacks.h"

/* Threads whose stacks read the same. */
struct thread_group {
    VECTOR(struct thread *) threads;
};

typedef VECTOR(struct thread_group) thread_groups;

/* Groups the OS threads that are not in `left_out`, which is keyed by their pointers and may be NULL. Largest first. */
thread_groups group_threads(struct target *target, const struct map *left_out);
void thread_groups_free(thread_groups *groups);
