/* Memory, a word on each line, with what each word points to. */
#include <stdio.h>

#include "tui/address.h"

enum {
    WORD_SIZE = 8,
    REACH = 1 << 16, /* bytes on either side of the address */
    WORDS_SAVED_AROUND = 32,
};

struct memory_view {
    struct view view;
    struct pane pane;
    uint64_t start, focus;
};

static void append_characters(struct line *line, uint64_t word)
{
    char characters[WORD_SIZE + 1] = {0};
    for (size_t i = 0; i < WORD_SIZE; i++, word >>= 8)
        characters[i] = (char)((word & 0xff) >= ' ' && (word & 0xff) <= '~' ? word & 0xff : '.');
    line_append(line, INK_FAINT, characters);
}

static void fill(void *context, size_t index, struct line *line)
{
    struct memory_view *self = context;
    struct browser *browser = self->view.browser;
    uint64_t address = self->start + index * WORD_SIZE, word;
    enum memory_status status = process_read(browser->target->process, address, &word, sizeof word);
    const struct finding *finding = damage_within(browser, address, WORD_SIZE);
    line_format(line, address == self->focus ? INK_STRONG : INK_FAINT, "0x%012" PRIx64 "  ", address);
    if (!memory_readable(status)) {
        line_format(line, INK_FAINT, "(%s)", memory_status_name(status));
        return;
    }
    bool is_pointer = address_is_known(browser, word);
    line_format(line, finding ? INK_DAMAGE : is_pointer ? INK_LINK : word ? INK_PLAIN : INK_FAINT, "%016" PRIx64, word);
    line_append(line, INK_PLAIN, "  ");
    line->link = link_to(is_pointer ? LINK_ADDRESS : LINK_NONE, word);
    if (finding) {
        line->link = (struct link){.kind = LINK_FINDING, .finding = finding, .address = word};
        append_damage(finding, line);
        line_append(line, INK_PLAIN, "  ");
    }
    if (is_pointer)
        append_address_meaning(browser, word, line);
    else if (word)
        append_characters(line, word);
    if (status == MEMORY_FROM_FILE)
        line_append(line, INK_FAINT, "  (from the file)");
}

static struct line describe_cursor(struct memory_view *self)
{
    uint64_t address = self->start + self->pane.cursor * WORD_SIZE;
    struct line line = {0};
    line_format(&line, INK_PLAIN, "  0x%012" PRIx64 "  is: ", address);
    append_address_meaning(self->view.browser, address, &line);
    return line;
}

static void draw(struct view *view, size_t y, size_t height)
{
    if (height > 1) {
        struct line heading = describe_cursor((struct memory_view *)view);
        terminal_draw(view->browser->terminal, y++, 0, &heading, 0, INK_FOCUSED_HEADING);
        line_free(&heading);
        height--;
    }
    view_draw_pane(view, y, height);
}

static void write_view(struct view *view, struct text *text)
{
    struct line heading = describe_cursor((struct memory_view *)view);
    line_write(&heading, text);
    line_free(&heading);
    text_append(text, "\n");
    size_t cursor = view->pane->cursor;
    pane_write(view->pane, cursor > WORDS_SAVED_AROUND ? cursor - WORDS_SAVED_AROUND : 0,
               cursor + WORDS_SAVED_AROUND + 1, text);
}

static void place_around(struct memory_view *self, uint64_t address)
{
    uint64_t last_start = (uint64_t)0 - 2 * (uint64_t)REACH;
    self->start = address < REACH ? 0 : address - REACH < last_start ? address - REACH : last_start;
    self->pane.cursor = (address - self->start) / WORD_SIZE;
}

/* The window of lines follows the cursor, so that scrolling never ends. */
static bool handle(struct view *view, enum request request)
{
    struct memory_view *self = (struct memory_view *)view;
    size_t row = self->pane.cursor - self->pane.top;
    place_around(self, request == REQUEST_FIRST ? self->focus : self->start + self->pane.cursor * WORD_SIZE);
    self->pane.top = self->pane.cursor > row ? self->pane.cursor - row : 0;
    return request == REQUEST_FIRST;
}

static void free_view(struct view *view)
{
    free(view);
}

struct view *memory_view_open(struct browser *browser, uint64_t address)
{
    static const struct view_type TYPE = {
        .draw = draw,
        .handle = handle,
        .write = write_view,
        .free = free_view,
        .hints = "a:address,g:start,/:search,::sos,w:save,t:threads",
        .endless = true,
    };
    struct memory_view *self = allocate(1, sizeof *self);
    self->view = (struct view){.type = &TYPE, .browser = browser, .pane = &self->pane};
    snprintf(self->view.name, sizeof self->view.name, "memory 0x%" PRIx64, address);
    self->pane = (struct pane){.fill = fill, .context = self, .count = 2 * REACH / WORD_SIZE, .centre = true};
    self->focus = address - address % WORD_SIZE;
    place_around(self, self->focus);
    return &self->view;
}
