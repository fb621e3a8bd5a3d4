/*
 * The client of Helix, the system that runs .NET's tests. It copies what triage needs of a job into the cache, in the
 * layout of runfo's get-helix-payload, so that from there on a job is a folder like any other.
 */
#pragma once

#include "base/vector.h"
#include "inputs/http.h"

struct helix_address {
    const char *base;     /* what precedes /api/ */
    bool version_in_path; /* the API's other spelling has it in the query */
    const char *job;
    const char *work_item, *file; /* or NULL */
    const char *token;            /* from the URL, else from HELIX_ACCESS_TOKEN; or NULL */
};

/* False when the URL has not the shape of a job's, or of something in a job. */
bool helix_parse_url(const char *url, struct arena *arena, struct helix_address *address);

struct helix_work_item {
    const char *folder;
    const char *files_url; /* with a file's name appended, it opens that file again */
};

struct helix_failure {
    const char *url, *work_item, *reason;
};

struct helix_copy {
    VECTOR(struct helix_work_item) work_items;
    VECTOR(struct helix_failure) failures, skipped;
};

/* Strings in the result live in `arena`. What cannot be fetched is a failure, and the rest goes on. */
struct helix_copy helix_fetch(struct http *http, const struct helix_address *address, const char *cache,
                              struct arena *arena);
void helix_copy_free(struct helix_copy *copy);
