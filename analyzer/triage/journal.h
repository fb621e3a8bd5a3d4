/* The results file: one line of JSON for each input, written when it is done, so that an interrupted run resumes. */
#pragma once

#include "base/map.h"
#include "triage/result.h"

/* A zeroed one keeps nothing and knows nothing. */
struct journal {
    FILE *file;
    struct bytes contents; /* as it was when it was opened */
    struct map lines;      /* the start of each, by its key */
};

/* Creates the file, or appends to it. Refuses any other kind of file. */
bool journal_open(struct journal *journal, const char *path, struct error *error);
void journal_close(struct journal *journal);

/* The answer that was kept under `key`, or NULL. The caller owns it. */
json_t *journal_recall(const struct journal *journal, uint64_t key);
/* `answer` is an object with at least one member, as examine_input() gives it. */
bool journal_keep(struct journal *journal, uint64_t key, json_t *answer);
