/* The GC's handle tables, and its queues of finalizable objects. */
#pragma once

#include "heap/gc_heap.h"

enum handle_kind {
    HANDLE_WEAK_SHORT,
    HANDLE_WEAK_LONG,
    HANDLE_STRONG,
    HANDLE_PINNED,
    HANDLE_VARIABLE,
    HANDLE_REF_COUNTED,
    HANDLE_DEPENDENT,
    HANDLE_ASYNC_PINNED,
    HANDLE_SIZED_REF,
    HANDLE_WEAK_NATIVE_COM,
    HANDLE_WEAK_INTERIOR,
    HANDLE_CROSS_REFERENCE,
    HANDLE_KIND_COUNT,
};

struct gc_handle {
    uint64_t address, object;
    uint64_t data; /* of a dependent handle: the object that `object` keeps alive */
    enum handle_kind kind;
};

typedef VECTOR(struct gc_handle) handle_list;

/* Those that have an object. False when the layout or the dump lacks the tables. The caller frees the list. */
bool heap_handles(struct heap *heap, handle_list *handles);
/* weak-short */
const char *handle_kind_words(enum handle_kind kind);
bool handle_is_strong(enum handle_kind kind);

/* A range of slots that each hold an object. */
struct slot_range {
    uint64_t start, end;
};

struct finalize_queue {
    struct slot_range waiting[GENERATION_PINNED + 1]; /* by generation: alive when the GC last looked */
    struct slot_range ready;
};

/* False when it is absent or damaged. */
bool heap_finalize_queue(struct heap *heap, unsigned index, struct finalize_queue *queue);
