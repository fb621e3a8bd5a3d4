/* A finished summary in each of its forms. Text from dumps stays text in all of them. */
#pragma once

#include "triage/summary.h"

void format_table(const struct summary *summary, struct text *out);
/* The table, with several lines about each bucket. */
void format_details(const struct summary *summary, struct text *out);
void format_json(const struct summary *summary, struct text *out);
void format_markdown(const struct summary *summary, struct text *out);
void format_html(const struct summary *summary, struct text *out);

/* What the forms share. Nothing here is escaped yet. */

/* 42 dumps in 8 buckets; 1 could not be analysed */
const char *summary_headline(const struct summary *summary, struct arena *arena);
/* a, b and 3 more */
const char *list_text(const string_list *list, size_t most, struct arena *arena);
/* "known", "new", or "" when there was nothing to compare with. */
const char *bucket_status(const struct summary *summary, const struct bucket *bucket);
/* "error", "warning", or "" when nothing was found. */
const char *bucket_severity(const struct bucket *bucket);
/* One line for each reason: "a log with no assert: a, b and 1 more". The caller frees the list. */
string_list skipped_lines(const struct summary *summary, size_t most_paths, struct arena *arena);
/* Escapes for a terminal, but keeps line ends. */
void append_escaped_lines(struct text *out, const char *lines);

struct bucket_fact {
    const char *label, *value;
};

enum {
    BUCKET_FACT_COUNT = 6,
};

/* Gives how many there are. */
size_t bucket_facts(const struct bucket *bucket, size_t most_work_items, struct arena *arena,
                    struct bucket_fact facts[static BUCKET_FACT_COUNT]);
