/* Writes the current view to a new text file, for a bug report. */
#include <errno.h>
#include <stdio.h>

#include "tui/browser.h"

enum {
    MOST_SAVED_FILES = 10000,
};

static void write_trail(const struct view *view, struct text *text)
{
    if (view->parent) {
        write_trail(view->parent, text);
        text_append(text, " > ");
    }
    text_append_escaped(text, view->name);
}

static void write_heading(struct browser *browser, struct text *text)
{
    struct text summary = {0};
    text_format(&summary, "%s   ", path_name(browser->target->dump->path));
    report_summary(browser->target, &summary);
    text_append_escaped(text, text_string(&summary));
    text_format(text, "\nsignature: %s\nview: ", report_signature(browser->analysis));
    write_trail(browser->view, text);
    text_append(text, "\n\n");
    text_free(&summary);
}

void browser_save(struct browser *browser)
{
    char name[32];
    FILE *file;
    int number = 0;
    do {
        snprintf(name, sizeof name, "rtdump-%d.txt", ++number);
        file = fopen(name, "wxe");
    } while (!file && errno == EEXIST && number < MOST_SAVED_FILES);
    if (!file) {
        browser_say(browser, INK_ERROR, "cannot create %s in the current folder: %s", name, strerror(errno));
        return;
    }
    struct text text = {0};
    write_heading(browser, &text);
    browser->view->type->write(browser->view, &text);
    bool written = fputs(text_string(&text), file) >= 0;
    if (fclose(file) == 0 && written)
        browser_say(browser, INK_PLAIN, "saved this view as %s", name);
    else
        browser_say(browser, INK_ERROR, "cannot write %s: %s", name, strerror(errno));
    text_free(&text);
}
