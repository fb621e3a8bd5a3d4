#include "tui/pane.h"

enum {
    MOST_LINES_TO_A_LINK = 1000,
};

struct line pane_line(const struct pane *pane, size_t index)
{
    struct line line = {0};
    if (index < pane->count)
        pane->fill(pane->context, index, &line);
    return line;
}

static struct link link_at(const struct pane *pane, size_t index)
{
    struct line line = pane_line(pane, index);
    struct link link = line.link;
    line_free(&line);
    return link;
}

struct link pane_link(const struct pane *pane)
{
    return link_at(pane, pane->cursor);
}

void pane_jump(struct pane *pane, size_t index)
{
    pane->cursor = index;
    pane->centre = true;
}

static size_t minus(size_t value, size_t amount)
{
    return value > amount ? value - amount : 0;
}

static size_t at_most(size_t value, size_t limit)
{
    return value < limit ? value : limit;
}

static void scroll_by(struct pane *pane, size_t lines, bool down)
{
    pane->cursor = down ? pane->cursor + lines : minus(pane->cursor, lines);
    pane->top = down ? pane->top + lines : minus(pane->top, lines);
}

static void move_to_link(struct pane *pane, bool down)
{
    for (size_t step = 1; step < pane->count && step <= MOST_LINES_TO_A_LINK; step++) {
        size_t index = (pane->cursor + (down ? step : pane->count - step)) % pane->count;
        if (link_at(pane, index).kind != LINK_NONE) {
            pane_jump(pane, index);
            return;
        }
    }
}

bool pane_move(struct pane *pane, enum request request, size_t width)
{
    size_t sideways = width / 4 + 1;
    switch (request) {
    case REQUEST_UP:
        pane->cursor = minus(pane->cursor, 1);
        break;
    case REQUEST_DOWN:
        pane->cursor++;
        break;
    case REQUEST_PAGE_UP:
    case REQUEST_PAGE_DOWN:
        scroll_by(pane, pane->height, request == REQUEST_PAGE_DOWN);
        break;
    case REQUEST_HALF_UP:
    case REQUEST_HALF_DOWN:
        scroll_by(pane, (pane->height + 1) / 2, request == REQUEST_HALF_DOWN);
        break;
    case REQUEST_FIRST:
        pane->cursor = 0;
        break;
    case REQUEST_LAST:
        pane->cursor = pane->count;
        break;
    case REQUEST_LEFT:
        pane->skipped_columns = minus(pane->skipped_columns, sideways);
        break;
    case REQUEST_RIGHT:
        if (pane->skipped_columns + width < pane->widest + PANE_MARGIN)
            pane->skipped_columns += sideways;
        break;
    case REQUEST_NEXT_STOP:
    case REQUEST_PREVIOUS_STOP:
        move_to_link(pane, request == REQUEST_NEXT_STOP);
        break;
    default:
        return false;
    }
    pane->cursor = at_most(pane->cursor, minus(pane->count, 1));
    return true;
}

static void bring_cursor_into_sight(struct pane *pane)
{
    pane->cursor = at_most(pane->cursor, minus(pane->count, 1));
    if (pane->centre && pane->cursor - pane->top >= pane->height)
        pane->top = minus(pane->cursor, pane->height / 2);
    pane->centre = false;
    pane->top = at_most(at_most(pane->top, pane->cursor), minus(pane->count, pane->height));
    if (pane->cursor >= pane->top + pane->height)
        pane->top = pane->cursor + 1 - pane->height;
}

void pane_draw(struct pane *pane, struct terminal *terminal, size_t y, size_t height, enum pane_focus focus)
{
    if (!height)
        return;
    pane->height = height;
    pane->widest = 0;
    bring_cursor_into_sight(pane);
    struct line sign = {0};
    line_append(&sign, INK_STRONG, ">");
    for (size_t index = pane->top; index < pane->count && index < pane->top + height; index++, y++) {
        struct line line = pane_line(pane, index);
        bool selected = index == pane->cursor && focus != PANE_IDLE;
        enum ink ink = selected && focus == PANE_FOCUSED ? INK_SELECTED : INK_PLAIN;
        if (selected)
            terminal_draw(terminal, y, 0, &sign, 0, ink);
        terminal_draw(terminal, y, PANE_MARGIN, &line, pane->skipped_columns, ink);
        if (line.width > pane->widest)
            pane->widest = line.width;
        line_free(&line);
    }
    line_free(&sign);
}

void pane_write(const struct pane *pane, size_t first, size_t end, struct text *text)
{
    for (size_t index = first; index < end && index < pane->count; index++) {
        struct line line = pane_line(pane, index);
        line_write(&line, text);
        text_append(text, "\n");
        line_free(&line);
    }
}
