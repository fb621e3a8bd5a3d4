#pragma once

#include "base/arena.h"

/* A C++ name as it was written, or `name` itself. */
const char *demangle(struct arena *arena, const char *name);
