/* What changed between two dumps. Objects move, so holders and types are matched by their names. */
#pragma once

#include "target/memory/usage.h"

struct holder_change {
    const struct holder *holder; /* its sizes and counts are what it gained, or what it lost */
    int64_t change;
};

struct type_change {
    const char *name;
    int64_t count_change, change; /* of live objects */
};

struct thread_change {
    struct thread *thread; /* in the newer dump */
    bool moved;
    const char *method; /* the application's innermost, or NULL */
};

struct growth {
    const struct memory_usage *older, *newer;
    /* Largest growth first, and without what did not change. */
    VECTOR(struct holder_change) holders;
    VECTOR(struct type_change) types;
    bool same_process;
    VECTOR(struct thread_change) threads; /* those that both dumps have */

    holder_list gains, losses;
};

/* Without both heaps, it compares only the threads. */
struct growth compare_usage(const struct memory_usage *older, const struct memory_usage *newer);
void growth_free(struct growth *growth);
