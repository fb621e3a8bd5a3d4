/* A line of styled characters. All text gets to the screen through here, where it is escaped and measured. */
#pragma once

#include <wchar.h>

#include "base/text.h"
#include "base/vector.h"
#include "tui/link.h"

enum ink {
    INK_PLAIN,
    INK_STRONG,
    INK_FAINT,
    INK_ERROR,
    INK_WARNING,
    INK_NOTE,
    INK_LINK,
    INK_DAMAGE,
    INK_EXPECTED,
    /* Of whole rows. */
    INK_TITLE,
    INK_HEADING,
    INK_FOCUSED_HEADING,
    INK_SELECTED,
    INK_COUNT,
};

struct cell {
    wchar_t character;
    uint8_t width, ink;
};

/* A zeroed one is empty. */
struct line {
    VECTOR(struct cell) cells;
    size_t width; /* in columns */
    struct link link;
};

/* Takes UTF-8. What the locale cannot show, and what would steer a terminal, becomes \x1b or \u4e16. */
void line_append(struct line *line, enum ink ink, const char *string);
void line_format(struct line *line, enum ink ink, const char *format, ...) PRINTF_LIKE(3);
void line_append_cells(struct line *line, const struct cell *cells, size_t count);
/* Adds spaces up to the column. */
void line_pad(struct line *line, size_t column);
/* Ends a longer line in an ellipsis. */
void line_cut(struct line *line, size_t width);
/* Cuts or pads what precedes, so that the next text starts at the column, after a space. */
void line_column(struct line *line, size_t column);
/* Moves what does not fit the width to `rest`, breaking at a space after `indent` if there is one. */
bool line_wrap(struct line *line, size_t width, size_t indent, struct line *rest);
void line_copy(struct line *line, const struct line *source);
void line_clear(struct line *line);
void line_free(struct line *line);

/* Appends it in the locale's encoding, without trailing spaces. */
void line_write(const struct line *line, struct text *text);
size_t string_width(const char *string);
const char *ellipsis(void);
