/* Errors are values: a function that can fail takes one and returns false or NULL. */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

struct error {
    char message[512];
};

/* Always returns false, so that a failure is one statement. `error` may be NULL. */
bool fail(struct error *error, const char *format, ...) PRINTF_LIKE(2);
