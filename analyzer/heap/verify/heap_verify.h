/* Checks objects: their types, their sizes, their headers, each of their references and its card; and the handles. */
#pragma once

#include "heap/handles.h"
#include "heap/heap_scan.h"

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
    FAULT_HEADER, /* it has bits that the runtime never sets */
    FAULT_MISSING_CARD,
    FAULT_HANDLE,
};

struct object_error {
    enum object_fault fault;
    uint64_t object; /* or the handle */
    int64_t offset;
    uint64_t value;             /* what was found there */
    uint64_t previous, resumed; /* as in a heap_break, where the walk broke */
    enum handle_kind handle_kind;
    bool is_consequence; /* it refers to an object that has an error of its own */
};

typedef VECTOR(struct object_error) object_errors;

/* What the threads were doing, as far as it can make a sound heap look damaged. */
struct heap_activity {
    bool collecting; /* the runtime is suspended for a GC, or is being suspended */
    bool in_runtime; /* a thread may be in the allocator, a write barrier or a copy of references */
};

struct heap_verdict {
    object_errors errors; /* sorted; no more than a few hundred for each piece */
    uint64_t object_count, error_count;
    const char *excuse; /* why something that looks wrong was not counted; or NULL */
};

/* The objects that start in [start, end), in one of the server GC's heaps or in any. */
struct heap_range {
    uint64_t start, end;
    unsigned heap;
};

#define ANY_HEAP UINT32_MAX
#define WHOLE_HEAP ((struct heap_range){0, UINT64_MAX, ANY_HEAP})

/* Begins the first of two passes, as heap_scan_begin() does. Handles are checked only with the whole heap. */
struct heap_verifier *heap_verify_begin(struct heap_scan *scan, struct heap_range range);
/* Frees the verifier. The caller frees the errors. */
struct heap_verdict heap_verify_finish(struct heap_verifier *verifier, struct heap_activity activity);
/* Without a pass, so it takes whatever starts with a MethodTable pointer for an object. The caller frees the list. */
object_errors object_verify(struct heap *heap, uint64_t address);
/* As SOS names it, if SOS has it. */
const char *object_fault_name(enum object_fault fault);
