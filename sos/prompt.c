/* The prompt. libedit is loaded on first use; without it, lines are read as the terminal gives them. */
#include <histedit.h>
#include <locale.h>
#include <unistd.h>

#include "base/folder.h"
#include "base/late_library.h"
#include "base/progress.h"
#include "report/report.h"
#include "sos/shell.h"

// clang-format off
#define EDIT_FUNCTIONS(FUNCTION) \
    FUNCTION(el_init) FUNCTION(el_end) FUNCTION(el_set) FUNCTION(el_source) FUNCTION(el_gets) FUNCTION(el_line) \
    FUNCTION(el_insertstr) FUNCTION(el_deletestr) FUNCTION(history_init) FUNCTION(history_end) FUNCTION(history)
// clang-format on

enum {
    HISTORY_LINES = 1000,
};

struct libedit {
    EDIT_FUNCTIONS(LATE_POINTER)
};

struct prompt {
    struct sos *sos;
    struct libedit libedit;
    EditLine *editor; /* NULL without libedit */
    History *history;
    struct text history_path;
    char *plain_line;
    size_t plain_capacity;
};

/* Neither a signal handler nor libedit's callbacks take a context. */
static volatile sig_atomic_t interrupted;
static struct prompt *active;

static void note_interruption(int number)
{
    (void)number;
    interrupted = 1;
}

/* A read of the terminal must end at Ctrl-C; a write to it must not. */
static void catch_interruption(int flags)
{
    interrupted = 0;
    sigaction(SIGINT, &(struct sigaction){.sa_handler = note_interruption, .sa_flags = flags}, NULL);
}

static void show_progress(void *context, const char *activity, uint64_t done, uint64_t total)
{
    (void)context;
    if (!activity)
        clear_progress();
    else if (total)
        print_progress("%s: %.0f%%", activity, 100.0 * (double)done / (double)total);
    else
        print_progress("%s...", activity);
}

static const char *prompt_text(EditLine *editor)
{
    (void)editor;
    return "> ";
}

static size_t common_length(const char *one, const char *other)
{
    size_t length = 0;
    while (one[length] && one[length] == other[length])
        length++;
    return length;
}

/* Completes as far as all matches agree; where that adds nothing, lists them. */
static unsigned char complete(EditLine *editor, int key)
{
    const struct libedit *libedit = &active->libedit;
    const LineInfo *info = libedit->el_line(editor);
    struct text line = {0}, addition = {0};
    (void)key;
    text_append_bytes(&line, info->buffer, (size_t)(info->cursor - info->buffer));
    size_t typed = 0;
    while (typed < line.length && !strchr(" !", line.data[line.length - typed - 1]))
        typed++;
    string_list matches = sos_complete(active->sos, text_string(&line));
    size_t agreed = matches.count ? common_length(matches.items[0], *vector_last(&matches)) : 0;
    unsigned char result = CC_REFRESH_BEEP;
    if (matches.count == 1 || agreed > typed) {
        text_format(&addition, "%.*s%s", (int)agreed, matches.items[0], matches.count == 1 ? " " : "");
        libedit->el_deletestr(editor, (int)typed);
        libedit->el_insertstr(editor, text_string(&addition));
        result = CC_REFRESH;
    } else if (matches.count) {
        vector_each (match, &matches)
            printf("%s%s", match == matches.items ? "\n" : "  ", *match);
        putchar('\n');
        result = CC_REDISPLAY;
    }
    vector_free(&matches);
    text_free(&line);
    text_free(&addition);
    return result;
}

/* Leaves it empty when there is no home. */
static void make_history_path(struct text *path)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (state && *state == '/')
        text_format(path, "%s/rtdump/sos_history", state);
    else if (home && *home == '/')
        text_format(path, "%s/.local/state/rtdump/sos_history", home);
    make_parent_folders(text_string(path), NULL);
}

static void open_editor(struct prompt *prompt)
{
    static const char *const files[] = {"libedit.so.2", "libedit.so.0", NULL};
    static const char *const names[] = {EDIT_FUNCTIONS(LATE_NAME) NULL};
    struct libedit *libedit = &prompt->libedit;
    struct error error;
    HistEvent event;
    if (!late_library_load(files, names, libedit, &error)) {
        fprintf(stderr, "rtdump: no history or completion: %s\n", error.message);
        return;
    }
    setlocale(LC_CTYPE, "");
    EditLine *editor = prompt->editor = libedit->el_init("rtdump", stdin, stdout, stderr);
    if (!editor)
        return;
    prompt->history = libedit->history_init();
    make_history_path(&prompt->history_path);
    libedit->history(prompt->history, &event, H_SETSIZE, HISTORY_LINES);
    libedit->history(prompt->history, &event, H_SETUNIQUE, 1);
    libedit->history(prompt->history, &event, H_LOAD, text_string(&prompt->history_path));
    libedit->el_set(editor, EL_EDITOR, "emacs");
    libedit->el_set(editor, EL_SIGNAL, 1);
    libedit->el_set(editor, EL_PROMPT, prompt_text);
    libedit->el_set(editor, EL_HIST, libedit->history, prompt->history);
    libedit->el_set(editor, EL_ADDFN, "complete", "Complete a command or an option", complete);
    libedit->el_set(editor, EL_BIND, "^I", "complete", NULL);
    libedit->el_set(editor, EL_BIND, "^R", "em-inc-search-prev", NULL);
    libedit->el_set(editor, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    libedit->el_source(editor, NULL);
}

/* NULL at the end of input, and after Ctrl-C. */
static const char *read_line(struct prompt *prompt)
{
    int length;
    if (prompt->editor)
        return prompt->libedit.el_gets(prompt->editor, &length);
    fputs(prompt_text(NULL), stdout);
    fflush(stdout);
    clearerr(stdin);
    return getline(&prompt->plain_line, &prompt->plain_capacity, stdin) > 0 ? prompt->plain_line : NULL;
}

static enum sos_result run_entered(struct prompt *prompt, const char *entered, bool json)
{
    struct text line = {0};
    HistEvent event;
    enum sos_result result = SOS_DONE;
    entered += strspn(entered, " \t");
    text_append_bytes(&line, entered, strcspn(entered, "\n"));
    if (line.length && prompt->editor) {
        prompt->libedit.history(prompt->history, &event, H_ENTER, text_string(&line));
        prompt->libedit.history(prompt->history, &event, H_SAVE, text_string(&prompt->history_path));
    }
    if (line.length) {
        catch_interruption(SA_RESTART);
        result = sos_run_typed(prompt->sos, text_string(&line));
        fputs(json ? "\n" : "", stdout);
    }
    text_free(&line);
    return result;
}

static void print_greeting(struct target *target)
{
    struct text summary = {0}, escaped = {0};
    report_summary(target, &summary);
    text_append_escaped(&escaped, text_string(&summary));
    printf("%s\nanalyze names the cause, help lists the commands, and exit leaves.\n", text_string(&escaped));
    text_free(&summary);
    text_free(&escaped);
}

void sos_prompt(struct target *target, const struct sos_options *options)
{
    struct prompt prompt = {0};
    struct sos_options own = *options;
    own.cancel = &interrupted;
    own.progress = isatty(STDERR_FILENO) ? show_progress : NULL;
    active = &prompt;
    prompt.sos = sos_open(target, &own);
    print_greeting(target);
    open_editor(&prompt);
    for (bool goes_on = true; goes_on;) {
        catch_interruption(0);
        const char *line = read_line(&prompt);
        if (!line)
            putchar('\n');
        goes_on = line ? run_entered(&prompt, line, own.json) != SOS_EXIT : interrupted;
    }
    if (prompt.editor) {
        prompt.libedit.el_end(prompt.editor);
        prompt.libedit.history_end(prompt.history);
    }
    text_free(&prompt.history_path);
    free(prompt.plain_line);
    sos_close(prompt.sos);
    active = NULL;
}
