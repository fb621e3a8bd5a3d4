/* The report's account of what the application is doing. */
#pragma once

#include "report/text_stack.h"

/* A few lines on the threads that no finding explains, the async methods and the requests. Nothing after a crash. */
void print_activity(struct printer *printer, const struct analysis *analysis);

/* Adds role, state and waits_for. */
void put_thread_activity(json_t *json, struct target *target, struct thread *thread);
/* Adds activity, async and requests. */
void put_activity(json_t *report, struct target *target);
