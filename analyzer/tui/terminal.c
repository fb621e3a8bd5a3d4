#include "tui/terminal.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <sys/mman.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>

#include "base/bus_error.h"
#include "base/late_library.h"

// clang-format off
#define CURSES_FUNCTIONS(FUNCTION) \
    FUNCTION(cbreak) FUNCTION(clearok) FUNCTION(curs_set) FUNCTION(del_curterm) FUNCTION(delscreen) FUNCTION(endwin) \
    FUNCTION(getmaxx) FUNCTION(getmaxy) FUNCTION(has_colors) FUNCTION(init_pair) FUNCTION(keypad) FUNCTION(newterm) \
    FUNCTION(newwin) FUNCTION(nodelay) FUNCTION(noecho) FUNCTION(nonl) FUNCTION(set_curterm) FUNCTION(set_escdelay) \
    FUNCTION(setcchar) FUNCTION(setupterm) FUNCTION(start_color) FUNCTION(tigetstr) FUNCTION(typeahead) \
    FUNCTION(use_default_colors) FUNCTION(wadd_wch) FUNCTION(werase) FUNCTION(wget_wch) FUNCTION(wmove) \
    FUNCTION(wrefresh)
// clang-format on

enum {
    ESCAPE_MILLISECONDS = 10, /* how long Esc may turn out to be the start of an arrow */
    MOST_KEYS_AHEAD = 256,
};

static const int FATAL_SIGNALS[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGABRT, SIGSEGV, SIGBUS};

struct curses {
    CURSES_FUNCTIONS(LATE_POINTER)
};

struct terminal {
    struct curses curses;
    SCREEN *screen;
    WINDOW *window; /* as large as the screen, also when that is resized */
    FILE *input;
    struct {
        attr_t attributes;
        short pair;
    } inks[INK_COUNT];
    int keys_ahead[MOST_KEYS_AHEAD];
    size_t key_count;
    struct sigaction earlier_actions[COUNT_OF(FATAL_SIGNALS)];
};

/* A signal handler can reach nothing but a global. */
static struct {
    volatile sig_atomic_t open, catching_interrupt, interrupted;
    struct termios modes;
    char farewell[256];
    int standard_error, messages;
} rescue;

/* Holds standard error back until the browser ends, since a message from a lower layer would tear the screen. */
static void hold_messages(void)
{
    rescue.messages = isatty(STDERR_FILENO) ? memfd_create("messages", MFD_CLOEXEC) : -1;
    rescue.standard_error = rescue.messages < 0 ? -1 : dup(STDERR_FILENO);
    if (rescue.standard_error >= 0)
        dup2(rescue.messages, STDERR_FILENO);
}

static void release_messages(void)
{
    if (rescue.standard_error < 0)
        return;
    dup2(rescue.standard_error, STDERR_FILENO);
    lseek(rescue.messages, 0, SEEK_SET);
    char buffer[512];
    for (ssize_t size = 1; size > 0 && (size = read(rescue.messages, buffer, sizeof buffer)) > 0;)
        size = write(STDERR_FILENO, buffer, (size_t)size);
    close(rescue.messages);
    close(rescue.standard_error);
}

/* endwin() is not safe in a handler. A suspended browser has given the terminal back already. */
static void restore_in_haste(void)
{
    if (!rescue.open)
        return;
    rescue.open = false;
    pid_t foreground = tcgetpgrp(STDOUT_FILENO);
    if ((foreground < 0 || foreground == getpgrp()) &&
        write(STDOUT_FILENO, rescue.farewell, strlen(rescue.farewell)) >= 0)
        tcsetattr(STDOUT_FILENO, TCSANOW, &rescue.modes);
    release_messages();
}

static void handle_signal(int number)
{
    if (number == SIGINT && rescue.catching_interrupt && !rescue.interrupted) {
        rescue.interrupted = true;
        return;
    }
    restore_in_haste();
    signal(number, SIG_DFL);
    raise(number);
}

static const char *capability(const struct terminal *terminal, const char *name)
{
    const char *string = terminal->curses.tigetstr(name);
    return (intptr_t)string == -1 ? NULL : string;
}

static void prepare_farewell(const struct terminal *terminal)
{
    static const char *const CAPABILITIES[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    struct text text = {0};
    text_append(&text, "\r\n");
    for (size_t i = 0; i < COUNT_OF(CAPABILITIES); i++) {
        const char *string = capability(terminal, CAPABILITIES[i]);
        const char *padding = string ? strstr(string, "$<") : NULL;
        if (string)
            text_append_bytes(&text, string, padding ? (size_t)(padding - string) : strlen(string));
    }
    snprintf(rescue.farewell, sizeof rescue.farewell, "%s", text_string(&text));
    text_free(&text);
}

/* Call this before newterm(), which takes every unhandled signal. SIGTSTP and SIGWINCH are left to ncurses. */
static void take_signals(struct terminal *terminal)
{
    bus_error_prepare(restore_in_haste);
    for (size_t i = 0; i < COUNT_OF(FATAL_SIGNALS); i++) {
        sigaction(FATAL_SIGNALS[i], NULL, &terminal->earlier_actions[i]);
        if (terminal->earlier_actions[i].sa_handler == SIG_DFL)
            sigaction(FATAL_SIGNALS[i], &(struct sigaction){.sa_handler = handle_signal}, NULL);
    }
}

static void choose_inks(struct terminal *terminal, bool colour)
{
    static const struct {
        attr_t without_colour, with_colour;
        short foreground, background;
    } INKS[INK_COUNT] = {
        [INK_PLAIN] = {A_NORMAL, A_NORMAL, -1, -1},
        [INK_STRONG] = {A_BOLD, A_BOLD, -1, -1},
        [INK_FAINT] = {A_DIM, A_DIM, -1, -1},
        [INK_ERROR] = {A_BOLD, A_BOLD, COLOR_RED, -1},
        [INK_WARNING] = {A_BOLD, A_NORMAL, COLOR_YELLOW, -1},
        [INK_NOTE] = {A_NORMAL, A_NORMAL, COLOR_MAGENTA, -1},
        [INK_LINK] = {A_UNDERLINE, A_NORMAL, COLOR_CYAN, -1},
        [INK_DAMAGE] = {A_BOLD | A_UNDERLINE, A_BOLD, COLOR_WHITE, COLOR_RED},
        [INK_EXPECTED] = {A_BOLD, A_NORMAL, COLOR_BLACK, COLOR_GREEN},
        [INK_TITLE] = {A_BOLD | A_REVERSE, A_BOLD, COLOR_WHITE, COLOR_BLUE},
        [INK_HEADING] = {A_UNDERLINE, A_NORMAL, COLOR_BLACK, COLOR_WHITE},
        [INK_FOCUSED_HEADING] = {A_BOLD | A_UNDERLINE, A_NORMAL, COLOR_BLACK, COLOR_GREEN},
        [INK_SELECTED] = {A_REVERSE, A_NORMAL, COLOR_BLACK, COLOR_CYAN},
    };
    colour = colour && terminal->curses.has_colors() && terminal->curses.start_color() == OK &&
             terminal->curses.use_default_colors() == OK;
    for (size_t ink = 0; ink < INK_COUNT; ink++) {
        terminal->inks[ink].attributes = colour ? INKS[ink].with_colour : INKS[ink].without_colour;
        if (colour && INKS[ink].foreground >= 0) {
            terminal->inks[ink].pair = (short)ink;
            terminal->curses.init_pair((short)ink, INKS[ink].foreground, INKS[ink].background);
        }
    }
}

struct terminal *terminal_open(bool colour, struct error *error)
{
    static const char *const files[] = {"libncursesw.so.6", NULL}, *const names[] = {CURSES_FUNCTIONS(LATE_NAME) NULL};
    struct curses curses;
    if (!late_library_load(files, names, &curses, error))
        return NULL;
    /* Standard input may have been the dump. */
    FILE *input = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    if (!input) {
        fail(error, "there is no terminal to read keys from");
        return NULL;
    }
    setlocale(LC_CTYPE, "");
    struct terminal *terminal = allocate(1, sizeof *terminal);
    terminal->curses = curses;
    terminal->input = input;
    tcgetattr(STDOUT_FILENO, &rescue.modes);
    take_signals(terminal);
    /* Asked first, since newterm() leaks when it does not know the terminal. */
    int found;
    if (terminal->curses.setupterm(NULL, STDOUT_FILENO, &found) == OK) {
        terminal->curses.del_curterm(terminal->curses.set_curterm(NULL));
        terminal->screen = terminal->curses.newterm(NULL, stdout, input);
    }
    terminal->window = terminal->screen ? terminal->curses.newwin(0, 0, 0, 0) : NULL;
    if (!terminal->window || !capability(terminal, "cup")) {
        fail(error, "a terminal of type \"%s\" cannot show the browser", getenv("TERM") ? getenv("TERM") : "");
        terminal_close(terminal);
        return NULL;
    }
    prepare_farewell(terminal);
    hold_messages();
    rescue.open = true;
    atexit(restore_in_haste);
    terminal->curses.cbreak();
    terminal->curses.noecho();
    terminal->curses.nonl();
    terminal->curses.keypad(terminal->window, TRUE);
    terminal->curses.typeahead(-1);
    terminal->curses.curs_set(0);
    if (!getenv("ESCDELAY"))
        terminal->curses.set_escdelay(ESCAPE_MILLISECONDS);
    choose_inks(terminal, colour);
    return terminal;
}

void terminal_close(struct terminal *terminal)
{
    if (terminal->screen) {
        terminal->curses.endwin();
        terminal->curses.delscreen(terminal->screen);
    }
    if (rescue.open) {
        rescue.open = false;
        release_messages();
    }
    for (size_t i = 0; i < COUNT_OF(FATAL_SIGNALS); i++)
        sigaction(FATAL_SIGNALS[i], &terminal->earlier_actions[i], NULL);
    if (terminal->input != stdin)
        fclose(terminal->input);
    free(terminal);
}

size_t terminal_width(const struct terminal *terminal)
{
    int width = terminal->curses.getmaxx(terminal->window);
    return width > 0 ? (size_t)width : 1;
}

size_t terminal_height(const struct terminal *terminal)
{
    int height = terminal->curses.getmaxy(terminal->window);
    return height > 0 ? (size_t)height : 1;
}

void terminal_erase(struct terminal *terminal)
{
    terminal->curses.werase(terminal->window);
}

/* Joins a character with the combining marks that follow it. */
static cchar_t compose(const struct terminal *terminal, const struct cell *cell, const struct cell *end, enum ink ink)
{
    wchar_t characters[CCHARW_MAX + 1] = {cell->character};
    for (size_t i = 1; i < CCHARW_MAX && cell + i < end && !cell[i].width; i++)
        characters[i] = cell[i].character;
    cchar_t composed;
    terminal->curses.setcchar(&composed, characters, terminal->inks[ink].attributes, terminal->inks[ink].pair, NULL);
    return composed;
}

static void put(const struct terminal *terminal, const struct line *line, size_t y, size_t x, enum ink row_ink)
{
    const struct cell *end = line->cells.items + line->cells.count;
    terminal->curses.wmove(terminal->window, (int)y, (int)x);
    vector_each (cell, &line->cells) {
        bool keeps_ink = row_ink == INK_PLAIN || cell->ink == INK_DAMAGE || cell->ink == INK_EXPECTED;
        cchar_t composed = compose(terminal, cell, end, keeps_ink ? cell->ink : row_ink);
        if (cell->width)
            terminal->curses.wadd_wch(terminal->window, &composed);
    }
}

void terminal_draw(struct terminal *terminal, size_t y, size_t x, const struct line *line, size_t skipped,
                   enum ink row_ink)
{
    if (y >= terminal_height(terminal) || x >= terminal_width(terminal))
        return;
    size_t width = terminal_width(terminal) - x, column = 0;
    struct line visible = {0};
    vector_each (cell, &line->cells) {
        if (column >= skipped && visible.width <= width) {
            line_pad(&visible, column - skipped);
            line_append_cells(&visible, cell, 1);
        }
        column += cell->width;
    }
    line_cut(&visible, width);
    line_pad(&visible, width);
    put(terminal, &visible, y, x, row_ink);
    line_free(&visible);
}

void terminal_show(struct terminal *terminal)
{
    terminal->curses.curs_set(0);
    terminal->curses.wrefresh(terminal->window);
}

void terminal_show_cursor(struct terminal *terminal, size_t x)
{
    terminal->curses.wmove(terminal->window, (int)terminal_height(terminal) - 1, (int)x);
    terminal->curses.wrefresh(terminal->window);
    terminal->curses.curs_set(1);
}

void terminal_forget(struct terminal *terminal)
{
    terminal->curses.clearok(terminal->window, TRUE);
}

static int translate(wint_t code)
{
    static const struct {
        wint_t code;
        int key;
    } KEYS[] = {
        {KEY_UP, PRESS_UP},         {KEY_DOWN, PRESS_DOWN},     {KEY_LEFT, PRESS_LEFT},
        {KEY_RIGHT, PRESS_RIGHT},   {KEY_PPAGE, PRESS_PAGE_UP}, {KEY_NPAGE, PRESS_PAGE_DOWN},
        {KEY_HOME, PRESS_HOME},     {KEY_END, PRESS_END},       {KEY_BTAB, PRESS_BACK_TAB},
        {KEY_DC, PRESS_DELETE},     {KEY_ENTER, PRESS_ENTER},   {KEY_BACKSPACE, PRESS_BACKSPACE},
        {KEY_RESIZE, PRESS_RESIZE}, {KEY_F(1), PRESS_F1},
    };
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        if (KEYS[i].code == code)
            return KEYS[i].key;
    return PRESS_NOTHING;
}

static int read_key(struct terminal *terminal, bool waiting)
{
    wint_t code = 0;
    terminal->curses.nodelay(terminal->window, !waiting);
    errno = 0;
    int result = rescue.interrupted ? ERR : terminal->curses.wget_wch(terminal->window, &code);
    if (rescue.interrupted) {
        rescue.interrupted = false;
        return PRESS_INTERRUPT;
    }
    if (result == KEY_CODE_YES)
        return translate(code);
    if (result == ERR)
        return errno != EIO && isatty(fileno(terminal->input)) ? PRESS_NOTHING : PRESS_HANG_UP;
    return code == '\r' ? PRESS_ENTER : code == '\b' ? PRESS_BACKSPACE : (int)code;
}

int terminal_wait_for_key(struct terminal *terminal)
{
    if (!terminal->key_count)
        return read_key(terminal, true);
    int key = terminal->keys_ahead[0];
    memmove(terminal->keys_ahead, terminal->keys_ahead + 1, --terminal->key_count * sizeof key);
    return key;
}

bool terminal_cancelled(struct terminal *terminal)
{
    for (int key; (key = read_key(terminal, false)) != PRESS_NOTHING;) {
        if (key == PRESS_ESCAPE || key == 'q' || key == PRESS_INTERRUPT || key == PRESS_HANG_UP) {
            terminal->key_count = 0;
            return true;
        }
        if (terminal->key_count < MOST_KEYS_AHEAD)
            terminal->keys_ahead[terminal->key_count++] = key;
    }
    return false;
}

void terminal_catch_interrupt(bool caught)
{
    rescue.catching_interrupt = caught;
}
