/* Managed objects: their types, strings and exceptions. */
#pragma once

#include "clr/types/method_table.h"

enum {
    OBJECT_MARK_BITS = 7, /* the GC borrows the low bits of the MethodTable pointer */
};

/* 0 when absent. */
uint64_t object_method_table(struct clr *clr, uint64_t object);
/* Or NULL. */
const char *object_type_name(struct clr *clr, uint64_t object);
bool object_is_exception(struct clr *clr, uint64_t object);
/* As UTF-8, up to MAX_STRING_LENGTH characters. NULL when it is no string, or the dump lacks its text. */
const char *clr_string(struct clr *clr, uint64_t object);

struct exception_frame {
    uint64_t ip, sp, method;
};

struct exception {
    uint64_t address;
    const char *type, *message; /* either may be NULL */
    bool message_absent;        /* it has a message, but the dump lacks the string */
    uint32_t hresult;
    struct exception_frame *items; /* from the throw outwards */
    size_t count;
    uint64_t frames_left_out; /* the outermost, beyond the limit or absent */
    const struct exception *inner;
    bool inner_left_out;
};

/* NULL when it is no exception. */
const struct exception *clr_exception(struct clr *clr, uint64_t object);
/* The stack trace that a serialized exception keeps as text, or NULL. */
const char *exception_trace_text(struct clr *clr, const struct exception *exception);
