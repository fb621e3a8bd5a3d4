/* Where the GC starts marking. Stacks are read conservatively: any word that points into the heap counts. */
#pragma once

#include "heap/handles.h"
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
