/* Tasks that ended in an exception which nothing has looked at, and which nothing is about to look at. */
#pragma once

#include "clr/code/source_line.h"
#include "target/waits/graph.h"

/* Those that one method ended with one type of exception. */
struct unobserved_fault {
    uint64_t task;
    size_t count;
    const struct exception *exception;
    const char *method;                 /* the outermost one of the application's that the exception left */
    const struct exception_frame *site; /* the innermost */
    struct source_line place;           /* of that; its file is NULL when unknown */
};

typedef VECTOR(struct unobserved_fault) fault_list;

/* Leaves out cancellations, and exceptions that never passed the application's code. The caller frees the list. */
fault_list unobserved_faults(const struct wait_graph *graph);
