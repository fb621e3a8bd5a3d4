/* What the files of the heap's check share. */
#pragma once

#include "checks/check.h"
#include "heap/verify/heap_verify.h"

/* The fatal fault. Without one, `thread` is NULL and no register is known. */
struct fault {
    struct thread *thread;
    uint64_t address; /* 0 for a pointer that no address can have */
    struct registers registers;
};

struct fault read_fault(struct target *target);
bool fault_was_following(const struct fault *fault, uint64_t pointer);
/* The object whose bad MethodTable pointer the fault was following, found without a walk. */
bool find_faulting_object(struct heap *heap, const struct fault *fault, struct object_error *error);

void report_bad_method_table(struct check *check, const struct object_error *error);
void report_bad_header(struct check *check, const struct object_error *error);
/* Of references, cards and handles; it passes over the other errors. */
void report_references(struct check *check, const struct fault *fault, const object_errors *errors);
/* Looks for a reference on a stack that leads to no object. */
void check_stack_roots(struct check *check, const struct fault *fault);
