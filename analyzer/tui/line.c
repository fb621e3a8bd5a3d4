#include "tui/line.h"

#include <inttypes.h>
#include <langinfo.h>
#include <limits.h>
#include <stdio.h>

static bool locale_is_utf8(void)
{
    return strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

const char *ellipsis(void)
{
    return locale_is_utf8() ? "\u2026" : "~";
}

static void push(struct line *line, struct cell cell)
{
    vector_push(&line->cells, cell);
    line->width += cell.width;
}

static const char *append_ascii(struct line *line, enum ink ink, const char *string)
{
    for (; *string >= ' ' && *string <= '~'; string++)
        push(line, (struct cell){(uint8_t)*string, 1, (uint8_t)ink});
    return string;
}

/* Joiners and selectors are invisible, and terminals disagree on the width of what they make. */
static bool is_invisible(uint32_t code)
{
    return code == 0x61c || (code >= 0x200b && code <= 0x206f) || (code >= 0xfe00 && code <= 0xfe0f) ||
           code == 0xfeff || code >= 0xe0000;
}

/* `string` is valid UTF-8, since it has been escaped. */
static const char *append_wide(struct line *line, enum ink ink, const char *string)
{
    int32_t decoded;
    size_t size = decode_utf8(string, &decoded);
    uint32_t code = (uint32_t)decoded;
    int width = locale_is_utf8() ? wcwidth((wchar_t)code) : -1;
    if (width > 0 || (width == 0 && line->width && !is_invisible(code))) {
        push(line, (struct cell){(wchar_t)code, (uint8_t)width, (uint8_t)ink});
    } else {
        char escape[16];
        snprintf(escape, sizeof escape, code > 0xffff ? "\\U%08" PRIx32 : "\\u%04" PRIx32, code);
        append_ascii(line, ink, escape);
    }
    return string + (size ? size : 1);
}

void line_append(struct line *line, enum ink ink, const char *string)
{
    string = append_ascii(line, ink, string);
    if (!*string)
        return;
    struct text escaped = {0};
    text_append_escaped(&escaped, string);
    for (string = text_string(&escaped); *(string = append_ascii(line, ink, string));)
        string = append_wide(line, ink, string);
    text_free(&escaped);
}

void line_format(struct line *line, enum ink ink, const char *format, ...)
{
    struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&text, format, arguments);
    va_end(arguments);
    line_append(line, ink, text_string(&text));
    text_free(&text);
}

void line_append_cells(struct line *line, const struct cell *cells, size_t count)
{
    for (size_t i = 0; i < count; i++)
        push(line, cells[i]);
}

void line_pad(struct line *line, size_t column)
{
    while (line->width < column)
        push(line, (struct cell){L' ', 1, INK_PLAIN});
}

static void shorten(struct line *line, size_t count)
{
    while (line->cells.count > count)
        line->width -= line->cells.items[--line->cells.count].width;
}

static size_t cells_that_fit(const struct line *line, size_t width)
{
    size_t count = 0;
    for (size_t used = 0; count < line->cells.count && used + line->cells.items[count].width <= width; count++)
        used += line->cells.items[count].width;
    return count;
}

void line_cut(struct line *line, size_t width)
{
    if (line->width <= width)
        return;
    size_t count = width ? cells_that_fit(line, width - 1) : 0;
    enum ink ink = line->cells.items[count].ink;
    shorten(line, count);
    if (width)
        line_append(line, ink, ellipsis());
}

void line_column(struct line *line, size_t column)
{
    line_cut(line, column - 1);
    line_pad(line, column);
}

bool line_wrap(struct line *line, size_t width, size_t indent, struct line *rest)
{
    if (line->width <= width || width < indent + 8)
        return false;
    const struct cell *cells = line->cells.items;
    size_t fitting = cells_that_fit(line, width), end = fitting;
    while (end > indent && cells[end].character != L' ')
        end--;
    if (end <= indent)
        end = fitting;
    size_t next = end;
    while (next < line->cells.count && cells[next].character == L' ')
        next++;
    *rest = (struct line){.link = line->link};
    line_pad(rest, indent);
    line_append_cells(rest, cells + next, line->cells.count - next);
    shorten(line, end);
    return true;
}

void line_copy(struct line *line, const struct line *source)
{
    line_clear(line);
    line_append_cells(line, source->cells.items, source->cells.count);
    line->link = source->link;
}

void line_clear(struct line *line)
{
    line->cells.count = line->width = 0;
    line->link = (struct link){0};
}

void line_free(struct line *line)
{
    vector_free(&line->cells);
    line_clear(line);
}

void line_write(const struct line *line, struct text *text)
{
    size_t count = line->cells.count;
    while (count && line->cells.items[count - 1].character == L' ')
        count--;
    for (size_t i = 0; i < count; i++) {
        wchar_t character = line->cells.items[i].character;
        char encoded[MB_LEN_MAX] = {(char)character};
        size_t size = character < 0x80 ? 1 : wcrtomb(encoded, character, &(mbstate_t){0});
        if (size <= sizeof encoded)
            text_append_bytes(text, encoded, size);
    }
}

size_t string_width(const char *string)
{
    size_t width = 0;
    while (string[width] >= ' ' && string[width] <= '~')
        width++;
    if (!string[width])
        return width;
    struct line line = {0};
    line_append(&line, INK_PLAIN, string);
    width = line.width;
    line_free(&line);
    return width;
}
