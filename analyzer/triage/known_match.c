/* Matching Known Issues with buckets, and proposing new ones. */
#include "base/budgets.h"
#include "dump/unpack.h"
#include "inputs/cache.h"
#include "log/log_file.h"
#include "triage/known_issues.h"

/* `matched` counts the patterns that earlier pieces of the same text have matched. */
static bool issue_matches(struct known_issues *issues, struct known_issue *issue, struct haystack *haystack,
                          size_t *matched)
{
    for (size_t position = 0; !issue->cut_off && *matched < issue->patterns.count; ++*matched) {
        struct pattern *pattern = &issue->patterns.items[*matched];
        enum match match = pattern_find(pattern, haystack, &position);
        issue->cut_off = match == MATCH_TOO_COSTLY;
        if (issue->cut_off)
            vector_push(&issues->refused,
                        arena_format(&issues->arena, "%s: its ErrorPattern takes too long and was cut off: %s",
                                     issue->name, pattern->text));
        if (match != MATCH_FOUND)
            break;
    }
    return *matched == issue->patterns.count;
}

static const struct known_issue *match_verdict(struct known_issues *issues, const struct triage_result *result)
{
    struct haystack verdict = {0};
    text_append(&verdict.lines, "signature: ");
    text_append_escaped(&verdict.lines, result->signature);
    text_format(&verdict.lines, "\n%s\n%s", result->cause ? result->cause : "", result->report ? result->report : "");
    const struct known_issue *found = NULL;
    vector_each (issue, &issues->list)
        if (!found && issue_matches(issues, issue, &verdict, &(size_t){0}))
            found = issue;
    haystack_free(&verdict);
    return found;
}

static struct known_issue *match_log(struct known_issues *issues, const char *path)
{
    struct log_file file;
    if (is_pipe(path) || !log_file_open(&file, path, NULL))
        return NULL;
    struct known_issue *found = NULL;
    size_t *matched = allocate(issues->list.count, sizeof *matched);
    for (struct bytes piece; !found && (piece = log_file_next(&file)).size;) {
        struct haystack log = {0};
        console_log_decode(piece, MAX_LOG_SIZE, &log.lines, NULL);
        vector_each (issue, &issues->list)
            if (!found && !issue->excludes_console_log &&
                issue_matches(issues, issue, &log, &matched[issue - issues->list.items]))
                found = issue;
        haystack_free(&log);
    }
    free(matched);
    log_file_close(&file);
    return found;
}

/* Many results can share a log. */
static const struct known_issue *match_log_once(struct known_issues *issues, struct map *searched, const char *path)
{
    uint64_t key = hash_string(0, path);
    if (!map_has(searched, key))
        map_put(searched, key, match_log(issues, path));
    return map_get(searched, key);
}

void known_issues_mark(struct known_issues *issues, struct summary *summary)
{
    struct map searched = {0};
    summary->compared_with_known = true;
    vector_each (bucket, &summary->buckets) {
        vector_each (result, bucket)
            bucket->known = bucket->known ? bucket->known : match_verdict(issues, result);
        vector_each (result, bucket)
            if (!bucket->known && result->log_file && issues->list.count)
                bucket->known = match_log_once(issues, &searched, result->log_file);
    }
    map_free(&searched);
}

/* A signature that is only a finding's id also occurs in any report that has this finding further down. */
static bool occurs_elsewhere(const struct summary *summary, const struct bucket *bucket)
{
    const char *signature = bucket->example->signature;
    vector_each (other, &summary->buckets)
        if (other != bucket && (!strchr(signature, ' ') || strstr(other->example->signature, signature)))
            return true;
    return false;
}

/* A signature ends its line. In a report it follows a label, and in triage's table two spaces. */
static void append_exact_pattern(struct text *pattern, const char *signature)
{
    text_append(pattern, "(?-i)(signature: |  )");
    for (const char *at = signature; *at; at++)
        text_format(pattern, "%s%c", strchr("\\.^$|?*+()[]{}", *at) ? "\\" : "", *at);
    text_append(pattern, "\\s*$");
}

void append_known_issue_json(struct text *text, const struct summary *summary, const struct bucket *bucket)
{
    struct text printed = {0}, pattern = {0};
    text_append_escaped(&printed, bucket->example->signature);
    if (occurs_elsewhere(summary, bucket))
        append_exact_pattern(&pattern, text_string(&printed));
    json_t *json = json_pack("{sssssbsb}", "ErrorMessage", pattern.length ? "" : text_string(&printed), "ErrorPattern",
                             text_string(&pattern), "BuildRetry", false, "ExcludeConsoleLog", false);
    char *encoded = json_dumps(json, JSON_INDENT(2));
    text_append(text, encoded ? encoded : "");
    free(encoded);
    json_decref(json);
    text_free(&printed);
    text_free(&pattern);
}
