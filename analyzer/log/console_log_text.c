/* Undoes what terminals, shells and CI systems do to a log on its way to a file. */
#include "log/console_log.h"

enum {
    ESCAPE = 0x1b,
    BELL = 0x07,
    SNIFFED_UNITS = 32,
};

/* Without a byte order mark, UTF-16 shows in text that is mostly ASCII: every other byte is zero. */
static bool has_zero_half(struct bytes contents, size_t zero_half)
{
    size_t units = contents.size / 2 < SNIFFED_UNITS ? contents.size / 2 : SNIFFED_UNITS, ascii = 0;
    for (size_t i = 0; i < units; i++)
        ascii += !contents.data[2 * i + zero_half] && contents.data[2 * i + 1 - zero_half];
    return ascii > units / 2;
}

enum log_encoding console_log_encoding(struct bytes contents)
{
    if (bytes_start_with(contents, "\xff\xfe", 2) || has_zero_half(contents, 1))
        return LOG_UTF16_LITTLE;
    return bytes_start_with(contents, "\xfe\xff", 2) || has_zero_half(contents, 0) ? LOG_UTF16_BIG : LOG_UTF8;
}

static void append_utf16(struct text *text, struct bytes contents, bool big_endian)
{
    uint8_t *units = allocate(contents.size, 1);
    for (size_t i = 0; i < (contents.size & ~(size_t)1); i++)
        units[i] = contents.data[i ^ big_endian];
    size_t start = 0;
    for (size_t end = 0; end + 2 <= contents.size; end += 2) {
        if (units[end] || units[end + 1])
            continue;
        text_append_utf16(text, (struct bytes){units + start, end - start});
        text_append_bytes(text, "", 1);
        start = end + 2;
    }
    text_append_utf16(text, (struct bytes){units + start, contents.size - start});
    free(units);
}

/* These rely on the NUL that ends a text. */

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

/* Test results hold output with its line ends spelled out. A path such as C:\r\native is none. */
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

void console_log_decode(struct bytes contents, struct text *text)
{
    size_t start = text->length;
    enum log_encoding encoding = console_log_encoding(contents);
    if (encoding == LOG_UTF8)
        text_append_bytes(text, contents.data, contents.size);
    else
        append_utf16(text, contents, encoding == LOG_UTF16_BIG);
    if (text->length > start)
        clean(text, start);
}
