
#include "base/clock.h"
#include "sos/arguments.h"
#include "sos/table.h"
#include "sos/transcript.h"
#include "target/crash.h"

enum {
    PROGRESS_MILLISECONDS = 100,
};

struct sos *sos_open(struct target *target, const struct sos_options *options)
{
    struct sos *sos = allocate(1, sizeof *sos);
    const struct crash *crash = target_crash(target);
    sos->target = target;
    sos->clr = target->clr;
    sos->options = *options;
    sos->thread = crash && crash->thread ? crash->thread : target->threads.items;
    return sos;
}

void sos_close(struct sos *sos)
{
    if (!sos)
        return;
    vector_each (kept, &sos->kept)
        kept->release(kept->value);
    vector_free(&sos->kept);
    arena_free(&sos->arena);
    free(sos);
}

struct thread *sos_current_thread(const struct sos *sos)
{
    return sos->thread;
}

void sos_set_current_thread(struct sos *sos, struct thread *thread)
{
    sos->thread = thread;
}

void *sos_kept(const struct sos *sos, const void *key)
{
    vector_each (kept, &sos->kept)
        if (kept->key == key)
            return kept->value;
    return NULL;
}

void sos_keep(struct sos *sos, const void *key, void *value, void (*release)(void *value))
{
    vector_push(&sos->kept, (struct sos_kept){key, value, release});
}

bool sos_fail(struct sos *sos, const char *format, ...)
{
    struct text cause = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&cause, format, arguments);
    va_end(arguments);
    fail(sos->error, "%s%s%s", sos->command ? sos->command->name : "", sos->command ? ": " : "", text_string(&cause));
    text_free(&cause);
    return false;
}

bool sos_stopped(const struct sos *sos)
{
    return sos->output.refused || (sos->options.cancel && *sos->options.cancel);
}

bool sos_progress(struct sos *sos, const char *activity, uint64_t done, uint64_t total)
{
    if (sos->options.progress && clock_milliseconds() >= sos->next_progress) {
        sos->options.progress(sos->options.progress_context, activity, done, total);
        sos->next_progress = clock_milliseconds() + PROGRESS_MILLISECONDS;
    }
    return sos_stopped(sos);
}

static bool has_runtime(struct sos *sos)
{
    if (sos->clr || sos->command->without_runtime)
        return true;
    if (!sos->target->runtime_image)
        return sos_fail(sos, "the dump holds no .NET runtime");
    return sos_fail(sos, "the runtime cannot be read: %s", sos->target->runtime_problem.message);
}

static void drop_first_word(string_list *words)
{
    memmove(words->items, words->items + 1, --words->count * sizeof *words->items);
}

static void prepend_word(string_list *words, const char *word)
{
    vector_push(words, word);
    memmove(words->items + 1, words->items, (words->count - 1) * sizeof *words->items);
    words->items[0] = word;
}

/* Rewrites other debuggers' spellings, such as `~3s` and `sos clrstack`, as our own. */
static void respell(struct sos *sos)
{
    string_list *words = &sos->words;
    /* Under lldb, each command may be typed after `sos`. */
    if (words->count > 1 && names_include("sos !sos", words->items[0]))
        drop_first_word(words);
    const char *first = words->count ? words->items[0] : "";
    size_t digits = *first == '~' ? strspn(first + 1, "0123456789") : 0;
    if (words->count == 2 && names_include("--help -help -?", words->items[1])) {
        words->count = 1;
        prepend_word(words, "help");
    } else if (digits && strcmp(first + 1 + digits, "s") == 0) {
        words->items[0] = arena_format(&sos->arena, "%.*s", (int)digits, first + 1);
        prepend_word(words, "setthread");
    } else if (names_include("~*k ~*kn", first)) {
        words->items[0] = "all";
        prepend_word(words, "bt");
    }
}

static bool has_no_redirection(struct sos *sos)
{
    vector_each (word, &sos->words) {
        if (names_include("> >>", *word))
            return sos_fail(sos, "there is no redirection; use COMMAND | cat > FILE");
        if (strcmp(*word, "|") == 0 && sos->options.json)
            return sos_fail(sos, "a pipe would break the JSON document; pipe rtdump's own output");
    }
    return true;
}

static enum sos_result dispatch(struct sos *sos, const char *line)
{
    if (!split_words(line, &sos->arena, &sos->words)) {
        sos_fail(sos, "a quotation mark is not closed");
        return SOS_FAILED;
    }
    respell(sos);
    if (!sos->words.count)
        return SOS_DONE;
    sos->command = find_command(sos, sos->words.items[0]);
    drop_first_word(&sos->words);
    if (!sos->command || !has_runtime(sos) || !has_no_redirection(sos))
        return SOS_FAILED;
    if (!sos->command->run)
        return SOS_EXIT;
    bool done = sos->command->run(sos);
    if (sos_stopped(sos)) {
        sos_fail(sos, "stopped");
        return SOS_STOPPED;
    }
    return done ? SOS_DONE : SOS_FAILED;
}

enum sos_result sos_run(struct sos *sos, const char *line, struct sos_sink sink, struct error *error)
{
    struct error cause = {""};
    sos->error = &cause;
    sos->command = NULL;
    /* Reset the work budgets, so that a command does not depend on those before it. */
    sos->target->unwinder.frames_walked = 0;
    if (sos->clr)
        sos->clr->search_steps = 0;
    sos->next_progress = clock_milliseconds() + PROGRESS_MILLISECONDS;
    struct transcript_tee tee = {sos, sink};
    sos_output_start(sos, transcript_begin(&tee, line), line);
    enum sos_result result = dispatch(sos, line);
    sos_output_finish(sos, result == SOS_FAILED || result == SOS_STOPPED ? cause.message : NULL);
    if (*cause.message)
        transcript_note(sos, "rtdump: ", cause.message);
    if (error)
        *error = cause;
    sos->error = NULL;
    vector_free(&sos->words);
    vector_free(&sos->operands);
    arena_free(&sos->arena);
    return result;
}

static bool append_to_text(void *text, const char *data, size_t size)
{
    text_append_bytes(text, data, size);
    return true;
}

struct sos_sink sos_text_sink(struct text *text)
{
    return (struct sos_sink){append_to_text, text};
}
