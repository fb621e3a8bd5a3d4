/* A method's name in parts, for code that must recognise the framework's methods on a stack. */
#pragma once

#include "target/target.h"

struct callee {
    const char *type; /* System.Threading.Tasks.Task`1, without its arguments; "" when unknown */
    const char *name; /* Wait; "" when unknown */
    bool has_parameters;
    bool is_stub; /* the runtime generated it, as for a P/Invoke */
};

/* Never NULL, and kept by the target. */
const struct callee *method_callee(struct target *target, uint64_t address);
/* The same spelling for any type. */
const char *type_definition_name(struct target *target, uint64_t method_table);
/* And for the type of an object; "" unless one lies at the address. */
const char *object_definition_name(struct target *target, uint64_t object);
/* False for a frame without a method, and when the method's metadata is missing. */
static inline bool callee_is_known(const struct callee *callee)
{
    return *callee->name;
}
