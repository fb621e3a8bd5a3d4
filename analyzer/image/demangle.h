#pragma once

#include "base/arena.h"

/* A C++ name as it was written, or `name` itself. */
const char *demangle(struct arena *arena, const char *name);
/* For demangle(). `name` starts with a question mark. */
const char *demangle_msvc(struct arena *arena, const char *name);
