/* The screen and the keyboard. This is the only file that knows ncurses, and signals. */
#pragma once

#include "tui/line.h"

/* A key is a character, or one of these. */
enum {
    PRESS_NOTHING = 0,
    PRESS_TAB = '\t',
    PRESS_ENTER = '\n',
    PRESS_ESCAPE = 27,
    PRESS_BACKSPACE = 127,
    PRESS_UP = 0x110000,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_BACK_TAB,
    PRESS_DELETE,
    PRESS_F1,
    PRESS_RESIZE,
    PRESS_INTERRUPT, /* Ctrl-C, while it is caught */
    PRESS_HANG_UP,
};

#define PRESS_CONTROL(letter) ((letter) - 'a' + 1)

struct terminal;

/* There can be one at a time. A fatal signal restores the terminal before it ends the process. */
struct terminal *terminal_open(bool colour, struct error *error);
void terminal_close(struct terminal *terminal);
size_t terminal_width(const struct terminal *terminal);
size_t terminal_height(const struct terminal *terminal);

void terminal_erase(struct terminal *terminal);
/* Fills row `y`, leaving out the first `skipped` columns. A `row_ink` other than INK_PLAIN covers the line's own. */
void terminal_draw(struct terminal *terminal, size_t y, size_t x, const struct line *line, size_t skipped,
                   enum ink row_ink);
void terminal_show(struct terminal *terminal);
/* The same, with the cursor visible at column `x` of the last row. */
void terminal_show_cursor(struct terminal *terminal, size_t x);
/* Makes the next terminal_show() send everything again. */
void terminal_forget(struct terminal *terminal);

int terminal_wait_for_key(struct terminal *terminal);
/* Whether Esc, q or Ctrl-C was pressed. It does not wait, and other keys stay for terminal_wait_for_key(). */
bool terminal_cancelled(struct terminal *terminal);
/* While it is caught, one Ctrl-C is a key; a second one before that key is read ends the process. */
void terminal_catch_interrupt(bool caught);
