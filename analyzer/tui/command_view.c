/* The output of an SOS command. It may have passed through a shell filter, so its addresses are found in its text. */
#include <ctype.h>
#include <stdio.h>

#include "base/budgets.h"
#include "sos/shell.h"
#include "tui/address.h"
#include "tui/page.h"
#include "tui/prompt.h"
#include "tui/shell_filter.h"

enum {
    FEWEST_ADDRESS_DIGITS = 6,
    MOST_ADDRESS_DIGITS = 16,
    TAB_WIDTH = 8,
};

struct commands {
    struct sos *session;
    volatile sig_atomic_t cancel;
};

struct command_view {
    struct view view;
    struct pane pane;
    struct text output;
    VECTOR(size_t) line_ends;
    struct line ending; /* why the output stops short; or empty */
    bool overflowed;
};

/* The next word from `*text` up to `end` that is the address of some memory, or 0. */
static uint64_t next_address(const struct browser *browser, const char **text, const char *end)
{
    while (*text < end) {
        const char *word = *text;
        while (*text < end && isalnum((unsigned char)**text))
            ++*text;
        char *stop = NULL;
        size_t length = (size_t)(*text - word);
        bool may_be = length >= FEWEST_ADDRESS_DIGITS && length <= MOST_ADDRESS_DIGITS + 2;
        uint64_t address = may_be ? strtoull(word, &stop, 16) : 0;
        if (stop == *text && address && address_is_known(browser, address))
            return address;
        *text += !length;
    }
    return 0;
}

void build_choice(struct page *page, struct link link)
{
    page_name(page, "addresses");
    page_heading(page, "%.*s", (int)link.detail, link.text);
    const char *text = link.text;
    for (uint64_t address; (address = next_address(page->browser, &text, link.text + link.detail));) {
        struct line *line = page_add(page, link_to(LINK_ADDRESS, address));
        line_format(line, INK_LINK, "0x%" PRIx64 "  ", address);
        append_address_meaning(page->browser, address, line);
    }
}

static void fill(void *context, size_t index, struct line *line)
{
    struct command_view *self = context;
    if (index == self->line_ends.count) {
        line_copy(line, &self->ending);
        return;
    }
    const char *start = self->output.data + (index ? self->line_ends.items[index - 1] + 1 : 0);
    const char *end = self->output.data + self->line_ends.items[index], *text = start;
    for (const char *tab; (tab = memchr(text, '\t', (size_t)(end - text))); text = tab + 1) {
        line_format(line, INK_PLAIN, "%.*s", (int)(tab - text), text);
        line_pad(line, (line->width / TAB_WIDTH + 1) * TAB_WIDTH);
    }
    line_format(line, INK_PLAIN, "%.*s", (int)(end - text), text);
    text = start;
    line->link = link_to(LINK_ADDRESS, next_address(self->view.browser, &text, end));
    if (next_address(self->view.browser, &text, end)) {
        line->link.kind = LINK_CHOICE;
        line->link.text = start;
        line->link.detail = (uint64_t)(end - start);
    }
}

static bool take_output(void *context, const char *data, size_t size)
{
    struct command_view *self = context;
    self->overflowed = self->output.length + size > MAX_COMMAND_OUTPUT;
    if (self->overflowed)
        return false;
    for (const char *end = data; (end = memchr(end, '\n', size - (size_t)(end - data))); end++)
        vector_push(&self->line_ends, self->output.length + (size_t)(end - data));
    text_append_bytes(&self->output, data, size);
    return browser_working(self->view.browser, "lines", self->line_ends.count, 0);
}

static void report_progress(void *context, const char *activity, uint64_t done, uint64_t total)
{
    struct browser *browser = context;
    if (activity)
        browser->sos->cancel = !browser_working(browser, activity, done, total);
}

static struct sos *session_of(struct browser *browser)
{
    if (!browser->sos) {
        browser->sos = arena_new(&browser->arena, struct commands);
        browser->sos->session = sos_open(browser->target, &(struct sos_options){.finished = browser->analysis,
                                                                                .cancel = &browser->sos->cancel,
                                                                                .progress = report_progress,
                                                                                .progress_context = browser});
    }
    return browser->sos->session;
}

void commands_close(struct browser *browser)
{
    if (browser->sos)
        sos_close(browser->sos->session);
}

static void complete(void *context, struct text *text)
{
    struct browser *browser = context;
    string_list words = sos_complete(session_of(browser), text_string(text));
    if (words.count) {
        const char *first = words.items[0], *last = *vector_last(&words), *space = strrchr(text_string(text), ' ');
        size_t common = 0;
        while (first[common] && first[common] == last[common])
            common++;
        text_truncate(text, space ? (size_t)(space - text->data) + 1 : 0);
        text_format(text, "%.*s%s", (int)common, first, words.count == 1 ? " " : "");
    }
    for (size_t i = 0; words.count > 1 && i < words.count; i++)
        line_format(&browser->message, INK_FAINT, "%s ", words.items[i]);
    vector_free(&words);
}

static void free_view(struct view *view)
{
    struct command_view *self = (struct command_view *)view;
    text_free(&self->output);
    vector_free(&self->line_ends);
    line_free(&self->ending);
    free(self);
}

static enum sos_result run_with_pipe(struct command_view *self, const char *line, struct error *error)
{
    struct browser *browser = self->view.browser;
    struct sos_sink sink = {take_output, self};
    const char *bar = sos_find_bar(line);
    const char *command = bar ? arena_format(&browser->arena, "%.*s", (int)(bar - line), line) : line;
    enum sos_result result = sos_run(session_of(browser), command, sink, error);
    if (!bar || result != SOS_DONE)
        return result;
    struct text input = self->output;
    self->output = (struct text){0};
    self->line_ends.count = 0;
    bool started = shell_filter(browser, bar + 1, &input, sink, error);
    text_free(&input);
    return started ? SOS_DONE : SOS_FAILED;
}

static enum sos_result run(struct command_view *self, const char *command)
{
    struct browser *browser = self->view.browser;
    struct sos *session = session_of(browser);
    struct error error;
    if (browser->view->thread)
        sos_set_current_thread(session, browser->view->thread);
    browser->sos->cancel = false;
    browser_start_work(browser);
    enum sos_result result = run_with_pipe(self, command, &error);
    bool cancelled = !browser_end_work(browser);
    self->view.thread = sos_current_thread(session);
    if (self->output.length && self->output.data[self->output.length - 1] != '\n')
        vector_push(&self->line_ends, self->output.length);
    if (self->overflowed)
        line_format(&self->ending, INK_WARNING, "stopped after %d MiB; rtdump sos prints all of it",
                    MAX_COMMAND_OUTPUT >> 20);
    else if (cancelled)
        line_append(&self->ending, INK_WARNING, "cancelled");
    else if (result == SOS_FAILED || result == SOS_STOPPED)
        line_append(&self->ending, INK_ERROR, error.message);
    self->pane.count = self->line_ends.count + (self->ending.width > 0);
    return result;
}

void command_view_ask(struct browser *browser)
{
    static const struct view_type TYPE = {
        .draw = view_draw_pane,
        .write = view_write_pane,
        .free = free_view,
        .hints = "::sos,/:search,n:next match,w:save,t:threads,h l:sideways,v:memory",
    };
    browser_say(browser, INK_FAINT, "an SOS command, such as help; Tab completes");
    const char *command = prompt_ask(browser, &(struct prompt){":", &browser->commands, NULL, complete, browser});
    if (!command || !command[strspn(command, " ")])
        return;
    struct command_view *self = allocate(1, sizeof *self);
    self->view = (struct view){.type = &TYPE, .browser = browser, .pane = &self->pane};
    self->pane = (struct pane){.fill = fill, .context = self};
    snprintf(self->view.name, sizeof self->view.name, ":%s", command);
    browser->quitting = run(self, command) == SOS_EXIT;
    if (self->ending.width)
        line_copy(&browser->message, &self->ending);
    if (self->line_ends.count) {
        browser_push(browser, &self->view);
        return;
    }
    if (!self->ending.width)
        browser_say(browser, INK_PLAIN, "%s printed nothing", command);
    if (self->view.thread && browser->view == browser->root && self->view.thread != browser->root->thread)
        threads_view_select(browser->root, self->view.thread);
    free_view(&self->view);
}
