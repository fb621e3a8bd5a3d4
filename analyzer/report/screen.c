/* Fits text to the screen. */
#include "report/screen.h"

static const char ELLIPSIS[] = "...";

static bool continues_character(char byte)
{
    return ((uint8_t)byte & 0xc0) == 0x80;
}

/* How much of the line fits: up to a space, if there is one in the second half. */
static size_t fitting_length(const char *line, size_t length, size_t width)
{
    if (length <= width)
        return length;
    const char *space = memrchr(line, ' ', width + 1);
    if (space && (size_t)(space - line) > width / 2)
        return (size_t)(space - line);
    while (width > 1 && continues_character(line[width]))
        width--;
    return width;
}

void print_wrapped(struct printer *printer, const char *text, size_t column, size_t indent, size_t most_lines)
{
    for (size_t lines = 1;; lines++, column = indent) {
        size_t length = fitting_length(text, strcspn(text, "\r\n"), SCREEN_COLUMNS - sizeof ELLIPSIS - column);
        const char *rest = text + length + strspn(text + length, " \r\n");
        bool last = !*rest || lines == most_lines;
        print(printer, STYLE_PLAIN, "%*s%.*s%s", lines > 1 ? (int)indent : 0, "", (int)length, text,
              last && *rest ? " ..." : "");
        end_line(printer);
        if (last)
            return;
        text = rest;
    }
}

/* Only our own colour codes hold an escape character. They take no room, and are all kept. */
static size_t colour_code_length(const char *at)
{
    return *at == '\033' ? strcspn(at, "m") + 1 : 0;
}

static void append_cut_line(struct text *output, const char *line, const char *end)
{
    size_t width = 0, shown = 0;
    for (const char *at = line; at < end; at += colour_code_length(at) ? colour_code_length(at) : 1)
        width += !colour_code_length(at) && !continues_character(*at);
    for (const char *at = line; at < end; at++) {
        size_t code = colour_code_length(at);
        shown += !code && !continues_character(*at);
        if (code || width <= SCREEN_COLUMNS || shown <= SCREEN_COLUMNS - strlen(ELLIPSIS))
            text_append_bytes(output, at, code ? code : 1);
        at += code ? code - 1 : 0;
    }
    text_append(output, width > SCREEN_COLUMNS ? "...\n" : "\n");
}

void cut_wide_lines(struct text *output, size_t start)
{
    struct text whole = {0};
    text_append(&whole, text_string(output) + start);
    text_truncate(output, start);
    for (const char *line = text_string(&whole), *end; (end = strchr(line, '\n')); line = end + 1) {
        if (end - line <= SCREEN_COLUMNS)
            text_append_bytes(output, line, (size_t)(end - line) + 1);
        else
            append_cut_line(output, line, end);
    }
    text_free(&whole);
}

size_t count_lines(const struct text *output, size_t start)
{
    size_t count = 0;
    for (const char *at = text_string(output) + start; (at = strchr(at, '\n')); at++)
        count++;
    return count;
}
