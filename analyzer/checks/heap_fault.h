#pragma once

#include "heap/heap_walk.h"
#include "target/target.h"

/* The object whose bad MethodTable pointer the fatal fault was following, found without a walk; `resumed` is 0. */
bool find_faulting_object(struct target *target, struct heap_break *broken);
