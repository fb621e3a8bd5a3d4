/* The code heap, with the maps that lead from an address to its method. The code is x64. */
#pragma once

#include "core/types.h"

/* Emits new code that calls the method's body. The caller holds the code versioning lock. */
void *CompileMethod(struct MethodDesc *method);
/* Read and write; ends the process if there is none. */
uint8_t *ReserveMemory(size_t size);
