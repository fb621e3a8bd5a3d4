/* The table for a terminal, JSON, and what all forms share. */
#include "triage/output.h"

#include <stdio.h>
#include <sys/param.h>

#include "triage/known_issues.h"

enum {
    WORK_ITEMS_IN_TABLE = 5,
    RUNTIMES_IN_TABLE = 3,
    SKIPPED_IN_TABLE = 3,
};

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

const char *summary_headline(const struct summary *summary, struct arena *arena)
{
    if (!summary->results.count)
        return "no dumps found";
    struct text text = {0};
    text_format(&text, "%zu dump%s", summary->dump_count, plural(summary->dump_count));
    if (summary->log_only_count)
        text_format(&text, " and %zu assert%s without a dump", summary->log_only_count,
                    plural(summary->log_only_count));
    text_format(&text, " in %zu bucket%s", summary->buckets.count, plural(summary->buckets.count));
    size_t known = 0;
    vector_each (bucket, &summary->buckets)
        known += bucket->known != NULL;
    if (summary->compared_with_known)
        text_format(&text, " (%zu new, %zu known)", summary->buckets.count - known, known);
    if (summary->failures.count)
        text_format(&text, "; %zu could not be analysed", summary->failures.count);
    size_t partial = 0;
    vector_each (result, &summary->results)
        partial += result->partial != NULL;
    if (partial)
        text_format(&text, "; %zu without a finding %s checked only in part", partial, partial > 1 ? "were" : "was");
    return text_finish(&text, arena);
}

const char *list_text(const string_list *list, size_t most, struct arena *arena)
{
    struct text text = {0};
    for (size_t i = 0; i < list->count && i < most; i++)
        text_format(&text, "%s%s", i ? ", " : "", list->items[i]);
    if (list->count > most)
        text_format(&text, " and %zu more", list->count - most);
    return text_finish(&text, arena);
}

const char *bucket_status(const struct summary *summary, const struct bucket *bucket)
{
    return !summary->compared_with_known ? "" : bucket->known ? "known" : "new";
}

const char *bucket_severity(const struct bucket *bucket)
{
    return bucket->example->severity ? bucket->example->severity : "";
}

string_list skipped_lines(const struct summary *summary, size_t most_paths, struct arena *arena)
{
    string_list lines = {0}, paths = {0};
    vector_each (file, &summary->skipped) {
        vector_push(&paths, file->path);
        if (file != vector_last(&summary->skipped) && strcmp(file[1].reason, file->reason) == 0)
            continue;
        vector_push(&lines, arena_format(arena, "%s: %s", file->reason, list_text(&paths, most_paths, arena)));
        paths.count = 0;
    }
    vector_free(&paths);
    return lines;
}

void append_escaped_lines(struct text *out, const char *lines)
{
    struct text line = {0};
    while (*lines) {
        size_t length = strcspn(lines, "\n");
        text_truncate(&line, 0);
        text_append_bytes(&line, lines, length);
        text_append_escaped(out, text_string(&line));
        text_append(out, "\n");
        lines += length + (lines[length] == '\n');
    }
    text_free(&line);
}

size_t bucket_facts(const struct bucket *bucket, size_t most_work_items, struct arena *arena,
                    struct bucket_fact facts[static BUCKET_FACT_COUNT])
{
    const struct bucket_fact all[BUCKET_FACT_COUNT] = {
        {"cause", bucket->example->cause},
        {"known as", bucket->known ? bucket->known->name : NULL},
        {"platforms", list_text(&bucket->platforms, SIZE_MAX, arena)},
        {"runtimes", list_text(&bucket->runtimes, SIZE_MAX, arena)},
        {"work items", list_text(&bucket->work_items, most_work_items, arena)},
        {"example", bucket->example->path},
    };
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i].value && *all[i].value)
            facts[count++] = all[i];
    return count;
}

static void append_line(struct text *out, const char *untrusted)
{
    text_append_escaped(out, untrusted);
    text_append(out, "\n");
}

static void append_facts(struct text *out, const struct bucket *bucket, struct arena *arena)
{
    struct bucket_fact facts[BUCKET_FACT_COUNT];
    size_t count = bucket_facts(bucket, WORK_ITEMS_IN_TABLE, arena, facts);
    for (size_t i = 0; i < count; i++)
        append_line(out, arena_format(arena, "         %-12s%s", facts[i].label, facts[i].value));
}

/* A signature is never wrapped or cut, and ends its line, because Known Issues match it in a log. */
static void append_buckets(const struct summary *summary, bool with_facts, struct text *out, struct arena *arena)
{
    int status_width = summary->compared_with_known ? (int)strlen("status  ") : 0, runtimes_width = 0;
    vector_each (bucket, &summary->buckets) {
        int width = (int)strlen(list_text(&bucket->runtimes, RUNTIMES_IN_TABLE, arena));
        if (!with_facts && width)
            runtimes_width = MAX(runtimes_width, MAX(width, (int)strlen("runtimes")) + 2);
    }
    text_format(out, "\ncount  %-*.*sseverity  %-*.*ssignature\n", status_width, status_width, "status", runtimes_width,
                runtimes_width, "runtimes");
    vector_each (bucket, &summary->buckets) {
        text_append(out, with_facts && bucket != summary->buckets.items ? "\n" : "");
        append_line(out, arena_format(arena, "%5zu  %-*s%-8s  %-*.*s%s", bucket->count, status_width,
                                      bucket_status(summary, bucket), bucket_severity(bucket), runtimes_width,
                                      runtimes_width, list_text(&bucket->runtimes, RUNTIMES_IN_TABLE, arena),
                                      bucket->example->signature));
        if (with_facts)
            append_facts(out, bucket, arena);
    }
}

static void append_table(const struct summary *summary, bool with_facts, struct text *out)
{
    struct arena arena = {0};
    append_line(out, summary_headline(summary, &arena));
    if (summary->buckets.count)
        append_buckets(summary, with_facts, out, &arena);
    if (summary->failures.count)
        text_append(out, "\nnot analysed\n");
    vector_each (failure, &summary->failures)
        append_line(out, arena_format(&arena, "  %s: %s", failure->path, failure->error));
    string_list skipped = skipped_lines(summary, SKIPPED_IN_TABLE, &arena);
    text_append(out, skipped.count ? "\nskipped\n" : "");
    vector_each (line, &skipped)
        append_line(out, arena_format(&arena, "  %s", *line));
    if (summary->buckets.count && !with_facts)
        text_append(out, "\n--details adds each bucket's cause and an example dump\n");
    vector_free(&skipped);
    arena_free(&arena);
}

void format_table(const struct summary *summary, struct text *out)
{
    append_table(summary, false, out);
}

void format_details(const struct summary *summary, struct text *out)
{
    append_table(summary, true, out);
}

static json_t *list_json(const string_list *list)
{
    json_t *array = json_array();
    vector_each (string, list)
        json_array_append_new(array, json_text(*string));
    return array;
}

static json_t *bucket_json(const struct summary *summary, const struct bucket *bucket)
{
    json_t *paths = json_array();
    vector_each (result, bucket)
        json_array_append_new(paths, json_text(result->path));
    const struct triage_result *example = bucket->example;
    return json_pack("{so sI so so so so so so so so so so}", "signature", json_text(example->signature), "count",
                     (json_int_t)bucket->count, "dumps", paths, "finding", json_text(example->finding), "severity",
                     json_text(example->severity), "cause", json_text(example->cause), "platforms",
                     list_json(&bucket->platforms), "runtimes", list_json(&bucket->runtimes), "work_items",
                     list_json(&bucket->work_items), "example", json_text(example->path), "known",
                     summary->compared_with_known ? json_boolean(bucket->known) : json_null(), "known_issue",
                     json_text(bucket->known ? bucket->known->name : NULL));
}

void format_json(const struct summary *summary, struct text *out)
{
    struct json_stream stream = {.output = out, .spacious = true};
    json_stream_object(&stream, NULL);
    json_stream_value(&stream, "schema_version", json_integer(TRIAGE_SCHEMA_VERSION));
    char shard[32];
    snprintf(shard, sizeof shard, "%u/%u", summary->shard.number, summary->shard.count);
    json_stream_string(&stream, "shard", summary->shard.count ? shard : NULL);
    json_stream_list(&stream, "dumps");
    vector_each (result, &summary->results)
        json_stream_value(&stream, NULL, result_to_json(result));
    json_stream_end(&stream);
    json_stream_list(&stream, "buckets");
    vector_each (bucket, &summary->buckets)
        json_stream_value(&stream, NULL, bucket_json(summary, bucket));
    json_stream_end(&stream);
    json_stream_list(&stream, "skipped");
    vector_each (file, &summary->skipped)
        json_stream_value(&stream, NULL, skipped_to_json(file));
    json_stream_end(&stream);
    json_stream_end(&stream);
    text_append(out, "\n");
}
