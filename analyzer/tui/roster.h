/* The rows of the thread list: their marks, their order, and which of them the filter and the grouping leave. */
#pragma once

#include "report/report.h"
#include "target/groups.h"
#include "target/waits/held_locks.h"

enum mark {
    MARK_CRASHED,
    MARK_ASSERT,
    MARK_ORPHAN,
    MARK_DEADLOCK,
    MARK_IMPLICATED, /* by a finding that has no mark of its own */
    MARK_SUSPENDER,
    MARK_HOLDS,
    MARK_WAITS,
    MARK_THROWS,
    MARK_UNSTARTED,
    MARK_DEAD,
    MARK_COUNT,
};

enum sort {
    SORT_RELEVANCE,
    SORT_ID,
    SORT_MANAGED_ID,
    SORT_NAME,
    SORT_PLACE,
    SORT_DEPTH,
    SORT_COUNT,
};

/* What threads with equal stacks share. */
struct shared_stack {
    const struct thread_group *group; /* NULL for the Threads that have no OS thread */
    const char *place;
    bool runs_managed_code;
    enum {
        UNTESTED,
        MATCHES,
        DIFFERS
    } filter_result;
    size_t row; /* counted from 1 */
};

struct member {
    struct thread *thread;
    const char *name;
    struct shared_stack *stack;
    const struct wait_node *node;
    const struct wait_node *awaited; /* NULL unless it waits */
    unsigned marks;                  /* a bit for each */
    size_t rank;                     /* its place among the threads that findings name, from 1; else SIZE_MAX */
};

struct roster_row {
    const struct member *member; /* the first, of a group */
    size_t count;
    unsigned marks;
};

struct roster {
    struct target *target;
    struct member *members; /* as target->threads */
    VECTOR(const struct member *) sorted;
    VECTOR(struct roster_row) rows;
    size_t matching;
    thread_groups groups;
    struct shared_stack *stacks;
    const struct wait_graph *graph;
    held_lock_list locks; /* none when the heap is too large to search */
    enum sort sort;
    bool grouped;
    struct text filter;
    struct arena arena;
};

/* Called during long work, which stops when it gives false. */
typedef bool roster_progress(void *context, size_t done, size_t total);

void roster_open(struct roster *roster, struct analysis *analysis);
void roster_close(struct roster *roster);
const struct member *roster_member(const struct roster *roster, const struct thread *thread);
/* The row that shows the thread, or SIZE_MAX when the filter hides it. */
size_t roster_find(const struct roster *roster, const struct thread *thread);

void roster_sort(struct roster *roster, enum sort sort);
/* Makes the rows anew, for the filter and the grouping. When it is stopped, it drops the filter and gives false. */
bool roster_list(struct roster *roster, roster_progress *progress, void *context);

/* The innermost frame that tells what the thread is doing; "" when there is none. */
const char *roster_place(struct roster *roster, const struct member *member);
const char *mark_name(enum mark mark);
const char *sort_name(enum sort sort);
/* cooperative or preemptive; "" for a thread that runs outside the runtime. */
const char *gc_mode_name(const struct thread *thread);
