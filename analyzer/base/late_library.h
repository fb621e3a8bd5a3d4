/* Libraries that are loaded on first use: linked, they would add more to every start than a report takes. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* With a list of functions as an X-macro, these make a struct of typed pointers and the names that fill it. */
// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is a declarator
#define LATE_POINTER(name) __typeof__(name) *name;
#define LATE_STRING(name) #name
#define LATE_NAME(name) LATE_STRING(name),

/* Loads the first of `files` that exists, and stores each of `names` in `pointers`. Both lists end in NULL. */
bool late_library_load(const char *const *files, const char *const *names, void *pointers, struct error *error);
