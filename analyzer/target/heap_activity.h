/* What the threads were doing to the GC heap when the dump was taken. */
#pragma once

#include "heap/verify/heap_verify.h"
#include "target/target.h"

struct heap_activity target_heap_activity(struct target *target);
/* Under Wine a dump's writer does not stop the process, so running threads change the heap as it is copied. */
bool target_heap_may_be_torn(struct target *target);
