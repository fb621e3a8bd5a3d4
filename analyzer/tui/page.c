#include "tui/page.h"

#include <stdio.h>

#include "tui/address.h"

static void fill(void *context, size_t index, struct line *line)
{
    struct page *page = context;
    const struct page_row *row = &page->rows.items[index];
    line_copy(line, &row->line);
    if (row->frames)
        fill_frame_row(page, row, line);
}

void page_free(struct page *page)
{
    vector_each (row, &page->rows)
        line_free(&row->line);
    vector_free(&page->rows);
}

void page_reset(struct page *page, struct browser *browser, size_t width)
{
    page_free(page);
    *page = (struct page){.browser = browser, .width = width, .hide_native = browser->hide_native, .pane = page->pane};
    page->pane.fill = fill;
    page->pane.context = page;
    page->pane.count = 0;
}

bool page_is_stale(const struct page *page, size_t width)
{
    return !page->browser || page->width != width || page->hide_native != page->browser->hide_native;
}

struct line *page_add(struct page *page, struct link link)
{
    vector_push(&page->rows, (struct page_row){.line.link = link});
    page->pane.count = page->rows.count;
    if (link.kind != LINK_NONE)
        page_offer_start(page, link_leads_to_damage(page->browser, link) ? START_TOWARDS_DAMAGE : START_ANYWHERE);
    return &vector_last(&page->rows)->line;
}

void page_gap(struct page *page)
{
    if (page->rows.count)
        page_add(page, (struct link){0});
}

void page_wrap(struct page *page, size_t indent)
{
    indent = indent * 2 < page->width ? indent : 2;
    for (struct line rest; line_wrap(&vector_last(&page->rows)->line, page->width, indent, &rest);)
        *page_add(page, (struct link){0}) = rest;
}

void page_offer_start(struct page *page, enum start_rank rank)
{
    if ((int)rank >= page->start_rank) {
        page->start_rank = (int)rank + 1;
        page->start = page->rows.count - 1;
    }
}

static void append_formatted(struct line *line, enum ink ink, const char *format, va_list arguments)
{
    struct text text = {0};
    text_vformat(&text, format, arguments);
    line_append(line, ink, text_string(&text));
    text_free(&text);
}

void page_name(struct page *page, const char *format, ...)
{
    struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&text, format, arguments);
    va_end(arguments);
    snprintf(page->name, sizeof page->name, "%s", text_string(&text));
    text_free(&text);
}

void page_heading(struct page *page, const char *format, ...)
{
    page_gap(page);
    va_list arguments;
    va_start(arguments, format);
    append_formatted(page_add(page, (struct link){0}), INK_STRONG, format, arguments);
    va_end(arguments);
    page_wrap(page, 2);
}

struct line *page_label(struct page *page, const char *label, struct link link)
{
    struct line *line = page_add(page, link);
    line_append(line, link.kind == LINK_NONE ? INK_FAINT : INK_LINK, label);
    line_pad(line, line->width < LABEL_WIDTH ? LABEL_WIDTH : line->width + 1);
    return line;
}

void page_fact(struct page *page, const char *label, struct link link, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append_formatted(page_label(page, label, link), INK_PLAIN, format, arguments);
    va_end(arguments);
    page_wrap(page, LABEL_WIDTH);
}

void page_pointer(struct page *page, const char *label, enum link_kind kind, uint64_t address)
{
    if (!address)
        return;
    struct link link = link_to(kind, address);
    struct line *line = page_label(page, label, link);
    line_format(line, INK_PLAIN, "0x%" PRIx64 "  ", address);
    append_damage_warning(page->browser, link, line);
    append_address_meaning(page->browser, address, line);
}

struct page_view {
    struct view view;
    struct link link;
    struct page page;
};

static void build(struct page *page, struct browser *browser, struct link link, size_t width)
{
    static void (*const BUILDERS[LINK_KIND_COUNT])(struct page *, struct link) = {
        [LINK_HELP] = build_help,
        [LINK_FINDINGS] = build_findings,
        [LINK_FINDING] = build_finding,
        [LINK_THREAD] = build_thread,
        [LINK_GROUP] = build_group,
        [LINK_ASYNC_STACKS] = build_async_stacks,
        [LINK_ASYNC_STACK] = build_async_stack,
        [LINK_HOLDERS] = build_holders,
        [LINK_FRAME] = build_frame,
        [LINK_METHOD] = build_method,
        [LINK_CHUNK] = build_chunk,
        [LINK_METHOD_TABLE] = build_method_table,
        [LINK_CLASS] = build_class,
        [LINK_PRECODE] = build_precode,
        [LINK_MODULE] = build_module,
        [LINK_RUNTIME_THREAD] = build_runtime_thread,
        [LINK_THREAD_STORE] = build_thread_store,
        [LINK_EXCEPTION] = build_exception,
        [LINK_OBJECT] = build_object,
        [LINK_STRUCT] = build_struct,
        [LINK_CHOICE] = build_choice,
    };
    page_reset(page, browser, width);
    BUILDERS[link.kind](page, link);
}

static size_t text_width(const struct browser *browser)
{
    size_t width = terminal_width(browser->terminal);
    return width > PANE_MARGIN ? width - PANE_MARGIN : 1;
}

static void draw(struct view *view, size_t y, size_t height)
{
    struct page_view *self = (struct page_view *)view;
    if (page_is_stale(&self->page, text_width(view->browser)))
        build(&self->page, view->browser, self->link, text_width(view->browser));
    view_draw_pane(view, y, height);
}

static void write_page(struct view *view, struct text *text)
{
    struct page page = {0};
    build(&page, view->browser, ((struct page_view *)view)->link, UNLIMITED_WIDTH);
    pane_write(&page.pane, 0, page.pane.count, text);
    page_free(&page);
}

static void free_view(struct view *view)
{
    page_free(&((struct page_view *)view)->page);
    free(view);
}

struct view *page_view_open(struct browser *browser, struct link link)
{
    static const struct view_type TYPE = {
        .draw = draw,
        .write = write_page,
        .free = free_view,
        .hints = "Tab:next,v:memory,/:search,::sos,w:save,t:threads,m:managed only,f:findings,a:address",
    };
    struct page_view *self = allocate(1, sizeof *self);
    self->view = (struct view){.type = &TYPE, .pane = &self->page.pane, .thread = link.thread};
    self->link = link;
    build(&self->page, browser, link, text_width(browser));
    memcpy(self->view.name, self->page.name, sizeof self->view.name);
    pane_jump(&self->page.pane, self->page.start);
    return &self->view;
}
