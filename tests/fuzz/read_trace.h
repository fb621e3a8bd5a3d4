/* Which words of a dump the analyzer reads, so that damage can be aimed at them. */
#pragma once

#include "base/vector.h"

struct traced_read {
    uint64_t offset, address; /* in the file, and in the process */
    uint64_t reader;          /* equal for reads of one member, or from one place in the analyzer */
    unsigned size;
};

typedef VECTOR(struct traced_read) read_trace;

/* Makes the report on the dump. Sorted by reader; empty when the dump cannot be opened. */
read_trace trace_report(const char *path);
