/* From an address to the managed code that holds it, compiled by the JIT or ahead of time. */
#pragma once

#include "clr/types/module.h"

enum code_kind {
    CODE_JIT,
    CODE_READY_TO_RUN,
    CODE_IN_PROGRAM, /* linked into a NativeAOT program, and unwound as native code is */
    CODE_STUB,       /* in the runtime's own executable memory, but in no method */
};

struct code {
    enum code_kind kind;
    uint64_t method;       /* the MethodDesc; 0 for a stub, or when the dump lacks it */
    uint64_t method_start; /* of the main body */
    uint64_t start, end;   /* of the main body or the funclet that holds the address; 0 when unknown */
    uint64_t unwind_info;
    uint64_t header;            /* the RealCodeHeader of JIT code */
    uint32_t function_index;    /* of the main body, in a ReadyToRun image's table */
    const char *record;         /* for a method that does what CoreCLR has a Frame for, that Frame's name; or NULL */
    struct module *image_owner; /* the module whose image holds ReadyToRun code */
};

/* NULL outside the runtime's code. Look up a return address minus one. */
const struct code *clr_code_at(struct clr *clr, uint64_t address);
/* The method that starts exactly there, or 0. Unlike clr_code_at(), it is safe on addresses that never ran. */
uint64_t clr_method_starting_at(struct clr *clr, uint64_t address);
/* Reads code or unwind data, from a ReadyToRun image's file if need be. */
bool code_read(struct clr *clr, const struct code *code, uint64_t address, void *buffer, size_t size);
