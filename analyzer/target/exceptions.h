/* The exceptions of a target's threads. */
#pragma once

#include "target/stacks.h"

/* What the thread is throwing or handling, else what it threw last; or NULL. */
const struct exception *thread_exception(struct target *target, const struct thread *thread);

typedef VECTOR(const struct exception *) exception_list;

/*
 * Those of an AggregateException or a ReflectionTypeLoadException; else the inner one. `total` also counts those beyond
 * the limit. The caller frees the list.
 */
exception_list exception_inners(struct target *target, const struct exception *exception, size_t *total);
/* The end of the chain of first inner exceptions, however long; `exception` itself if it has none. */
const struct exception *exception_root(struct target *target, const struct exception *exception, size_t *depth);

/* What its Message property gives, which many types compute from their fields; or NULL. */
const char *exception_message(struct target *target, const struct exception *exception);
/* The file that could not be found or loaded, or NULL. */
const char *exception_file_name(struct target *target, const struct exception *exception);
/* The type, or else the simple name of the assembly, that could not be loaded; or NULL. */
const char *exception_unloadable(struct target *target, const struct exception *exception);
