/* A scrolling list with one selected line. It asks only for the lines that it shows, so its length costs nothing. */
#pragma once

#include "tui/keys.h"
#include "tui/terminal.h"

enum {
    PANE_MARGIN = 2, /* holds the sign of the selected line */
};

struct pane {
    /* `line` is empty at first. */
    void (*fill)(void *context, size_t index, struct line *line);
    void *context;
    size_t count, cursor;
    size_t top, skipped_columns;
    size_t height, widest; /* as last drawn */
    bool centre;           /* put the cursor in the middle at the next drawing, if it is out of sight */
};

/* The caller frees it. Empty beyond the end. */
struct line pane_line(const struct pane *pane, size_t index);
struct link pane_link(const struct pane *pane);
void pane_jump(struct pane *pane, size_t index);
/* False for a request that is no movement. */
bool pane_move(struct pane *pane, enum request request, size_t width);

enum pane_focus {
    PANE_IDLE,
    PANE_MARKED, /* the selection matters, but the keys go elsewhere */
    PANE_FOCUSED,
};

void pane_draw(struct pane *pane, struct terminal *terminal, size_t y, size_t height, enum pane_focus focus);
/* Appends lines `first` up to `end`. */
void pane_write(const struct pane *pane, size_t first, size_t end, struct text *text);
