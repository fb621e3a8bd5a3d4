/* Reading Known Issues, by Build Analysis's rules. */
#include "triage/known_issues.h"

#include <strings.h>

#include "base/encoding.h"
#include "base/file.h"
#include "dump/unpack.h"

static const char NO_PATTERN[] = "it has no ErrorMessage or ErrorPattern";

static const json_t *member_in_any_case(const json_t *object, const char *wanted)
{
    const char *key;
    json_t *value, *found = NULL;
    json_object_foreach ((json_t *)object, key, value)
        found = strcasecmp(key, wanted) == 0 ? value : found;
    return found;
}

/* A string or an array of them. Unused ones are left empty. */
static void read_patterns(struct known_issue *issue, const json_t *value, struct arena *arena)
{
    for (size_t i = 0; i < (json_is_array(value) ? json_array_size(value) : 1); i++) {
        const char *text = json_string_value(json_is_array(value) ? json_array_get(value, i) : value);
        if (text && *text)
            vector_push(&issue->patterns, (struct pattern){.text = arena_string(arena, text)});
    }
}

static void release_issue(struct known_issue *issue)
{
    vector_each (pattern, &issue->patterns)
        pattern_free(pattern);
    vector_free(&issue->patterns);
}

/* One bad issue among a repository's is no reason to ignore the rest. */
static void refuse(struct known_issues *issues, const char *name, const char *reason)
{
    vector_push(&issues->refused, arena_format(&issues->arena, "%s%s%s", name ? name : "", name ? ": " : "", reason));
}

static bool prepare_pattern(struct pattern *pattern, bool is_expression, struct arena *arena, struct error *error)
{
    if (is_expression)
        return pattern_library_load(error) && pattern_compile(pattern, arena, error);
    return !strchr(pattern->text, '\n') || fail(error, "its ErrorMessage has a line end, so it can match no line");
}

static void read_issue(struct known_issues *issues, const json_t *json, const char *name)
{
    struct known_issue issue = {.excludes_console_log = json_is_true(member_in_any_case(json, "ExcludeConsoleLog"))};
    read_patterns(&issue, member_in_any_case(json, "ErrorPattern"), &issues->arena);
    bool is_expression = issue.patterns.count;
    if (!is_expression)
        read_patterns(&issue, member_in_any_case(json, "ErrorMessage"), &issues->arena);
    struct error cause;
    bool usable = issue.patterns.count || fail(&cause, NO_PATTERN);
    vector_each (pattern, &issue.patterns)
        usable = usable && prepare_pattern(pattern, is_expression, &issues->arena, &cause);
    if (usable && issue.patterns.items) {
        issue.name = name ? arena_string(&issues->arena, name) : issue.patterns.items->text;
        vector_push(&issues->list, issue);
    } else {
        refuse(issues, name, cause.message);
        release_issue(&issue);
    }
}

static bool names_a_key(const char *block, size_t length, struct arena *arena)
{
    const char *copy = arena_format(arena, "%.*s", (int)length, block);
    return strcasestr(copy, "ErrorMessage") || strcasestr(copy, "ErrorPattern");
}

/* Other fenced blocks hold logs and stacks, and are passed over. Gives whether any block was meant as a Known Issue. */
static bool read_markdown(struct known_issues *issues, const char *text, const char *name)
{
    bool found = false;
    for (const char *fence = text; (fence = strstr(fence, "```")); fence += strspn(fence, "`")) {
        const char *block = fence + strspn(fence, "`");
        block += strspn(block, "jsonJSONc5 \t\r\n");
        const char *end = strstr(block, "```");
        if (*block != '{' || !names_a_key(block, end ? (size_t)(end - block) : strlen(block), &issues->arena))
            continue;
        json_error_t problem;
        json_t *json = json_loads(block, JSON_DISABLE_EOF_CHECK, &problem);
        if (json)
            read_issue(issues, json, name);
        else
            refuse(issues, name, arena_format(&issues->arena, "its block is not valid JSON: %s", problem.text));
        json_decref(json);
        found = true;
    }
    return found;
}

static void read_json(struct known_issues *issues, const json_t *json)
{
    const char *name = NULL;
    static const char *const name_keys[] = {"title", "url", "html_url"};
    for (size_t i = 0; i < json_array_size(json); i++)
        read_json(issues, json_array_get(json, i));
    if (json_is_array(json))
        return;
    for (size_t i = 0; i < COUNT_OF(name_keys); i++)
        name = json_text_member(json, name_keys[i]) ? json_text_member(json, name_keys[i]) : name;
    const char *body = json_text_member(json, "body");
    if (!body)
        read_issue(issues, json, name);
    else if (!read_markdown(issues, body, name))
        refuse(issues, name, NO_PATTERN);
}

static bool read_text(struct known_issues *issues, const char *text, struct error *error)
{
    size_t count = issues->list.count, refused = issues->refused.count;
    json_error_t problem;
    json_t *json = json_loads(text, 0, &problem);
    if (json)
        read_json(issues, json);
    /* The bodies in a broken list are no Markdown. */
    else if (text[strspn(text, " \t\r\n")] == '{' || starts_with(text, "[{") || !read_markdown(issues, text, NULL))
        return fail(error, "it is not valid JSON: %s, on line %d", problem.text, problem.line);
    json_decref(json);
    bool all_refused = issues->list.count == count && issues->refused.count > refused;
    return !all_refused || fail(error, "%s", issues->refused.items[refused]);
}

bool known_issues_read(struct known_issues *issues, const char *path, struct error *error)
{
    struct bytes contents;
    if (!map_unpacked_text(path, &contents, error))
        return false;
    struct text text = {0};
    bool read = text_append_file(&text, contents, SIZE_MAX, error) && read_text(issues, text_string(&text), error);
    file_unmap(&contents);
    text_free(&text);
    return read;
}

void known_issues_free(struct known_issues *issues)
{
    vector_each (issue, &issues->list)
        release_issue(issue);
    vector_free(&issues->refused);
    vector_free(&issues->list);
    arena_free(&issues->arena);
}
