/* What a long run says on standard error. Both escape their text for a terminal. */
#pragma once

#include "base/error.h"

void print_notice(const char *format, ...) PRINTF_LIKE(1);
/* A line that the next one replaces, and only on a terminal. */
void print_progress(const char *format, ...) PRINTF_LIKE(1);
void clear_progress(void);
