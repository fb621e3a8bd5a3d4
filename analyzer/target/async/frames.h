/* Where a suspended async method stands: its name as the source spells it, and its line. */
#pragma once

#include "target/async/tasks.h"
#include "target/user_code.h"

/* Equal places are one and the same record, which the target keeps. */
struct async_frame {
    const char *name; /* Store.Save */
    enum code_origin origin;
    struct module *module;
    uint32_t method_row, il_offset;
    bool has_offset;
    int32_t state; /* of a state machine; -1 while it runs */

    const char *file; /* see async_frame_locate() */
    uint32_t line;
    bool located;
};

struct async_step {
    struct async_frame *frame;
    uint64_t locals, locals_end; /* the memory that holds its variables */
};

typedef VECTOR(struct async_step) async_steps;

/*
 * Appends the methods that a task stands for, innermost first: one for a state machine, and the whole chain of callers
 * for the runtime async of .NET 11. False when that chain is damaged or too long.
 */
bool task_steps(struct target *target, const struct task *task, async_steps *steps);
/* The first variable of a method that is an object of that type, or of one with that field; or 0. Either may be NULL.
 */
uint64_t step_variable(struct target *target, const struct async_step *step, const char *type, const char *field);
/* Fills in `file` and `line`, if the assembly's PDB is found. */
struct async_frame *async_frame_locate(struct target *target, struct async_frame *frame);

/* Test frameworks call the application, but say nothing about which test it is. `module` may be NULL. */
bool is_test_harness(const struct module *module);
/* Store.Save for a method, and also for its state machine's MoveNext, its lambdas and its closures. */
const char *source_method_name(struct target *target, uint64_t method);
