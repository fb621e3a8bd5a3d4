/* The exceptions of a target's threads. */
#pragma once

#include "target/stacks.h"

/* What the thread is throwing or handling, else what it threw last; or NULL. */
const struct exception *thread_exception(struct target *target, const struct thread *thread);
