/* Which of a command's processes hangs. */
#pragma once

#include <sys/types.h>

#include "base/vector.h"

typedef VECTOR(pid_t) process_list;

/* Adds the live descendants of the listed processes. */
void add_descendants(process_list *processes);
/*
 * A .NET program comes before the SDK's tools, those before any other program, and a shell or a filter that only waits
 * for another process last. Among equals it is the youngest, since a parent waits for its child. 0 when all have ended.
 */
pid_t choose_suspect(const process_list *processes);
