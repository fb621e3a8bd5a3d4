/* Whose code a method is: the application's, the framework's, or that of the framework's core library. */
#pragma once

#include "target/target.h"

/* From the least telling to the most. */
enum code_origin {
    ORIGIN_NONE, /* a stub, a dynamic method, or one whose module is unknown */
    ORIGIN_CORE_LIBRARY,
    ORIGIN_FRAMEWORK, /* by the assembly's name: System.* and Microsoft.* */
    ORIGIN_APPLICATION,
};

/* `module` may be NULL. */
enum code_origin module_origin(const struct module *module);
enum code_origin method_origin(struct target *target, uint64_t address);
/* ORIGIN_NONE unless the frame is managed. */
enum code_origin frame_origin(struct target *target, const struct frame *frame);
/* From .NET 9 on, managed code of the runtime throws exceptions and calls their handlers. */
bool dispatches_exceptions(struct clr *clr, uint64_t method);
