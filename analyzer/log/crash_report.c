#include "log/crash_report.h"

#include "base/budgets.h"
#include "base/file.h"
#include "log/console_log.h"

/* Where the value of the first member called `key` begins, or NULL. */
static const char *find_value(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *at = text; (at = strchr(at, '"')); at++) {
        if (strncmp(at + 1, key, length) != 0 || at[1 + length] != '"')
            continue;
        const char *colon = at + length + 2 + strspn(at + length + 2, " \t\n");
        if (*colon == ':')
            return colon + 1 + strspn(colon + 1, " \t\n");
    }
    return NULL;
}

static bool ends_string(const char *quote)
{
    const char *next = quote + 1 + strspn(quote + 1, " \t");
    if (*next == ',')
        next += 1 + strspn(next + 1, " \t");
    return !*next || *next == '\n' || *next == '}' || (*next == '"' && memchr(quote, ',', (size_t)(next - quote)));
}

static const char *find_string(const char *text, const char *key, struct arena *arena)
{
    const char *start = find_value(text, key);
    if (!start || *start++ != '"')
        return NULL;
    int length = 0;
    while (length < MAX_LOG_MESSAGE_LENGTH && start[length] && !(start[length] == '"' && ends_string(start + length)))
        length++;
    while (length && start[length - 1] == ' ')
        length--;
    return length ? arena_format(arena, "%.*s", length, start) : NULL;
}

/* A thread's members follow its "crashed", up to that of the next thread. */
static const char *cut_out_crashed_thread(struct text *text)
{
    for (const char *value = text_string(text); (value = find_value(value, "crashed"));) {
        if (!starts_with(value + (*value == '"'), "true"))
            continue;
        const char *next = find_value(value, "crashed");
        if (next)
            text_truncate(text, (size_t)(next - text->data));
        return value;
    }
    return "";
}

bool crash_report_read(const char *path, struct arena *arena, struct crash_report *report)
{
    struct bytes contents;
    *report = (struct crash_report){0};
    if (!file_map(path, &contents, NULL))
        return false;
    struct text text = {0};
    console_log_decode(contents.size > MAX_CRASH_REPORT_SIZE ? bytes_slice(contents, 0, MAX_CRASH_REPORT_SIZE)
                                                             : contents,
                       SIZE_MAX, &text, NULL);
    file_unmap(&contents);
    const char *thread = cut_out_crashed_thread(&text);
    report->exception_type = find_string(thread, "managed_exception_type", arena);
    report->method = find_string(thread, "method_name", arena);
    text_free(&text);
    return true;
}
