/* Build Analysis's Known Issues: patterns that tell a failure that has an issue from a new one. */
#pragma once

#include "triage/pattern.h"
#include "triage/summary.h"

struct known_issue {
    const char *name;                /* its URL or title, else its first pattern */
    VECTOR(struct pattern) patterns; /* each must match a later line than the one before */
    bool excludes_console_log;
    bool cut_off; /* its pattern was too costly, so it is no longer tried */
};

/* A zeroed one is empty. */
struct known_issues {
    struct arena arena;
    VECTOR(struct known_issue) list;
    string_list refused; /* why each issue was left out or cut off */
};

/*
 * The file holds a Known Issue's JSON, an array of them, an issue's Markdown with such a block, or what
 * `gh issue list --json url,body` prints.
 */
bool known_issues_read(struct known_issues *issues, const char *path, struct error *error);
/* Matches each result's signature, cause and report, and its console log if that can still be read. */
void known_issues_mark(struct known_issues *issues, struct summary *summary);
void known_issues_free(struct known_issues *issues);

/* The JSON of a Known Issue that matches rtdump's verdict on this bucket in a log, and that on no other bucket. */
void append_known_issue_json(struct text *text, const struct summary *summary, const struct bucket *bucket);
