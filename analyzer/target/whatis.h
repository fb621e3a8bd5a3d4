/* What lies at any address of the process. */
#pragma once

#include "target/target.h"

enum identity_kind {
    IDENTITY_NONE, /* no memory that the dump knows of */
    IDENTITY_MEMORY,
    IDENTITY_STACK,
    IDENTITY_FRAME, /* one of the runtime's Frames, on a stack */
    IDENTITY_OBJECT,
    IDENTITY_GC_HEAP, /* outside any object that can be found */
    IDENTITY_MANAGED_CODE,
    IDENTITY_STUB,
    IDENTITY_PRECODE, /* its code or its data; `start` is the entry point */
    IDENTITY_METHOD_TABLE,
    IDENTITY_VTABLE,
    IDENTITY_CLASS,
    IDENTITY_CHUNK,
    IDENTITY_METHOD,
    IDENTITY_MODULE,
    IDENTITY_MODULE_MAP,
    IDENTITY_APP_DOMAIN,
    IDENTITY_THREAD,
    IDENTITY_THREAD_STORE,
    IDENTITY_SYNC_BLOCK,
    IDENTITY_ASSEMBLY_IMAGE,
    IDENTITY_NATIVE_SYMBOL,
    IDENTITY_NATIVE_IMAGE,
};

struct identity {
    enum identity_kind kind;
    uint64_t start, size;    /* of the structure that holds the address; the size is 0 when unknown */
    const char *description; /* MethodDescChunk of Ledger.Invoice +0x8 (m_next); never NULL, and not escaped */
    /* The same, for a front end that shows thread ids in decimal. SOS shows them in hex. */
    const char *decimal_description;
};

/* The description goes into `arena`. The first call indexes the runtime's structures. */
struct identity whatis(struct target *target, uint64_t address, struct arena *arena);
/* method-table */
const char *identity_kind_name(enum identity_kind kind);
