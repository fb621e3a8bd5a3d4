/* Writes the core of the calling process, on behalf of its failed threads. */
#pragma once

#include "writer/writer.h"

/* Gives threads that are running at this moment a short time to reach an assert of their own. */
void self_dump_await_other_failures(void);
/* Reports the outcome on standard error. Other threads may stay stopped afterwards. */
void self_dump_write(const char *path, enum core_format format);
