/*
 * Windows' exceptions and CONTEXTs. An exception also gets the name of the signal that the same death raises on Linux,
 * so that one set of checks, and one signature, serves both systems.
 */
#pragma once

#include "arch/arch.h"
#include "base/cursor.h"

#define EXCEPTION_BREAKPOINT UINT32_C(0x80000003)
#define EXCEPTION_ACCESS_VIOLATION UINT32_C(0xc0000005)
#define EXCEPTION_STACK_OVERFLOW UINT32_C(0xc00000fd)
#define EXCEPTION_HEAP_CORRUPTION UINT32_C(0xc0000374)
#define EXCEPTION_FAIL_FAST UINT32_C(0xc0000409)
#define EXCEPTION_CPP UINT32_C(0xe06d7363)
#define EXCEPTION_CLR UINT32_C(0xe0434352)

enum {
    EXCEPTION_RECORD_SIZE = 64, /* up to the last parameter that is read */
    X64_CONTEXT_SIZE = 256,     /* up to the last register that is read */
    FAIL_FAST_STACK_COOKIE = 2,
};

struct windows_exception {
    uint32_t code; /* 0 when there is none */
    uint64_t address;
    unsigned parameter_count;
    uint64_t parameters[4];
};

struct windows_exception read_exception_record(struct bytes record);
/* False when it is not the CONTEXT of an x64 thread. */
bool read_x64_context(struct bytes context, struct registers *registers);

/* EXCEPTION_ACCESS_VIOLATION, or NULL for a code of the program's own. */
const char *windows_exception_name(uint32_t code);
/* What its parameters add, such as FAST_FAIL_FATAL_APP_EXIT or "writing"; or NULL. */
const char *windows_exception_detail(const struct windows_exception *exception);
/* NULL for the codes with which a tool marks a dump of a process that has not crashed. */
const char *windows_exception_signal(uint32_t code);
/* Whether the runtime would make a NullReferenceException or an arithmetic one of it, in managed code. */
bool windows_exception_may_become_managed(const struct windows_exception *exception);
bool windows_fault_address(const struct windows_exception *exception, uint64_t *address);
