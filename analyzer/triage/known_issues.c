#include "triage/known_issues.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/budgets.h"
#include "base/encoding.h"
#include "base/file.h"
#include "base/late_library.h"
#include "log/console_log.h"

/* Of the common engines, PCRE2 is the nearest to .NET's. */
#define PCRE2_FUNCTIONS(X)                                                                                             \
    X(pcre2_compile)                                                                                                   \
    X(pcre2_code_free) X(pcre2_match) X(pcre2_match_data_create) X(pcre2_match_data_free) X(pcre2_get_error_message)

struct regex_library {
    PCRE2_FUNCTIONS(LATE_POINTER)
    pcre2_match_data *match;
};

static bool load_library(struct known_issues *issues, struct error *error)
{
    static const char *const files[] = {"libpcre2-8.so.0", NULL};
    static const char *const names[] = {PCRE2_FUNCTIONS(LATE_NAME) NULL};
    if (issues->library)
        return true;
    struct regex_library *library = arena_new(&issues->arena, struct regex_library);
    if (!late_library_load(files, names, library, error))
        return false;
    library->match = library->pcre2_match_data_create(1, NULL);
    issues->library = library;
    return true;
}

static bool compile_expressions(struct known_issues *issues, struct known_issue *issue, struct error *error)
{
    issue->expressions = arena_allocate(&issues->arena, issue->messages.count, sizeof *issue->expressions);
    for (size_t i = 0; i < issue->messages.count; i++) {
        int code;
        PCRE2_SIZE offset;
        issue->expressions[i] = issues->library->pcre2_compile(
            (PCRE2_SPTR)issue->messages.items[i], PCRE2_ZERO_TERMINATED,
            PCRE2_CASELESS | PCRE2_ALT_BSUX | PCRE2_UTF | PCRE2_MATCH_INVALID_UTF, &code, &offset, NULL);
        if (!issue->expressions[i]) {
            PCRE2_UCHAR message[128];
            issues->library->pcre2_get_error_message(code, message, sizeof message);
            return fail(error, "bad ErrorPattern (%s): %s", (const char *)message, issue->messages.items[i]);
        }
    }
    return true;
}

/* A string or an array of them. Unused ones are left empty. */
static string_list read_messages(const json_t *value, struct arena *arena)
{
    string_list messages = {0};
    for (size_t i = 0; i < (json_is_array(value) ? json_array_size(value) : 1); i++) {
        const char *message = json_string_value(json_is_array(value) ? json_array_get(value, i) : value);
        if (message && *message)
            vector_push(&messages, arena_string(arena, message));
    }
    return messages;
}

static void release_issue(const struct known_issues *issues, struct known_issue *issue)
{
    for (size_t i = 0; issue->expressions && i < issue->messages.count; i++)
        issues->library->pcre2_code_free(issue->expressions[i]);
    vector_free(&issue->messages);
}

/* One bad pattern among a repository's issues is no reason to ignore the rest. */
static bool read_issue(struct known_issues *issues, const json_t *json, const char *name, struct error *error)
{
    struct known_issue issue = {.messages = read_messages(json_object_get(json, "ErrorMessage"), &issues->arena),
                                .excludes_console_log = json_is_true(json_object_get(json, "ExcludeConsoleLog"))};
    bool is_pattern = !issue.messages.count;
    if (is_pattern)
        issue.messages = read_messages(json_object_get(json, "ErrorPattern"), &issues->arena);
    if (!issue.messages.count)
        return true;
    issue.name = name ? arena_string(&issues->arena, name) : issue.messages.items[0];
    struct error cause;
    bool usable = !is_pattern || load_library(issues, error);
    if (usable && (!is_pattern || compile_expressions(issues, &issue, &cause))) {
        vector_push(&issues->list, issue);
        return true;
    }
    if (usable)
        vector_push(&issues->refused,
                    arena_format(&issues->arena, "%s%s%s", name ? name : "", name ? ": " : "", cause.message));
    release_issue(issues, &issue);
    return usable;
}

/* Other fenced blocks hold logs and stacks, and are passed over. */
static bool read_markdown(struct known_issues *issues, const char *text, const char *name, struct error *error)
{
    bool good = true;
    for (const char *fence = text; good && (fence = strstr(fence, "```")); fence += strspn(fence, "`")) {
        const char *block = fence + strcspn(fence, "{\n");
        json_t *json = json_loads(block, JSON_DISABLE_EOF_CHECK, NULL);
        good = read_issue(issues, json, name, error);
        json_decref(json);
    }
    return good;
}

static bool read_json(struct known_issues *issues, const json_t *json, const char *name, struct error *error)
{
    for (size_t i = 0; i < json_array_size(json); i++)
        if (!read_json(issues, json_array_get(json, i), name, error))
            return false;
    static const char *const name_keys[] = {"title", "url", "html_url"};
    for (size_t i = 0; i < COUNT_OF(name_keys); i++)
        name = json_text_member(json, name_keys[i]) ? json_text_member(json, name_keys[i]) : name;
    const char *body = json_text_member(json, "body");
    return body ? read_markdown(issues, body, name, error) : read_issue(issues, json, name, error);
}

bool known_issues_read(struct known_issues *issues, const char *path, struct error *error)
{
    struct bytes contents;
    if (!file_map(path, &contents, error))
        return false;
    struct text decoded = {0};
    bool is_decoded = text_append_file(&decoded, contents, SIZE_MAX, error);
    file_unmap(&contents);
    if (!is_decoded)
        return false;
    const char *text = text_string(&decoded);
    size_t count = issues->list.count, refused = issues->refused.count;
    json_error_t problem;
    json_t *json = json_loads(text, 0, &problem);
    bool good = json ? read_json(issues, json, NULL, error) : read_markdown(issues, text, NULL, error);
    if (good && issues->list.count == count && issues->refused.count > refused)
        good = fail(error, "%s", issues->refused.items[refused]);
    else if (good && issues->list.count == count && !json)
        good = fail(error, "it is not valid JSON: %s, on line %d", problem.text, problem.line);
    else if (good && issues->list.count == count && !(json_is_array(json) && !json_array_size(json)))
        good = fail(error, "it has no ErrorMessage or ErrorPattern");
    json_decref(json);
    text_free(&decoded);
    return good;
}

static bool line_matches(const struct known_issues *issues, const struct known_issue *issue, size_t index,
                         const char *line)
{
    if (!issue->expressions)
        return strcasestr(line, issue->messages.items[index]) != NULL;
    return issues->library->pcre2_match(issue->expressions[index], (PCRE2_SPTR)line, strlen(line), 0, 0,
                                        issues->library->match, NULL) >= 0;
}

static const struct known_issue *find_match(const struct known_issues *issues, struct text *text, bool is_log)
{
    for (size_t i = 0; i < text->length; i++)
        if (text->data[i] == '\n')
            text->data[i] = 0;
    vector_each (issue, &issues->list) {
        size_t matched = 0;
        for (size_t at = 0; at < text->length && !(is_log && issue->excludes_console_log);
             at += strlen(text->data + at) + 1) {
            matched += line_matches(issues, issue, matched, text->data + at);
            if (matched == issue->messages.count)
                return issue;
        }
    }
    return NULL;
}

static const struct known_issue *match_verdict(const struct known_issues *issues, const struct triage_result *result)
{
    struct text text = {0};
    text_format(&text, "signature: %s\n%s\n%s", result->signature, result->cause ? result->cause : "",
                result->report ? result->report : "");
    const struct known_issue *issue = find_match(issues, &text, false);
    text_free(&text);
    return issue;
}

static const struct known_issue *match_log(const struct known_issues *issues, const struct triage_result *result)
{
    struct bytes contents;
    if (!result->log_file || !file_map(result->log_file, &contents, NULL))
        return NULL;
    struct text text = {0};
    console_log_decode(contents, MAX_LOG_SIZE, &text, NULL);
    file_unmap(&contents);
    const struct known_issue *issue = find_match(issues, &text, true);
    text_free(&text);
    return issue;
}

void known_issues_mark(const struct known_issues *issues, struct summary *summary)
{
    summary->compared_with_known = true;
    vector_each (bucket, &summary->buckets) {
        for (size_t i = 0; i < bucket->count && !bucket->known; i++)
            bucket->known = match_verdict(issues, &bucket->items[i]);
        for (size_t i = 0; i < bucket->count && !bucket->known; i++)
            bucket->known = match_log(issues, &bucket->items[i]);
    }
}

void known_issues_free(struct known_issues *issues)
{
    vector_each (issue, &issues->list)
        release_issue(issues, issue);
    vector_free(&issues->refused);
    if (issues->library)
        issues->library->pcre2_match_data_free(issues->library->match);
    vector_free(&issues->list);
    arena_free(&issues->arena);
}

void append_known_issue_json(struct text *text, const char *signature)
{
    struct text printed = {0};
    text_append_escaped(&printed, signature);
    json_t *json = json_pack("{sssssbsb}", "ErrorMessage", text_string(&printed), "ErrorPattern", "", "BuildRetry",
                             false, "ExcludeConsoleLog", false);
    char *encoded = json_dumps(json, JSON_INDENT(2));
    text_append(text, encoded ? encoded : "");
    free(encoded);
    json_decref(json);
    text_free(&printed);
}
