/*
 * The states of a sound process that look like damage. Each excuses only what it can cause. For heap_verify.c; the
 * functions give a reason, or NULL.
 */
#pragma once

#include "heap/verify/heap_verify.h"

struct excuses {
    const struct heap_scan *scan;
    struct heap_activity activity;
    uint64_t break_count;    /* in the segments that a background GC has yet to sweep */
    const char **of_segment; /* why the walk of a segment may have gone astray, among dead objects */
};

/* After the scan's first pass. Free `of_segment`. */
struct excuses excuses_create(const struct heap_scan *scan, struct heap_activity activity);
const char *excuse_break(const struct excuses *excuses, const struct heap_segment *segment,
                         const struct heap_break *broken);
/* `holder` is NULL for a handle. Threads of a scan may call it at once. */
const char *excuse_error(const struct excuses *excuses, const struct typed_object *holder,
                         const struct object_error *error);
