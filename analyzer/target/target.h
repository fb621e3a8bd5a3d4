/* An opened dump, as the checks and every front end share it: its process, its runtime and its threads. */
#pragma once

#include "heap/heap.h"
#include "unwind/stack.h"

struct target_options {
    struct file_options files;
    const char *layout_path; /* a layout file to try before the built-in ones, or NULL */
};

/* An OS thread, a runtime Thread, or both. */
struct thread {
    const struct dump_thread *os;     /* NULL for a Thread that has not started, is dead, or was not saved */
    const struct clr_thread *managed; /* NULL for a purely native thread */
    uint64_t os_id;                   /* the dump's, else the runtime's, else 0 */
    const char *matched_by;           /* how the two were joined: "recorded", "pthread", "stack"; or NULL */
    struct stack *stack;              /* see thread_stack() */
    uint8_t role;                     /* see thread_role(); counted from 1 */
};

struct target {
    struct dump *dump;
    struct process *process;
    struct clr *clr;              /* NULL without a readable runtime */
    struct heap *heap;            /* the same */
    struct image *runtime_image;  /* NULL when the process has no runtime at all */
    struct error runtime_problem; /* why a runtime that is there cannot be read */
    const char *unused_layout;    /* the layout file, when another layout fits better */
    /* The dump's threads in its order, then the Threads that have none. */
    VECTOR(struct thread) threads;
    size_t os_thread_count;

    struct arena arena;
    struct unwinder unwinder;
    struct address_index *address_index;
    struct map thread_by_address, thread_by_id, thread_by_managed_id, places, record_places;
    struct map callees, definition_names, source_names, async_frames;
    struct wait_graph *waits, *waits_with_tasks;
    struct activity *activity;
    struct crash *crash;
    struct dump_signal *inferred_signal;
};

/* The options' strings must outlive the target. */
struct target *target_open(const char *path, const struct target_options *options, struct error *error);
void target_close(struct target *target);

/* These give NULL when there is none. */
struct thread *target_thread_at(struct target *target, uint64_t thread_address);
/* By the id that the process itself saw, which differs from the dump's when it was dumped from outside its container.
 */
struct thread *target_thread_with_id(struct target *target, uint64_t os_id);
struct thread *target_thread_with_managed_id(struct target *target, uint32_t managed_id);
const char *thread_name(struct target *target, const struct thread *thread);
