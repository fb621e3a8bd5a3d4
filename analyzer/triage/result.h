/* What triage learns of one dump, or of one process that left only an assert in a log, and its stored form. */
#pragma once

#include "base/json.h"
#include "checks/analysis.h"

enum {
    TRIAGE_SCHEMA_VERSION = 1,
};

/* Strings are NULL when they are unknown. */
struct triage_result {
    const char *path;
    const char *signature, *error;          /* one of the two is set */
    const char *finding, *severity, *cause; /* of the leading finding */
    const char *partial;                    /* without such a finding: the checks that stopped early, and why */
    const char *work_item;
    const char *folder; /* in which a dump and a log may tell of the same process */
    const char *runtime, *platform, *producer;
    const char *log, *log_file; /* as shown, and where it can be read */
    const char *crash_report;
    uint64_t pid;
    uint64_t quality; /* the higher, the better an example it makes */
    bool has_dump;
    char *report; /* the text report, on the heap; kept only for the best example of a signature */
};

/* A file that gave no result, and why. */
struct skipped_file {
    const char *path, *reason;
    bool in_part; /* the rest of it was read */
};

json_t *skipped_to_json(const struct skipped_file *skipped);
json_t *result_to_json(const struct triage_result *result);
/* Strings go into `arena`. False when `json` is no result. */
bool result_from_json(const json_t *json, struct arena *arena, struct triage_result *result);
