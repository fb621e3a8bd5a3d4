/* Stacks as rows of a page. A row's text is made only when it is shown, since source lines cost time. */
#include "clr/types/method.h"
#include "tui/address.h"
#include "tui/page.h"

enum {
    WIDTH_FOR_MODULES = 108,
    WIDTH_FOR_ADDRESSES = 148,
    WIDEST_MODULE = 28,
    FRAMES_MEASURED = 64,
    NUMBER_WIDTH = 3,
    SHORTEST_NAME = 24,
};

struct frame link_frame(struct target *target, struct link link)
{
    return link.exception ? exception_trace_frame(target, &link.exception->items[link.detail])
                          : thread_stack(target, link.thread)->frames.items[link.detail];
}

void append_function_name(struct line *line, enum ink ink, const char *name, size_t end)
{
    size_t room = end > line->width + SHORTEST_NAME ? end - line->width : SHORTEST_NAME;
    struct line fitted = {0};
    const char *parameters = strchr(name, '(');
    if (parameters && parameters > name && parameters[1] != ')' && string_width(name) > room)
        line_format(&fitted, ink, "%.*s(%s)", (int)(parameters - name), name, ellipsis());
    else
        line_append(&fitted, ink, name);
    size_t first = 0;
    for (size_t width = fitted.width; first < fitted.cells.count && width + (first > 0) > room; first++)
        width -= fitted.cells.items[first].width;
    if (first)
        line_append(line, ink, ellipsis());
    if (first < fitted.cells.count)
        line_append_cells(line, fitted.cells.items + first, fitted.cells.count - first);
    line_free(&fitted);
}

static void append_remarks(struct page *page, const struct page_row *row, const struct frame *frame,
                           const struct place *place, struct line *line)
{
    if (row->frames > 1)
        line_format(line, INK_FAINT, " and %zu more", row->frames - 1);
    if (place->file)
        line_format(line, INK_FAINT, "  %s:%" PRIu32, path_name(place->file), place->line);
    if (frame->repeat > 1)
        line_format(line, INK_WARNING, "  x %" PRIu32, frame->repeat);
    if (frame->trust > TRUST_INSTRUCTIONS)
        line_format(line, INK_FAINT, "  (by %s)", frame_trust_name(frame->trust));
    if (link_leads_to_damage(page->browser, row->line.link)) {
        line_append(line, INK_PLAIN, "  ");
        append_damage_warning(page->browser, row->line.link, line);
    }
}

void fill_frame_row(struct page *page, const struct page_row *row, struct line *line)
{
    struct frame frame = link_frame(page->browser->target, row->line.link);
    struct place place = frame_place(page->browser->target, &frame, true);
    enum ink ink = frame.kind == FRAME_MANAGED ? INK_PLAIN : INK_FAINT;
    line_format(line, INK_FAINT, "%*" PRIu64 " ", NUMBER_WIDTH, row->line.link.detail);
    if (page->width >= WIDTH_FOR_ADDRESSES)
        line_format(line, INK_FAINT, " 0x%012" PRIx64 " ", frame.ip);
    if (page->width >= WIDTH_FOR_MODULES) {
        size_t end = line->width + page->module_width + 2;
        line_format(line, INK_FAINT, " %s", place.module ? place.module : "");
        line_column(line, end);
        line_append(line, INK_PLAIN, " ");
    } else if (place.module && (frame.kind == FRAME_NATIVE || !place.name)) {
        line_format(line, INK_FAINT, "%s%s", place.module, place.name ? "!" : "");
    }
    struct line remarks = {0};
    append_remarks(page, row, &frame, &place, &remarks);
    if (place.name)
        append_function_name(line, ink, place.name, page->width > remarks.width ? page->width - remarks.width : 0);
    else if (place.module_offset)
        line_format(line, INK_FAINT, "+0x%" PRIx64, place.module_offset);
    else
        line_format(line, INK_FAINT, " 0x%" PRIx64 "%s", frame.ip,
                    frame.kind == FRAME_MANAGED ? " (managed code)" : "");
    line_append_cells(line, remarks.cells.items, remarks.cells.count);
    line_free(&remarks);
}

static void add_frame_row(struct page *page, struct link link, const struct frame *frame)
{
    link.kind = LINK_FRAME;
    link.address = frame->sp;
    page_add(page, link);
    vector_last(&page->rows)->frames = 1;
    if (frame->kind == FRAME_MANAGED && frame->code && page->start_rank <= START_LIKELY) {
        struct method method;
        if (method_read(page->browser->clr, frame->method, &method) && method.kind != METHOD_DYNAMIC)
            page_offer_start(page, START_LIKELY);
    }
    const char *module =
        page->rows.count <= FRAMES_MEASURED ? frame_place(page->browser->target, frame, false).module : NULL;
    size_t width = module ? string_width(module) : 0;
    if (width > page->module_width)
        page->module_width = width < WIDEST_MODULE ? width : WIDEST_MODULE;
}

static void add_remark(struct page *page, enum ink ink, const char *remark)
{
    line_format(page_add(page, (struct link){0}), ink, "%*s -- %s", NUMBER_WIDTH, "", remark);
}

static void add_interruptions(struct page *page, const struct stack *stack, size_t index, size_t *next)
{
    for (; *next < stack->interruptions.count && stack->interruptions.items[*next].frame <= index; ++*next) {
        const struct interruption *interruption = &stack->interruptions.items[*next];
        struct text text = {0};
        text_format(&text, "%s interrupted frame %zu",
                    interruption->signal.name ? interruption->signal.name : "a fault", interruption->frame);
        if (page->rows.count && interruption->frame == index)
            add_remark(page, INK_WARNING, text_string(&text));
        text_free(&text);
    }
}

/* The module of a native frame without a symbol, or NULL. */
static const char *nameless_module(struct target *target, const struct frame *frame)
{
    struct place place = frame->kind == FRAME_NATIVE ? frame_place(target, frame, false) : (struct place){0};
    return place.name || frame->repeat > 1 ? NULL : place.module;
}

void add_stack_rows(struct page *page, struct thread *thread, bool shortened)
{
    struct target *target = page->browser->target;
    const struct stack *stack = thread_stack(target, thread);
    size_t before = page->rows.count, interruption = 0;
    const char *run = NULL;
    for (size_t i = shortened ? stack->first : 0; i < stack->frames.count; i++) {
        const struct frame *frame = &stack->frames.items[i];
        size_t count = page->rows.count;
        add_interruptions(page, stack, i, &interruption);
        if (stack->left_out && i == stack->frames.count / 2)
            line_format(page_add(page, (struct link){0}), INK_WARNING, "    -- %" PRIu64 " frames are left out",
                        stack->left_out);
        run = count == page->rows.count ? run : NULL;
        if ((shortened && !frame_is_informative(frame)) ||
            (page->hide_native && (frame->kind == FRAME_NATIVE || !frame_is_informative(frame))))
            continue;
        const char *module = shortened ? nameless_module(target, frame) : NULL;
        if (module && module == run)
            vector_last(&page->rows)->frames++;
        else
            add_frame_row(page, (struct link){.thread = thread, .detail = i}, frame);
        run = module;
    }
    if (!thread->os)
        add_remark(page, INK_FAINT, "the dump holds no OS thread for this Thread");
    else if (page->rows.count == before && page->hide_native)
        add_remark(page, INK_FAINT, "no managed frames; m shows the native ones");
    else if (stack->ending)
        add_remark(page, INK_WARNING, stack->ending);
}

void add_trace_rows(struct page *page, const struct exception *exception)
{
    for (size_t i = 0; i < exception->count; i++) {
        struct frame frame = exception_trace_frame(page->browser->target, &exception->items[i]);
        add_frame_row(page, (struct link){.exception = exception, .detail = i}, &frame);
    }
}
