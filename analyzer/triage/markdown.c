/*
 * GitHub's Markdown. Text from dumps appears only in code spans and fenced blocks, where it makes no markup, no link
 * and no mention of a person.
 */
#include "triage/known_issues.h"
#include "triage/output.h"

enum {
    WORK_ITEMS_LISTED = 20,
    SKIPPED_LISTED = 5,
    SHORTEST_FENCE = 3,
};

static size_t longest_backtick_run(const char *text)
{
    size_t longest = 0;
    while ((text = strchr(text, '`'))) {
        size_t run = strspn(text, "`");
        longest = run > longest ? run : longest;
        text += run;
    }
    return longest;
}

static void append_backticks(struct text *out, size_t count)
{
    while (count--)
        text_append(out, "`");
}

static void append_span(struct text *out, const char *untrusted, bool in_table)
{
    if (!*untrusted)
        return;
    struct text escaped = {0};
    text_append_escaped(&escaped, untrusted);
    size_t inner_run = longest_backtick_run(untrusted);
    append_backticks(out, inner_run + 1);
    text_append(out, inner_run ? " " : "");
    size_t backslashes = 0;
    for (const char *at = text_string(&escaped); *at; at++) {
        /* A table splits at each bar that is not escaped, even in a span. */
        if (in_table && *at == '|')
            text_append(out, backslashes % 2 ? " \\" : "\\");
        backslashes = *at == '\\' ? backslashes + 1 : 0;
        text_append_bytes(out, at, 1);
    }
    text_append(out, inner_run ? " " : "");
    append_backticks(out, inner_run + 1);
    text_free(&escaped);
}

static void append_block(struct text *out, const char *language, const char *untrusted)
{
    size_t inner_run = longest_backtick_run(untrusted);
    size_t fence = inner_run < SHORTEST_FENCE ? SHORTEST_FENCE : inner_run + 1;
    append_backticks(out, fence);
    text_format(out, "%s\n", language);
    append_escaped_lines(out, untrusted);
    append_backticks(out, fence);
    text_append(out, "\n");
}

static void append_overview(const struct summary *summary, struct text *out, struct arena *arena)
{
    bool with_status = summary->compared_with_known;
    text_format(out, "\n| Bucket | Count | Severity | Signature | Platforms |%s\n|--:|--:|---|---|---|%s\n",
                with_status ? " Status |" : "", with_status ? "---|" : "");
    vector_each (bucket, &summary->buckets) {
        text_format(out, "| %td | %zu | ", bucket - summary->buckets.items + 1, bucket->count);
        append_span(out, bucket_severity(bucket), true);
        text_append(out, " | ");
        append_span(out, bucket->example->signature, true);
        text_append(out, " | ");
        append_span(out, list_text(&bucket->platforms, SIZE_MAX, arena), true);
        text_format(out, with_status ? " | %s |\n" : " |%s\n", bucket_status(summary, bucket));
    }
}

static void append_bucket(const struct summary *summary, const struct bucket *bucket, struct text *out,
                          struct arena *arena)
{
    append_span(out, bucket->example->signature, false);
    text_format(out, "\n\n- count: %zu\n", bucket->count);
    struct bucket_fact facts[BUCKET_FACT_COUNT];
    size_t count = bucket_facts(bucket, WORK_ITEMS_LISTED, arena, facts);
    for (size_t i = 0; i < count; i++) {
        text_format(out, "- %s: ", facts[i].label);
        append_span(out, facts[i].value, false);
        text_append(out, "\n");
    }
    if (bucket->example->report) {
        text_append(out, "\n<details><summary>Report of the example</summary>\n\n");
        append_block(out, "text", bucket->example->report);
        text_append(out, "\n</details>\n");
    }
    if (!bucket->example->finding)
        return;
    struct text issue = {0};
    append_known_issue_json(&issue, summary, bucket);
    text_append(out, "\nKnown Issue:\n\n");
    append_block(out, "json", text_string(&issue));
    text_free(&issue);
}

void format_markdown(const struct summary *summary, struct text *out)
{
    struct arena arena = {0};
    text_format(out, "## Crash triage: %s\n", summary_headline(summary, &arena));
    if (summary->buckets.count)
        append_overview(summary, out, &arena);
    if (summary->buckets.count > 1)
        text_append(out, "\nFile each bucket as an issue of its own: Build Analysis reads no Known Issue from an issue "
                         "that has two JSON blocks.\n");
    vector_each (bucket, &summary->buckets) {
        text_format(out, "\n### %td. ", bucket - summary->buckets.items + 1);
        append_bucket(summary, bucket, out, &arena);
    }
    if (summary->failures.count)
        text_append(out, "\n### Not analysed\n\n");
    vector_each (failure, &summary->failures) {
        text_append(out, "- ");
        append_span(out, arena_format(&arena, "%s: %s", failure->path, failure->error), false);
        text_append(out, "\n");
    }
    string_list skipped = skipped_lines(summary, SKIPPED_LISTED, &arena);
    text_append(out, skipped.count ? "\n### Skipped\n\n" : "");
    vector_each (line, &skipped) {
        text_append(out, "- ");
        append_span(out, *line, false);
        text_append(out, "\n");
    }
    vector_free(&skipped);
    arena_free(&arena);
}
