/*
 * Reading a mapped file raises SIGBUS if the file has shrunk, or if a hole in it lies on a full tmpfs. This turns that
 * into a message.
 */
#pragma once

#include "base/cursor.h"

/* It runs in the signal handler, and must end the process. */
typedef void bus_error_exit(const char *cause);

void bus_error_catch(bus_error_exit *leave);
/* `tidy_up` runs first, in the handler. */
void bus_error_prepare(void (*tidy_up)(void));
/* Lets the cause be told exactly for this mapping. */
void bus_error_watch_dump(struct bytes contents, int descriptor);
