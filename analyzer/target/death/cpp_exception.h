/* The C++ exception for which std::terminate() was called, by the Itanium ABI that libstdc++ and libc++ follow. */
#pragma once

#include "target/stacks.h"

struct cpp_exception {
    const char *type;
    const char *what; /* or NULL */
};

/* Looks for a pointer to it on the stack between those addresses. False when none is being handled, or it is absent. */
bool find_cpp_exception(struct target *target, uint64_t start, uint64_t end, struct cpp_exception *exception);
/* The same on Windows, from the record of an EXCEPTION_CPP. Leaves alone what cannot be read. */
void read_msvc_exception(struct target *target, const struct windows_exception *record,
                         struct cpp_exception *exception);
