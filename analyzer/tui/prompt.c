#include "tui/prompt.h"

#include <limits.h>

struct editor {
    const struct prompt *prompt;
    struct text text;
    size_t cursor;   /* in bytes */
    size_t recalled; /* place in the history; its count for the new line */
};

static bool continues_a_character(const struct editor *editor, size_t offset)
{
    return offset < editor->text.length && (editor->text.data[offset] & 0xc0) == 0x80;
}

static size_t before(const struct editor *editor, size_t offset)
{
    while (offset && continues_a_character(editor, --offset))
        ;
    return offset;
}

static size_t after(const struct editor *editor, size_t offset)
{
    while (offset < editor->text.length && continues_a_character(editor, ++offset))
        ;
    return offset;
}

static size_t word_before(const struct editor *editor, size_t offset)
{
    while (offset && editor->text.data[offset - 1] == ' ')
        offset--;
    while (offset && editor->text.data[offset - 1] != ' ')
        offset--;
    return offset;
}

static void replace(struct editor *editor, size_t start, size_t end, const char *string)
{
    struct text text = {0};
    text_append_bytes(&text, text_string(&editor->text), start);
    text_append(&text, string);
    editor->cursor = text.length;
    text_append(&text, text_string(&editor->text) + end);
    text_free(&editor->text);
    editor->text = text;
}

static void insert(struct editor *editor, int key)
{
    char encoded[MB_LEN_MAX + 1] = {0};
    if (key >= ' ' && key < PRESS_UP && wcrtomb(encoded, (wchar_t)key, &(mbstate_t){0}) <= MB_LEN_MAX)
        replace(editor, editor->cursor, editor->cursor, encoded);
}

static void recall(struct editor *editor, bool earlier)
{
    const string_list *lines = editor->prompt->history;
    if (earlier ? !editor->recalled : editor->recalled == lines->count)
        return;
    editor->recalled = earlier ? editor->recalled - 1 : editor->recalled + 1;
    replace(editor, 0, editor->text.length, editor->recalled < lines->count ? lines->items[editor->recalled] : "");
}

static void edit(struct editor *editor, int key)
{
    size_t cursor = editor->cursor;
    switch (key) {
    case PRESS_LEFT:
        editor->cursor = before(editor, cursor);
        break;
    case PRESS_RIGHT:
        editor->cursor = after(editor, cursor);
        break;
    case PRESS_HOME:
    case PRESS_CONTROL('a'):
        editor->cursor = 0;
        break;
    case PRESS_END:
    case PRESS_CONTROL('e'):
        editor->cursor = editor->text.length;
        break;
    case PRESS_BACKSPACE:
        replace(editor, before(editor, cursor), cursor, "");
        break;
    case PRESS_DELETE:
        replace(editor, cursor, after(editor, cursor), "");
        break;
    case PRESS_CONTROL('w'):
        replace(editor, word_before(editor, cursor), cursor, "");
        break;
    case PRESS_CONTROL('u'):
        replace(editor, 0, cursor, "");
        break;
    case PRESS_CONTROL('k'):
        replace(editor, cursor, editor->text.length, "");
        break;
    case PRESS_UP:
    case PRESS_DOWN:
        recall(editor, key == PRESS_UP);
        break;
    case PRESS_TAB:
        if (editor->prompt->complete && cursor == editor->text.length) {
            editor->prompt->complete(editor->prompt->context, &editor->text);
            editor->cursor = editor->text.length;
        }
        break;
    default:
        insert(editor, key);
    }
}

static void draw(struct browser *browser, const struct editor *editor)
{
    size_t width = terminal_width(browser->terminal), y = terminal_height(browser->terminal) - 1;
    const char *text = text_string(&editor->text);
    struct line line = {0};
    line_append(&line, INK_STRONG, editor->prompt->label);
    line_format(&line, INK_PLAIN, "%.*s", (int)editor->cursor, text);
    size_t x = line.width, skipped = x + 2 > width ? x + 2 - width : 0;
    line_append(&line, INK_PLAIN, text + editor->cursor);
    if (browser->message.width) {
        line_append(&line, INK_PLAIN, "   ");
        line_append_cells(&line, browser->message.cells.items, browser->message.cells.count);
    }
    browser_draw(browser);
    terminal_draw(browser->terminal, y, 0, &line, skipped, INK_PLAIN);
    terminal_show_cursor(browser->terminal, x > skipped ? x - skipped : 0);
    line_free(&line);
}

const char *prompt_ask(struct browser *browser, const struct prompt *prompt)
{
    struct editor editor = {.prompt = prompt, .recalled = prompt->history->count};
    int key;
    for (;;) {
        draw(browser, &editor);
        terminal_catch_interrupt(true);
        key = terminal_wait_for_key(browser->terminal);
        terminal_catch_interrupt(false);
        line_clear(&browser->message);
        if (key == PRESS_ENTER || key == PRESS_ESCAPE || key == PRESS_INTERRUPT || key == PRESS_HANG_UP ||
            (key == PRESS_BACKSPACE && !editor.text.length))
            break;
        edit(&editor, key);
        if (prompt->changed && key != PRESS_RESIZE && key != PRESS_NOTHING)
            prompt->changed(prompt->context, text_string(&editor.text));
    }
    const char *text = text_finish(&editor.text, &browser->arena);
    if (key != PRESS_ENTER)
        return NULL;
    if (*text && !(prompt->history->count && strcmp(*vector_last(prompt->history), text) == 0))
        vector_push(prompt->history, text);
    return text;
}
