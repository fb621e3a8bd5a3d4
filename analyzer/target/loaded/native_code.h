/* Whose code a native frame is. */
#pragma once

#include "target/target.h"

enum native_origin {
    NATIVE_NONE,   /* a managed frame, or one in no image */
    NATIVE_SYSTEM, /* the C or C++ library */
    NATIVE_HOST,   /* what starts the runtime */
    NATIVE_RUNTIME,
    NATIVE_OTHER,
};

enum native_origin native_origin(struct target *target, const struct frame *frame);
