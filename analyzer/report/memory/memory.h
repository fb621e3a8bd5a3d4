/* What `rtdump memory` and `rtdump diff` print. man/rtdump-memory.1 describes each form. */
#pragma once

#include <stdio.h>

#include "report/report.h"
#include "target/memory/growth.h"

/* These append text that is escaped already. `verdicts` is what judge_memory() gave. */
void memory_text(const struct memory_usage *usage, const struct analysis *verdicts, bool colour, struct text *output);
void memory_html(const struct memory_usage *usage, const struct analysis *verdicts, struct text *output);
void growth_text(const struct growth *growth, bool colour, struct text *output);

/* The caller releases these with json_decref(). */
json_t *memory_json(const struct memory_usage *usage, const struct analysis *verdicts);
json_t *growth_json(const struct growth *growth);

/* The live objects, for other viewers. Each needs the usage's ownership, and gives false when the heap does not fit. */
bool export_heapsnapshot(const struct memory_usage *usage, FILE *file, struct error *error);
bool export_gcdump(const struct memory_usage *usage, FILE *file, struct error *error);
bool export_folded(const struct memory_usage *usage, FILE *file, struct error *error);
