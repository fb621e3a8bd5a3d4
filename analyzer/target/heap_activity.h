/* What the threads were doing to the GC heap when the dump was taken. */
#pragma once

#include "heap/verify/heap_verify.h"
#include "target/target.h"

struct heap_activity target_heap_activity(struct target *target);
