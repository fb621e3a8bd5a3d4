/* The first screen: the findings, the threads, and the selected thread's stack. */
#include "target/activity/roles.h"
#include "target/waits/describe.h"
#include "tui/page.h"
#include "tui/prompt.h"

enum {
    WIDEST_NAME = 32,
    WIDE_SCREEN = 110,
    FEWEST_ROWS_WITH_FINDINGS = 9,
    FEWEST_ROWS_WITH_STACK = 5,
};

/* The screen column at which each field of a row ends. */
struct columns {
    size_t count, id, managed_id, name, mode, marks, place;
};

struct threads_view {
    struct view view;
    struct page findings, stack;
    struct pane list;
    size_t findings_height;
    const struct finding *followed; /* the finding whose thread was selected last */
    struct thread *stack_thread;
    size_t name_width, marks_width, id_width;
    struct columns columns;
};

static size_t smaller(size_t one, size_t other)
{
    return one < other ? one : other;
}

static size_t larger(size_t one, size_t other)
{
    return one > other ? one : other;
}

static struct roster *roster_of(const struct threads_view *self)
{
    return &self->view.browser->roster;
}

static size_t digits(uint64_t number)
{
    return number < 10 ? 1 : 1 + digits(number / 10);
}

static const char *name_or_role(const struct threads_view *self, const struct member *member)
{
    return member->name ? member->name : thread_role_name(thread_role(roster_of(self)->target, member->thread));
}

static void measure_members(struct threads_view *self)
{
    self->name_width = strlen("NAME");
    self->id_width = strlen("OS ID");
    vector_each (member, &roster_of(self)->sorted) {
        self->id_width = larger(self->id_width, digits((*member)->thread->os_id));
        self->name_width = larger(self->name_width, string_width(name_or_role(self, *member)));
    }
}

static void measure_marks(struct threads_view *self)
{
    self->marks_width = strlen("STATE");
    vector_each (row, &roster_of(self)->rows) {
        size_t width = 0;
        for (enum mark mark = 0; row->marks >> mark; mark++)
            width += row->marks >> mark & 1 ? strlen(mark_name(mark)) + !!width : 0;
        self->marks_width = larger(self->marks_width, width);
    }
}

static struct columns lay_out_columns(const struct threads_view *self, size_t width)
{
    size_t gap = width >= WIDE_SCREEN ? 2 : 1, threads = roster_of(self)->sorted.count;
    struct columns columns = {.count = roster_of(self)->grouped ? larger(digits(threads), strlen("COUNT")) + gap : 0};
    columns.id = columns.count + self->id_width + gap;
    columns.managed_id = columns.id + larger(digits(threads), strlen("MGD")) + gap;
    columns.name = columns.managed_id + smaller(self->name_width, smaller(WIDEST_NAME, larger(width / 6, 6))) + gap;
    columns.mode = columns.name + (width >= WIDE_SCREEN ? strlen("cooperative") : strlen("coop")) + gap;
    columns.marks = columns.mode + self->marks_width + gap;
    columns.place = width;
    return columns;
}

static void append_number(struct line *line, uint64_t number, size_t start, size_t end, size_t gap)
{
    if (number)
        line_format(line, INK_PLAIN, "%*" PRIu64, (int)(end - start - gap), number);
    line_pad(line, larger(end, line->width + !!number));
}

/* A name of what it waits for may take up to half of the room, and a mere kind only what the place leaves. */
static void append_place_and_wait(struct threads_view *self, const struct member *member, struct line *line)
{
    static const char ARROW[] = " -> ";
    const struct wait_node *awaited = member->awaited;
    const char *label = awaited ? node_label(roster_of(self)->graph, awaited) : NULL;
    size_t end = self->columns.place, room = end > line->width ? end - line->width : 0;
    append_function_name(line, member->stack->runs_managed_code ? INK_PLAIN : INK_FAINT,
                         roster_place(roster_of(self), member),
                         end - (label ? smaller(strlen(ARROW) + string_width(label), room / 2) : 0));
    if (awaited)
        line_format(line, label ? INK_WARNING : INK_FAINT, "%s%s", ARROW,
                    label ? label : wait_kind_name(awaited->kind));
}

static void fill_thread(void *context, size_t index, struct line *line)
{
    struct threads_view *self = context;
    const struct columns *columns = &self->columns;
    const struct roster_row *row = &roster_of(self)->rows.items[index];
    struct thread *thread = row->member->thread;
    size_t gap = columns->id - columns->count - self->id_width;
    line->link = (struct link){.kind = row->count > 1 ? LINK_GROUP : LINK_THREAD, .thread = thread};
    if (columns->count)
        append_number(line, row->count, 0, columns->count, gap);
    append_number(line, thread->os_id, columns->count, columns->id, gap);
    append_number(line, thread->managed ? thread->managed->managed_id : 0, columns->id, columns->managed_id, gap);
    line_append(line, row->member->name ? INK_PLAIN : INK_FAINT, name_or_role(self, row->member));
    line_column(line, columns->name);
    const char *mode = gc_mode_name(thread);
    bool cooperative = thread->managed && thread->managed->cooperative;
    line_format(line, cooperative ? INK_WARNING : INK_FAINT, "%.*s", gap > 1 ? 16 : cooperative ? 4 : 3, mode);
    line_pad(line, columns->mode);
    append_marks(line, row->marks);
    line_pad(line, columns->marks);
    append_place_and_wait(self, row->member, line);
}

static void append_list_status(const struct threads_view *self, struct line *line)
{
    const struct roster *roster = roster_of(self);
    if (roster->filter.length)
        line_format(line, INK_PLAIN, "/%s ", text_string(&roster->filter));
    if (roster->sort != SORT_RELEVANCE)
        line_format(line, INK_PLAIN, "by %s ", sort_name(roster->sort));
    line_format(line, INK_PLAIN, "%zu/%zu ", self->list.cursor + !!self->list.count, self->list.count);
}

static void append_column_names(const struct threads_view *self, struct line *line)
{
    const struct columns *columns = &self->columns;
    const struct {
        const char *name;
        size_t start;
    } names[] = {
        {columns->count ? "COUNT" : "", 0}, {"OS ID", columns->count}, {"MGD", columns->id},
        {"NAME", columns->managed_id},      {"GC", columns->name},     {"STATE", columns->mode},
        {"PLACE", columns->marks},
    };
    size_t margin = line->width;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        line_pad(line, margin + names[i].start);
        line_append(line, INK_PLAIN, names[i].name);
    }
}

static void draw_heading(struct threads_view *self, size_t y, struct line *left, struct line *right, struct pane *pane)
{
    struct terminal *terminal = self->view.browser->terminal;
    size_t width = terminal_width(terminal);
    if (right->width && right->width + 2 < width) {
        line_column(left, width - right->width);
        line_append_cells(left, right->cells.items, right->cells.count);
    }
    terminal_draw(terminal, y, 0, left, 0, self->view.pane == pane ? INK_FOCUSED_HEADING : INK_HEADING);
    line_free(left);
    line_free(right);
}

/* Every finding gets its headline. The first ones also get their details, while there is room. */
static void build_findings_pane(struct page *page, struct browser *browser, size_t width, size_t height)
{
    const struct analysis *analysis = browser->analysis;
    page_reset(page, browser, width);
    if (!analysis->findings.count || analysis->findings.items[0]->severity == SEVERITY_NOTE)
        line_append(page_add(page, (struct link){.kind = LINK_FINDINGS}), INK_STRONG,
                    "no crash, corruption or deadlock found");
    for (size_t i = 0; i < analysis->findings.count; i++) {
        const struct finding *finding = analysis->findings.items[i];
        size_t left = analysis->findings.count - i - 1, before = page->rows.count;
        if (left && before + 1 >= height && i) {
            line_format(page_add(page, (struct link){.kind = LINK_FINDINGS}), INK_FAINT,
                        "and %zu more findings; f lists them", left + 1);
            return;
        }
        bool is_a_cause = finding->severity != SEVERITY_NOTE && finding->kind < FINDING_TRUNCATED;
        add_finding_rows(page, finding, is_a_cause || width == UNLIMITED_WIDTH);
        size_t reserved = smaller(left, larger(height / 3, 1));
        size_t kept = larger(before + 1, height > reserved ? height - reserved : 0);
        if (page->rows.count > kept) {
            while (page->rows.count > kept)
                line_free(&page->rows.items[--page->rows.count].line);
            page->pane.count = kept;
            line_format(&vector_last(&page->rows)->line, INK_FAINT, " %s", ellipsis());
        }
    }
}

static void build_stack_pane(struct page *page, struct browser *browser, struct thread *thread, size_t width)
{
    page_reset(page, browser, width);
    if (!thread)
        return;
    add_thread_summary(page, thread);
    add_stack_rows(page, thread, true);
}

static void follow_selection(struct threads_view *self)
{
    const struct roster *roster = roster_of(self);
    self->list.count = roster->rows.count;
    self->view.thread =
        self->list.cursor < roster->rows.count ? roster->rows.items[self->list.cursor].member->thread : NULL;
}

static void append_stack_title(const struct threads_view *self, struct line *line)
{
    const struct roster *roster = roster_of(self);
    if (!self->view.thread) {
        line_append(line, INK_PLAIN, roster->filter.length ? "no thread matches" : "the dump holds no threads");
        return;
    }
    append_thread_title(self->view.browser, self->view.thread, line);
    if (roster->rows.items[self->list.cursor].count > 1)
        line_format(line, INK_PLAIN, " and %zu more", roster->rows.items[self->list.cursor].count - 1);
}

static void draw_stack(struct threads_view *self, size_t y, size_t height, size_t width)
{
    struct browser *browser = self->view.browser;
    struct pane *pane = &self->stack.pane;
    if (self->stack_thread != self->view.thread || page_is_stale(&self->stack, width)) {
        bool same_thread = self->stack_thread == self->view.thread;
        build_stack_pane(&self->stack, browser, self->stack_thread = self->view.thread, width);
        if (!same_thread)
            pane->cursor = pane->top = pane->skipped_columns = 0;
    }
    bool focused = self->view.pane == pane;
    pane_draw(pane, browser->terminal, y + 1, height - 1, focused ? PANE_FOCUSED : PANE_IDLE);
    struct line left = {0}, right = {0};
    line_pad(&left, PANE_MARGIN);
    append_stack_title(self, &left);
    if (browser->hide_native)
        line_append(&right, INK_PLAIN, "managed only ");
    if (pane->count > pane->top + pane->height)
        line_format(&right, INK_PLAIN, "%zu more below ", pane->count - pane->top - pane->height);
    draw_heading(self, y, &left, &right, pane);
}

static void draw(struct view *view, size_t y, size_t height)
{
    struct threads_view *self = (struct threads_view *)view;
    struct terminal *terminal = view->browser->terminal;
    size_t width = larger(terminal_width(terminal), PANE_MARGIN + 1) - PANE_MARGIN;
    follow_selection(self);
    size_t room = height < FEWEST_ROWS_WITH_FINDINGS ? 0 : height * 3 / 10;
    if (room != self->findings_height || page_is_stale(&self->findings, width))
        build_findings_pane(&self->findings, view->browser, width, self->findings_height = room);
    size_t findings = smaller(room, self->findings.rows.count), rest = height - findings;
    bool has_stack = rest >= FEWEST_ROWS_WITH_STACK;
    if ((view->pane == &self->findings.pane && !findings) || (view->pane == &self->stack.pane && !has_stack))
        view->pane = &self->list;
    pane_draw(&self->findings.pane, terminal, y, findings,
              view->pane == &self->findings.pane ? PANE_FOCUSED : PANE_IDLE);
    y += findings;

    size_t list = has_stack ? smaller(larger(rest * 2 / 5, 3), larger(roster_of(self)->sorted.count, 1) + 1) : rest;
    size_t heading = list > 1;
    self->columns = lay_out_columns(self, width);
    pane_draw(&self->list, terminal, y + heading, list - heading,
              view->pane == &self->list ? PANE_FOCUSED : PANE_MARKED);
    if (heading) {
        struct line left = {0}, right = {0};
        line_pad(&left, PANE_MARGIN);
        append_column_names(self, &left);
        append_list_status(self, &right);
        draw_heading(self, y, &left, &right, &self->list);
    }
    if (has_stack)
        draw_stack(self, y + list, rest - list, width);
}

static bool keep_filtering(void *context, size_t done, size_t total)
{
    return browser_working(context, "filtering", done, total);
}

/* Keeps `thread` selected if it is still there, else selects the first. */
static void list_again(struct threads_view *self, const struct thread *thread)
{
    struct browser *browser = self->view.browser;
    browser_start_work(browser);
    roster_list(&browser->roster, keep_filtering, browser);
    browser_end_work(browser);
    size_t row = thread ? roster_find(&browser->roster, thread) : 0;
    self->list.top = 0;
    pane_jump(&self->list, row == SIZE_MAX ? 0 : row);
    measure_marks(self);
    follow_selection(self);
}

static void set_filter(struct threads_view *self, const char *text, const struct thread *thread)
{
    text_truncate(&roster_of(self)->filter, 0);
    text_append(&roster_of(self)->filter, text);
    list_again(self, thread);
}

void threads_view_select(struct view *view, struct thread *thread)
{
    struct threads_view *self = (struct threads_view *)view;
    struct roster *roster = roster_of(self);
    size_t row = roster_find(roster, thread);
    if (row == SIZE_MAX) {
        set_filter(self, "", thread);
        row = self->list.cursor;
    }
    if (roster->rows.items[row].member->thread != thread) {
        roster->grouped = false;
        list_again(self, thread);
        row = roster_find(roster, thread);
        if (row == SIZE_MAX) {
            set_filter(self, "", thread);
            row = self->list.cursor;
        }
    }
    pane_jump(&self->list, row);
    follow_selection(self);
}

static void filter_changed(void *context, const char *text)
{
    struct threads_view *self = context;
    set_filter(self, text, NULL);
    if (*text && !self->view.browser->message.width)
        browser_say(self->view.browser, INK_FAINT, "%zu of %zu threads", roster_of(self)->matching,
                    roster_of(self)->sorted.count);
}

static void ask_for_filter(struct threads_view *self)
{
    struct browser *browser = self->view.browser;
    struct thread *thread = self->view.thread;
    const char *earlier = arena_string(&browser->arena, text_string(&browser->roster.filter));
    self->view.pane = &self->list;
    browser_say(browser, INK_FAINT, "name, id, state or frame");
    const char *text = prompt_ask(browser, &(struct prompt){"/", &browser->searches, filter_changed, NULL, self});
    if (!text || !*text)
        set_filter(self, text ? text : earlier, thread);
}

static void change_focus(struct threads_view *self, bool forwards)
{
    struct pane *const panes[] = {&self->list, &self->stack.pane, &self->findings.pane};
    size_t index = 0;
    while (index + 1 < COUNT_OF(panes) && panes[index] != self->view.pane)
        index++;
    self->view.pane = panes[(index + (forwards ? 1 : COUNT_OF(panes) - 1)) % COUNT_OF(panes)];
    self->followed = pane_link(&self->findings.pane).finding;
}

static bool move_among_findings(struct threads_view *self, enum request request)
{
    if (!pane_move(self->view.pane, request, terminal_width(self->view.browser->terminal)))
        return false;
    const struct finding *finding = pane_link(self->view.pane).finding;
    if (finding && finding != self->followed && finding->threads.count)
        threads_view_select(&self->view, finding->threads.items[0]);
    self->followed = finding;
    return true;
}

static bool handle(struct view *view, enum request request)
{
    struct threads_view *self = (struct threads_view *)view;
    struct roster *roster = roster_of(self);
    switch (request) {
    case REQUEST_NEXT_STOP:
    case REQUEST_PREVIOUS_STOP:
        change_focus(self, request == REQUEST_NEXT_STOP);
        return true;
    case REQUEST_SEARCH:
        ask_for_filter(self);
        return true;
    case REQUEST_NEXT_MATCH:
    case REQUEST_PREVIOUS_MATCH:
        return pane_move(&self->list, request == REQUEST_NEXT_MATCH ? REQUEST_DOWN : REQUEST_UP, 0);
    case REQUEST_BACK:
        if (view->pane == &self->list && roster->filter.length)
            set_filter(self, "", view->thread);
        view->pane = &self->list;
        return true;
    case REQUEST_GROUP:
        roster->grouped = !roster->grouped;
        list_again(self, view->thread);
        return true;
    case REQUEST_SORT:
        roster_sort(roster, (roster->sort + 1) % SORT_COUNT);
        browser_say(view->browser, INK_PLAIN, "sorted by %s", sort_name(roster->sort));
        list_again(self, NULL);
        return true;
    default:
        return view->pane == &self->findings.pane && move_among_findings(self, request);
    }
}

static void write_line(struct line *line, struct text *text)
{
    text_append(text, "\n");
    line_write(line, text);
    text_append(text, "\n");
    line_free(line);
}

/* Writes all findings, the visible rows of the thread list, and the whole stack. */
static void write_view(struct view *view, struct text *text)
{
    struct threads_view *self = (struct threads_view *)view;
    struct page page = {0};
    struct line line = {0};
    build_findings_pane(&page, view->browser, UNLIMITED_WIDTH, UNLIMITED_WIDTH);
    pane_write(&page.pane, 0, page.pane.count, text);
    self->columns = lay_out_columns(self, UNLIMITED_WIDTH);
    append_column_names(self, &line);
    line_append(&line, INK_PLAIN, "   ");
    append_list_status(self, &line);
    write_line(&line, text);
    pane_write(&self->list, self->list.top, self->list.top + self->list.height, text);
    append_stack_title(self, &line);
    write_line(&line, text);
    build_stack_pane(&page, view->browser, view->thread, UNLIMITED_WIDTH);
    pane_write(&page.pane, 0, page.pane.count, text);
    page_free(&page);
}

static void free_view(struct view *view)
{
    struct threads_view *self = (struct threads_view *)view;
    page_free(&self->findings);
    page_free(&self->stack);
    free(self);
}

struct view *threads_view_open(struct browser *browser)
{
    static const struct view_type TYPE = {
        .draw = draw,
        .handle = handle,
        .write = write_view,
        .free = free_view,
        .hints = "/:filter,e:group,Tab:pane,::sos,o:owner,A:async,m:managed only,s:sort,f:findings,w:save",
    };
    struct threads_view *self = allocate(1, sizeof *self);
    self->view = (struct view){.type = &TYPE, .browser = browser, .name = "threads", .pane = &self->list};
    self->list = (struct pane){.fill = fill_thread, .context = self};
    measure_members(self);
    measure_marks(self);
    follow_selection(self);
    return &self->view;
}
