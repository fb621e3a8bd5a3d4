/* The report on one dump, as text or as JSON. man/rtdump-json.5 describes the JSON. */
#pragma once

#include "checks/analysis.h"
#include "target/exceptions.h"
#include "target/stacks.h"

struct report_options {
    bool all_threads;
    bool colour;
    bool everything; /* all threads, and all findings */
};

/* Appends the report, with all text from the dump escaped. */
void report_text(struct analysis *analysis, const struct report_options *options, struct text *output);
/* The caller releases it with json_decref(). */
json_t *report_json(struct analysis *analysis);
/* `log_path` may be NULL. */
json_t *dump_json(struct target *target, const char *log_path);
json_t *runtime_json(struct target *target);
json_t *finding_json(const struct finding *finding);
json_t *frame_json(struct target *target, const struct frame *frame);

/* One line with no address, id, path or line number, equal for equal causes. It lives as long as the analysis. */
const char *report_signature(struct analysis *analysis);
/* The signal or fail-fast that a timeout or a more specific cause in native code has led to, or NULL. */
const struct finding *vaguer_finding(const struct analysis *analysis);
/* `subject` may be NULL. */
const char *spell_signature(const char *id, const char *subject, struct arena *arena);
/* That of a dump whose only error is this assert. */
const char *assert_signature(const struct log_assert *failed, struct arena *arena);
/* ".NET 10.0.12 linux-x64, createdump with heap, pid 51410, 13 threads (7 managed)"; not escaped. */
void report_summary(struct target *target, struct text *output);
