/* Where the GC starts marking. */
#pragma once

#include "heap/object_graph.h"
#include "target/target.h"

enum root_kind {
    ROOT_HANDLE,
    ROOT_FINALIZER_QUEUE,
    ROOT_THREAD_STATICS,
    ROOT_REGISTER,
    ROOT_STACK,
};

struct root {
    enum root_kind kind;
    enum handle_kind handle_kind;
    uint64_t place; /* the slot's address, or the register's number */
    uint64_t value; /* from a thread it may point into an object, or at none */
    struct thread *thread;
    /* For a root on a stack or in a register: rbp-28. NULL when the word merely looks like a reference. */
    const char *slot;
    const struct frame *frame; /* whose GC info names the slot; see root_frame() */
};

typedef VECTOR(struct root) root_list;

/* These append each word that points into the heap, innermost first. */
void add_register_words(struct target *target, struct thread *thread, root_list *roots);
void add_stack_words(struct target *target, struct thread *thread, uint64_t start, uint64_t end, root_list *roots);
/* Both. With `end` 0, it reads the part of the stack that is in use. */
void thread_roots(struct target *target, struct thread *thread, uint64_t start, uint64_t end, root_list *roots);
/* Appends what the GC would take from a live managed thread, and where that is not known, each such word. */
void thread_gc_roots(struct target *target, struct thread *thread, root_list *roots);
/* In the order of their kinds, thread by thread. The caller frees the list. */
root_list target_roots(struct target *target, const handle_list *handles, bool with_stacks);
/* The managed frame to which a root on a stack or in a register belongs, or NULL. */
const struct frame *root_frame(struct target *target, const struct root *root);
/* False unless the root points to the start of an object. */
bool root_object(struct target *target, const struct root *root, struct typed_object *object);
/* The objects that any root keeps alive. */
struct object_set target_live_objects(struct target *target, struct heap_scan *scan,
                                      const struct hidden_references *hidden);
