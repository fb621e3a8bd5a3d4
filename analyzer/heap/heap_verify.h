/* Checks objects: their types, their sizes, their headers and each of their references. */
#pragma once

#include "heap/heap_scan.h"

/* Named as SOS names them. */
enum object_fault {
    FAULT_NOT_ON_HEAP,
    FAULT_NOT_ALIGNED,
    FAULT_UNREADABLE,
    FAULT_METHOD_TABLE,
    FAULT_TOO_LARGE,
    FAULT_REFERENCE,
    FAULT_FREE_REFERENCE,
    FAULT_UNALIGNED_REFERENCE,
    FAULT_SYNC_BLOCK,
    FAULT_THIN_LOCK,
};

struct object_error {
    enum object_fault fault;
    uint64_t object;
    int64_t offset;
    uint64_t value; /* what was found there */
};

typedef VECTOR(struct object_error) object_errors;

struct heap_verdict {
    object_errors errors; /* sorted; no more than a few hundred for each piece */
    uint64_t object_count, error_count;
};

#define ANY_HEAP UINT32_MAX

/* Of the objects that start in [start, end). The caller frees the errors. */
struct heap_verdict heap_verify(struct heap_scan *scan, uint64_t start, uint64_t end, unsigned heap);
/* Without a pass, so it takes whatever starts with a MethodTable pointer for an object. The caller frees the list. */
object_errors object_verify(struct heap *heap, uint64_t address);
const char *object_fault_name(enum object_fault fault);
