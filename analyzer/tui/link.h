/* Where Enter leads from a line. */
#pragma once

#include "checks/analysis.h"
#include "clr/objects/object.h"

enum link_kind {
    LINK_NONE,
    LINK_HELP,
    LINK_FINDINGS,
    LINK_FINDING,
    LINK_THREAD,
    LINK_GROUP, /* the threads whose stack equals that of `thread` */
    LINK_FRAME, /* number `detail` of `thread`, or of the trace of `exception` */
    LINK_ASYNC_STACKS,
    LINK_ASYNC_STACK, /* number `detail` of those */
    LINK_HOLDERS,     /* `detail` is a branch of the dominator tree; see holders_open() */
    LINK_METHOD,
    LINK_CHUNK,
    LINK_METHOD_TABLE,
    LINK_CLASS,
    LINK_PRECODE,
    LINK_MODULE,
    LINK_RUNTIME_THREAD,
    LINK_THREAD_STORE,
    LINK_EXCEPTION,
    LINK_OBJECT, /* of an array, `detail` is the first element to show */
    LINK_STRUCT, /* `detail` is its MethodTable */
    LINK_MEMORY,
    LINK_ADDRESS, /* whatever lies there */
    LINK_CHOICE,  /* one of the addresses in the first `detail` bytes of `text` */
    LINK_KIND_COUNT,
};

struct link {
    enum link_kind kind;
    uint64_t address, detail;
    struct thread *thread;
    const struct finding *finding;
    const struct exception *exception;
    const char *text;
};

/* A null pointer leads nowhere. */
static inline struct link link_to(enum link_kind kind, uint64_t address)
{
    return (struct link){.kind = address ? kind : LINK_NONE, .address = address};
}

static inline struct link link_to_thread(struct thread *thread)
{
    return (struct link){.kind = thread ? LINK_THREAD : LINK_NONE, .thread = thread};
}
