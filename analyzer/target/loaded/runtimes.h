/* A process can hold several copies of the runtime, as when a native plug-in brings its own. A target reads one. */
#pragma once

#include "image/process.h"

typedef VECTOR(struct image *) runtime_list;

/* The caller frees the list. */
runtime_list runtime_libraries(struct process *process);
/* Of several, the one whose code the crashed thread runs; else NULL. */
struct image *crashed_runtime(struct process *process);
