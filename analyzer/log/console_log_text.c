/* Undoes what terminals, shells and CI systems do to a log on its way to a file. */
#include "base/encoding.h"
#include "base/json.h"
#include "log/console_log.h"

enum {
    ESCAPE = 0x1b,
    BELL = 0x07,
};

static const char *skip_escape_sequence(const char *at)
{
    if (at[1] == '[') {
        for (at += 2; *at >= ' ' && *at <= '?';)
            at++;
        return *at >= '@' && *at <= '~' ? at + 1 : at;
    }
    if (at[1] == ']') {
        at += 2 + strcspn(at + 2, "\a\x1b\n");
        return *at == BELL ? at + 1 : at;
    }
    for (at++; *at >= ' ' && *at <= '/';)
        at++;
    return *at >= '0' && *at <= '~' ? at + 1 : at;
}

/* The length of a line end that a test runner has spelled as \r\n, or 0. A path such as C:\r\native has none. */
static size_t spelled_line_end(const char *at)
{
    if (starts_with(at, "\\r\\n") && !(at[4] >= 'a' && at[4] <= 'z'))
        return 4;
    return starts_with(at, "\\n    ") ? 2 : 0;
}

static void clean(struct text *text, size_t start)
{
    const char *at = text->data + start, *end = text->data + text->length;
    char *out = text->data + start;
    while (at < end) {
        size_t plain = strcspn(at, "\r\x1b\\\xef");
        memmove(out, at, plain);
        out += plain;
        at += plain;
        if (at == end)
            break;
        if (*at == ESCAPE) {
            at = skip_escape_sequence(at);
        } else if (starts_with(at, "\xef\xbb\xbf")) {
            at += 3;
        } else if (*at == '\r') {
            at += strspn(at, "\r");
            at += *at == '\n';
            *out++ = '\n';
        } else if (spelled_line_end(at)) {
            at += spelled_line_end(at);
            *out++ = '\n';
        } else {
            *out++ = *at++;
        }
    }
    text_truncate(text, (size_t)(out - text->data));
}

/* Docker's json-file driver keeps a line's end in "log"; journalctl -o json gives none in "MESSAGE". */
static bool append_json_line(struct text *text, const char *line, size_t length)
{
    json_t *json = *line == '{' ? json_loadb(line, length, 0, NULL) : NULL;
    const char *docker = json_string_value(json_object_get(json, "log"));
    const char *journal = json_string_value(json_object_get(json, "MESSAGE"));
    bool wrapped = docker || journal;
    if (wrapped)
        text_format(text, "%s%s", docker ? docker : journal, docker ? "" : "\n");
    json_decref(json);
    return wrapped;
}

static void unwrap_json_lines(struct text *text, size_t start)
{
    const char *line = text->data + start, *end = text->data + text->length;
    if (!strstr(line, "{\"log\":") && !strstr(line, "\"MESSAGE\""))
        return;
    struct text unwrapped = {0};
    text_append_bytes(&unwrapped, text->data, start);
    while (line < end) {
        const char *line_end = memchr(line, '\n', (size_t)(end - line));
        size_t length = (size_t)((line_end ? line_end + 1 : end) - line);
        if (!append_json_line(&unwrapped, line, length))
            text_append_bytes(&unwrapped, line, length);
        line += length;
    }
    text_free(text);
    *text = unwrapped;
}

bool console_log_decode(struct bytes contents, size_t most, struct text *text, struct error *error)
{
    size_t start = text->length;
    if (!text_append_file(text, contents, most, error))
        return false;
    if (text->length > start) {
        unwrap_json_lines(text, start);
        clean(text, start);
    }
    return true;
}
