/* Reads a line of text in the last row. */
#pragma once

#include "tui/browser.h"

struct prompt {
    const char *label;
    string_list *history;
    /* Either may be NULL. */
    void (*changed)(void *context, const char *text);
    void (*complete)(void *context, struct text *text);
    void *context;
};

/* The text in UTF-8, which lives as long as the browser; NULL after Esc. */
const char *prompt_ask(struct browser *browser, const struct prompt *prompt);
