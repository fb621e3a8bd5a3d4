/*
 * The crashreport.json that createdump writes beside a dump. Its strings are not escaped, so it need not be valid JSON;
 * it is scanned for the few keys that are wanted.
 */
#pragma once

#include "base/text.h"

/* Each is NULL when the report does not say. */
struct crash_report {
    const char *exception_type, *method; /* of the thread that crashed; its innermost managed method */
};

bool crash_report_read(const char *path, struct arena *arena, struct crash_report *report);
