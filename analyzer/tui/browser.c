#include "tui/browser.h"

#include "base/clock.h"
#include "target/memory/usage.h"
#include "tui/address.h"
#include "tui/page.h"
#include "tui/prompt.h"
#include "tui/tui.h"

enum {
    PROGRESS_MILLISECONDS = 50,
};

void browser_push(struct browser *browser, struct view *view)
{
    view->browser = browser;
    view->parent = browser->view;
    if (!view->thread && view->parent)
        view->thread = view->parent->thread;
    browser->view = view;
}

void browser_pop(struct browser *browser)
{
    struct view *view = browser->view;
    browser->view = view->parent;
    view->type->free(view);
}

void browser_open(struct browser *browser, struct link link)
{
    if (link.kind == LINK_ADDRESS)
        link = address_link(browser, link.address);
    if (link.kind == LINK_MEMORY)
        browser_push(browser, memory_view_open(browser, link.address));
    else if (link.kind != LINK_NONE)
        browser_push(browser, page_view_open(browser, link));
}

void browser_say(struct browser *browser, enum ink ink, const char *format, ...)
{
    struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&text, format, arguments);
    va_end(arguments);
    line_clear(&browser->message);
    line_append(&browser->message, ink, text_string(&text));
    text_free(&text);
}

void view_draw_pane(struct view *view, size_t y, size_t height)
{
    pane_draw(view->pane, view->browser->terminal, y, height, PANE_FOCUSED);
}

void view_write_pane(struct view *view, struct text *text)
{
    pane_write(view->pane, 0, view->pane->count, text);
}

/* The trail names as many of the latest views as fit the width. */
static void append_trail(struct line *line, const struct view *view, size_t room)
{
    size_t needed = strlen(view->name) + strlen(" > ");
    if (view->parent) {
        if (room >= needed + strlen(view->parent->name) + strlen("... > "))
            append_trail(line, view->parent, room - needed);
        else
            line_append(line, INK_PLAIN, ellipsis());
        line_append(line, INK_PLAIN, " > ");
    }
    line_append(line, INK_PLAIN, view->name);
}

static void draw_title(struct browser *browser)
{
    const struct view *view = browser->view;
    size_t width = terminal_width(browser->terminal);
    struct line line = {0}, position = {0};
    line_append(&line, INK_PLAIN, " ");
    if (view->parent) {
        if (!view->type->endless)
            line_format(&position, INK_PLAIN, " %zu/%zu ", view->pane->cursor + !!view->pane->count, view->pane->count);
        size_t room = width > position.width + 2 ? width - position.width : 2;
        append_trail(&line, view, room - 2);
        line_column(&line, room);
        line_append_cells(&line, position.cells.items, position.cells.count);
    } else {
        struct text summary = {0};
        report_summary(browser->target, &summary);
        line_format(&line, INK_PLAIN, "%s  %s", path_name(browser->target->dump->path), text_string(&summary));
        text_free(&summary);
    }
    terminal_draw(browser->terminal, 0, 0, &line, 0, INK_TITLE);
    line_free(&line);
    line_free(&position);
}

void browser_draw(struct browser *browser)
{
    size_t height = terminal_height(browser->terminal);
    terminal_erase(browser->terminal);
    browser->view->type->draw(browser->view, 1, height > 2 ? height - 2 : 0);
    draw_title(browser);
}

/* Leaves out the hints that do not fit the width. */
static void append_hints(struct line *line, const char *hints, size_t width)
{
    for (; hints; hints = strchr(hints, ',') ? strchr(hints, ',') + 1 : NULL) {
        size_t length = strcspn(hints, ","), key_length = 1 + strcspn(hints + 1, ":");
        if (line->width + length + 2 <= width) {
            line_append(line, INK_PLAIN, " ");
            line_format(line, INK_LINK, "%.*s", (int)key_length, hints);
            line_format(line, INK_PLAIN, " %.*s ", (int)(length - key_length - 1), hints + key_length + 1);
        }
    }
}

static void draw_footer(struct browser *browser)
{
    static const char LAST_HINTS[] = "?:keys,q:quit";
    size_t width = terminal_width(browser->terminal);
    size_t room = width > sizeof LAST_HINTS + 2 ? width - sizeof LAST_HINTS - 2 : 0;
    struct line line = {0};
    if (browser->message.width) {
        line_copy(&line, &browser->message);
    } else {
        append_hints(&line, browser->view->parent ? "Enter:open,Esc:back" : "Enter:open", room);
        if (browser->damages.count)
            append_hints(&line, "x:bad word", room);
        append_hints(&line, browser->view->type->hints, room);
        append_hints(&line, LAST_HINTS, width + 1);
    }
    terminal_draw(browser->terminal, terminal_height(browser->terminal) - 1, 0, &line, 0, INK_PLAIN);
    line_free(&line);
}

static void show(struct browser *browser)
{
    browser_draw(browser);
    draw_footer(browser);
    terminal_show(browser->terminal);
}

void browser_start_work(struct browser *browser)
{
    browser->work.next_report = clock_milliseconds() + PROGRESS_MILLISECONDS;
    browser->work.cancelled = false;
    terminal_catch_interrupt(true);
}

bool browser_end_work(struct browser *browser)
{
    terminal_catch_interrupt(false);
    if (browser->work.cancelled)
        browser_say(browser, INK_WARNING, "cancelled");
    return !browser->work.cancelled;
}

bool browser_working(struct browser *browser, const char *activity, uint64_t done, uint64_t total)
{
    if (browser->work.cancelled || clock_milliseconds() < browser->work.next_report)
        return !browser->work.cancelled;
    struct line line = {0};
    line_format(&line, INK_WARNING, "%s: %" PRIu64, activity,
                total ? (uint64_t)(100.0 * (double)done / (double)total) : done);
    line_format(&line, INK_WARNING, "%s   Esc cancels", total ? "%" : "");
    terminal_draw(browser->terminal, terminal_height(browser->terminal) - 1, 0, &line, 0, INK_PLAIN);
    terminal_show(browser->terminal);
    line_free(&line);
    browser->work.cancelled = terminal_cancelled(browser->terminal);
    browser->work.next_report = clock_milliseconds() + PROGRESS_MILLISECONDS;
    return !browser->work.cancelled;
}

static bool line_matches(const struct pane *pane, size_t index, const char *wanted)
{
    struct line line = pane_line(pane, index);
    struct text text = {0};
    line_write(&line, &text);
    bool matches = strcasestr(text_string(&text), wanted);
    text_free(&text);
    line_free(&line);
    return matches;
}

static void find_match(struct browser *browser, size_t first_step, bool down)
{
    struct pane *pane = browser->view->pane;
    const char *wanted = text_string(&browser->search);
    if (!*wanted) {
        browser_say(browser, INK_WARNING, "nothing was searched for yet; press /");
        return;
    }
    browser_say(browser, INK_WARNING, "not found: %s", wanted);
    browser_start_work(browser);
    for (size_t step = 0; step < pane->count && browser_working(browser, "searching", step, pane->count); step++) {
        size_t index = (pane->cursor + (down ? first_step + step : pane->count - first_step - step)) % pane->count;
        if (line_matches(pane, index, wanted)) {
            pane_jump(pane, index);
            line_clear(&browser->message);
            break;
        }
    }
    browser_end_work(browser);
}

static void search(struct browser *browser)
{
    const char *text = prompt_ask(browser, &(struct prompt){.label = "/", .history = &browser->searches});
    if (!text)
        return;
    if (*text) {
        text_truncate(&browser->search, 0);
        text_append(&browser->search, text);
    }
    find_match(browser, !*text, true);
}

static void go_to_address(struct browser *browser)
{
    const char *text = prompt_ask(browser, &(struct prompt){.label = "address: ", .history = &browser->addresses});
    if (!text || !*text)
        return;
    char *end;
    uint64_t address = strtoull(text, &end, 16);
    if (end == text || end[strspn(end, " ")])
        browser_say(browser, INK_WARNING, "%s is not an address in hex", text);
    else
        browser_open(browser, (struct link){.kind = LINK_ADDRESS, .address = address});
}

static void open_selection(struct browser *browser)
{
    struct link link = pane_link(browser->view->pane);
    if (link.kind == LINK_NONE)
        browser_say(browser, INK_WARNING, "this line names nothing to open");
    browser_open(browser, link);
}

static void view_memory(struct browser *browser)
{
    struct link link = pane_link(browser->view->pane);
    if (link.address)
        browser_open(browser, link_to(LINK_MEMORY, link.address));
    else if (link.thread && link.thread->os)
        browser_open(browser, link_to(LINK_MEMORY, link.thread->os->registers.value[browser->target->dump->arch->sp]));
    else
        browser_say(browser, INK_WARNING, "this line names no address; a asks for one");
}

static void show_damage(struct browser *browser)
{
    if (!browser->damages.count) {
        browser_say(browser, INK_WARNING, "no finding names a corrupted word");
        return;
    }
    if (browser->view == browser->root)
        browser->next_damage = 0;
    size_t index = browser->next_damage++ % browser->damages.count;
    browser_open(browser, damage_link(browser, browser->damages.items[index]));
    if (browser->damages.count > 1)
        browser_say(browser, INK_PLAIN, "word %zu of %zu; x shows the next", index + 1, browser->damages.count);
}

static void back_to_threads(struct browser *browser, struct thread *thread)
{
    while (browser->view != browser->root)
        browser_pop(browser);
    if (thread)
        threads_view_select(browser->root, thread);
}

static void go_to_owner(struct browser *browser)
{
    struct thread *thread = browser->view->thread;
    const struct member *member = thread ? roster_member(&browser->roster, thread) : NULL;
    struct thread *owner = member && member->awaited ? node_owner(member->node) : NULL;
    if (!member || !member->awaited || !(member->awaited->address || member->awaited->needs)) {
        browser_say(browser, INK_WARNING, "this thread is not known to wait for a lock or a task");
    } else if (owner) {
        back_to_threads(browser, owner);
        browser_say(browser, INK_PLAIN, "thread %" PRIu64 " %s thread %" PRIu64 " waits for", owner->os_id,
                    member->awaited->kind == WAIT_JOIN         ? "is the one whose end"
                    : wait_kind_is_lock(member->awaited->kind) ? "holds the lock that"
                                                               : "is behind what",
                    thread->os_id);
    } else if (link_to_async(browser, member->awaited).kind) {
        browser_open(browser, link_to_async(browser, member->awaited));
    } else {
        browser_say(browser, INK_WARNING, "no thread in the dump owns what this one waits for");
    }
}

static void handle(struct browser *browser, enum request request)
{
    struct view *view = browser->view;
    if ((view->type->handle && view->type->handle(view, request)) ||
        pane_move(view->pane, request, terminal_width(browser->terminal)))
        return;
    switch (request) {
    case REQUEST_OPEN:
        open_selection(browser);
        break;
    case REQUEST_BACK:
        if (view->parent)
            browser_pop(browser);
        break;
    case REQUEST_THREADS:
        back_to_threads(browser, view->thread);
        break;
    case REQUEST_FINDINGS:
    case REQUEST_HELP:
        browser_open(browser, (struct link){.kind = request == REQUEST_HELP ? LINK_HELP : LINK_FINDINGS});
        break;
    case REQUEST_ASYNC:
        browser_open(browser, (struct link){.kind = LINK_ASYNC_STACKS});
        break;
    case REQUEST_HOLDERS:
        holders_open(browser);
        break;
    case REQUEST_DAMAGE:
        show_damage(browser);
        break;
    case REQUEST_MEMORY:
        view_memory(browser);
        break;
    case REQUEST_ADDRESS:
        go_to_address(browser);
        break;
    case REQUEST_SEARCH:
        search(browser);
        break;
    case REQUEST_NEXT_MATCH:
    case REQUEST_PREVIOUS_MATCH:
        find_match(browser, 1, request == REQUEST_NEXT_MATCH);
        break;
    case REQUEST_NATIVE:
        browser->hide_native = !browser->hide_native;
        browser_say(browser, INK_PLAIN, "native frames are %s", browser->hide_native ? "hidden" : "shown");
        break;
    case REQUEST_GROUP:
    case REQUEST_SORT:
        browser_say(browser, INK_WARNING, "that key is for the thread list; t goes there");
        break;
    case REQUEST_OWNER:
        go_to_owner(browser);
        break;
    case REQUEST_COMMAND:
        command_view_ask(browser);
        break;
    case REQUEST_SAVE:
        browser_save(browser);
        break;
    case REQUEST_REDRAW:
        terminal_forget(browser->terminal);
        break;
    case REQUEST_QUIT:
        browser->quitting = true;
        break;
    default:
        break;
    }
}

static void close_browser(struct browser *browser)
{
    terminal_close(browser->terminal);
    while (browser->view)
        browser_pop(browser);
    commands_close(browser);
    memory_usage_free(browser->usage);
    roster_close(&browser->roster);
    line_free(&browser->message);
    text_free(&browser->search);
    vector_free(&browser->searches);
    vector_free(&browser->addresses);
    vector_free(&browser->commands);
    vector_free(&browser->damages);
    map_free(&browser->sources);
    map_free(&browser->identities);
    arena_free(&browser->arena);
}

bool tui_run(struct analysis *analysis, bool colour, struct error *error)
{
    struct browser browser = {.analysis = analysis, .target = analysis->target, .clr = analysis->target->clr};
    browser.terminal = terminal_open(colour, error);
    if (!browser.terminal)
        return false;
    roster_open(&browser.roster, analysis);
    vector_each (finding, &analysis->findings)
        if ((*finding)->damage.address && (*finding)->severity != SEVERITY_NOTE)
            vector_push(&browser.damages, *finding);
    browser.root = threads_view_open(&browser);
    browser_push(&browser, browser.root);
    show(&browser);
    /* The first call of whatis() builds an index. Build it now, while the user reads the first screen. */
    address_link(&browser, browser.clr ? clr_thread_store(browser.clr)->address : 0);
    while (!browser.quitting) {
        show(&browser);
        int key = terminal_wait_for_key(browser.terminal);
        if (key != PRESS_NOTHING && key != PRESS_RESIZE)
            line_clear(&browser.message);
        handle(&browser, request_for_key(key));
    }
    close_browser(&browser);
    return true;
}
