#include "sos/shell.h"

#include <errno.h>
#include <sys/wait.h>

#include "sos/command.h"

enum {
    EXIT_NOT_FOUND = 127,
};

struct batch {
    struct sos *sos;
    size_t count;
    bool failed, ended;
};

static bool write_to_file(void *file, const char *data, size_t size)
{
    return fwrite(data, 1, size, file) == size;
}

static void print_cause(const struct error *error)
{
    struct text escaped = {0};
    text_append_escaped(&escaped, error->message);
    fflush(stdout);
    fprintf(stderr, "rtdump: %s\n", text_string(&escaped));
    text_free(&escaped);
}

const char *sos_find_bar(const char *line)
{
    for (bool quoted = false; *line; line++) {
        quoted ^= *line == '"';
        if (*line == '|' && !quoted)
            return line;
    }
    return NULL;
}

/* Ignores a signal. The shell would inherit SIG_IGN, but does not inherit a handler. */
static void do_nothing(int number)
{
    (void)number;
}

static enum sos_result run_through_shell(struct sos *sos, const char *command, const char *shell_command,
                                         struct error *error)
{
    if (!shell_command[strspn(shell_command, " \t")]) {
        fail(error, "a shell command must follow |");
        return SOS_FAILED;
    }
    fflush(stdout);
    FILE *pipe = popen(shell_command, "we");
    if (!pipe) {
        fail(error, "cannot start the shell: %s", strerror(errno));
        return SOS_FAILED;
    }
    struct sigaction before;
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = do_nothing}, &before);
    /* Show no progress while the shell command runs, since it may be a pager. */
    struct sos_options options = sos->options;
    sos->options.progress = NULL;
    enum sos_result result = sos_run(sos, command, (struct sos_sink){write_to_file, pipe}, error);
    sos->options = options;
    int status = pclose(pipe);
    sigaction(SIGPIPE, &before, NULL);
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_NOT_FOUND) {
        fail(error, "the shell did not find the command after |");
        return SOS_FAILED;
    }
    /* A reader such as head may leave early. */
    return result == SOS_STOPPED && !(options.cancel && *options.cancel) ? SOS_DONE : result;
}

static void wipe_progress(const struct sos *sos)
{
    if (sos->options.progress)
        sos->options.progress(sos->options.progress_context, NULL, 0, 0);
}

static bool write_to_terminal(void *context, const char *data, size_t size)
{
    const struct sos *sos = context;
    wipe_progress(sos);
    return write_to_file(stdout, data, size) && (!sos->options.progress || fflush(stdout) == 0);
}

static enum sos_result run_line(struct sos *sos, const char *line, bool may_pipe)
{
    struct error error;
    struct text command = {0};
    const char *bar = may_pipe ? sos_find_bar(line) : NULL;
    text_append_bytes(&command, line, bar ? (size_t)(bar - line) : strlen(line));
    enum sos_result result =
        bar ? run_through_shell(sos, text_string(&command), bar + 1, &error)
            : sos_run(sos, text_string(&command), (struct sos_sink){write_to_terminal, sos}, &error);
    text_free(&command);
    wipe_progress(sos);
    if (result == SOS_FAILED || result == SOS_STOPPED)
        print_cause(&error);
    fflush(stdout);
    return result;
}

enum sos_result sos_run_typed(struct sos *sos, const char *line)
{
    return run_line(sos, line, true);
}

static struct batch batch_start(struct sos *sos)
{
    if (sos->options.json)
        fputs("{\"schema_version\": 1, \"commands\": [\n", stdout);
    return (struct batch){.sos = sos};
}

/* With JSON there are no pipes, whose output would break the document. The command then rejects the bar. */
static void batch_run(struct batch *batch, const char *line)
{
    bool json = batch->sos->options.json;
    if (json && batch->count++)
        fputs(",\n", stdout);
    enum sos_result result = run_line(batch->sos, line, !json);
    batch->failed |= result == SOS_FAILED;
    batch->ended = result == SOS_EXIT || result == SOS_STOPPED;
}

static bool batch_finish(const struct batch *batch)
{
    if (batch->sos->options.json)
        fputs("\n]}\n", stdout);
    return !batch->failed;
}

bool sos_run_list(struct sos *sos, const char *const *lines, size_t count)
{
    struct batch batch = batch_start(sos);
    for (size_t i = 0; i < count && !batch.ended; i++)
        batch_run(&batch, lines[i]);
    return batch_finish(&batch);
}

bool sos_run_script(struct sos *sos, FILE *script)
{
    struct batch batch = batch_start(sos);
    char *line = NULL;
    size_t capacity = 0;
    while (!batch.ended && getline(&line, &capacity, script) > 0) {
        char *start = line + strspn(line, " \t");
        start[strcspn(start, "\r\n")] = 0;
        if (*start && *start != '#')
            batch_run(&batch, start);
    }
    free(line);
    return batch_finish(&batch);
}
