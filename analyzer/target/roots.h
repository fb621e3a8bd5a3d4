/* Where the GC starts marking. Stacks are read conservatively: any word that points into the heap counts. */
#pragma once

#include "heap/handles.h"
#include "heap/object_set.h"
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
};

typedef VECTOR(struct root) root_list;

/* Appends what the registers and the stack hold, innermost first. With `end` 0, it reads the part that is in use. */
void thread_roots(struct target *target, struct thread *thread, uint64_t start, uint64_t end, root_list *roots);
/* In the order of their kinds, thread by thread. The caller frees the list. */
root_list target_roots(struct target *target, const handle_list *handles, bool with_stacks);
/* The managed frame to which a root on a stack or in a register belongs, or NULL. */
const struct frame *root_frame(struct target *target, const struct root *root);
/* False unless the root points to the start of an object. */
bool root_object(struct target *target, const struct root *root, struct typed_object *object);
/* The objects that any root keeps alive. */
struct object_set target_live_objects(struct target *target, struct heap_scan *scan, const handle_list *handles);
