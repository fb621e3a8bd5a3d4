/* The few facts by which a reader knows one dump from another. */
#pragma once

#include "target/target.h"

struct target_summary {
    const char *runtime_version; /* 10.0.12, or NULL */
    const char *runtime_kind;    /* CoreCLR or NativeAOT; NULL without a readable runtime */
    bool is_coreclr;
    const char *layout_source; /* NULL without a readable runtime */
    const char *layout_remark; /* for a reader, when no built-in layout fits; else NULL */
    bool heap_saved;
    uint64_t heap_size;     /* of the GC heap's objects and free space; 0 when unknown */
    size_t managed_threads; /* OS threads that the runtime knows */
};

/* The strings live as long as the target. */
struct target_summary target_summarize(struct target *target);
