/*
 * A record starts with a marker anywhere in a line. What precedes the marker (a timestamp, a container's name) is the
 * record's prefix, and the lines that follow lose a prefix of the same shape.
 */
#include "log/console_log.h"

#include <ctype.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/budgets.h"
#include "base/map.h"

/* Lines end in NUL, and lie end to end up to `end`. */
struct record {
    const char *line, *marker, *next, *end;
    const char *rest; /* of the first line, after the marker */
};

struct parser {
    struct console_log *log;
    struct map known_pids, known_asserts;
    size_t repeated_asserts;
    size_t first_unclaimed_assert, first_unclaimed_words; /* those that no process has died of yet */
};

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, " \t");
}

/* What follows `word`, or NULL. It and after_prefix() accept NULL, so that calls can be nested. */
static const char *after(const char *string, const char *word)
{
    const char *found = string ? strstr(string, word) : NULL;
    return found ? found + strlen(word) : NULL;
}

static const char *after_prefix(const char *string, const char *prefix)
{
    return string && starts_with(string, prefix) ? string + strlen(prefix) : NULL;
}

static uint64_t number_at(const char *at)
{
    return at && isdigit((unsigned char)*at) ? strtoull(at, NULL, 10) : 0;
}

static uint32_t line_number_at(const char *at)
{
    uint64_t number = number_at(at);
    return number <= UINT32_MAX ? (uint32_t)number : 0;
}

/* Without blanks at either end. A NULL `end` stands for the end of the string. */
static char *keep(struct parser *parser, const char *start, const char *end)
{
    end = end ? end : start + strlen(start);
    while (start < end && isblank((unsigned char)*start))
        start++;
    while (start < end && isspace((unsigned char)end[-1]))
        end--;
    int length = end - start < MAX_LOG_MESSAGE_LENGTH ? (int)(end - start) : MAX_LOG_MESSAGE_LENGTH;
    return arena_format(&parser->log->arena, "%.*s", length > 0 ? length : 0, start);
}

static const char *keep_path(struct parser *parser, const char *start, const char *end)
{
    char *path = keep(parser, start, end), *out = path;
    for (const char *at = path; *at; at++)
        if (at[0] != '\\' || at[1] != '\\')
            *out++ = *at;
    *out = 0;
    return *path ? path : NULL;
}

/*
 * Skips a prefix of the same shape as the record's. Any run of digits matches any other, as do runs of letters (a
 * month, AM and PM) and of blanks.
 */
static const char *without_prefix(const struct record *record, const char *line)
{
    static const char *const classes[] = {"0123456789", " \t", "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"};
    const char *pattern = record->line, *end = record->marker, *at = line;
    while (end > pattern && isblank((unsigned char)end[-1]))
        end--;
    bool only_words = true;
    while (pattern < end) {
        size_t kind = 0;
        while (kind < COUNT_OF(classes) && !strchr(classes[kind], *pattern))
            kind++;
        size_t length = kind < COUNT_OF(classes) ? strspn(at, classes[kind]) : *at == *pattern;
        if (!length && !isblank((unsigned char)*pattern))
            return line;
        only_words &= isalpha((unsigned char)*pattern) || isblank((unsigned char)*pattern);
        at += length;
        pattern += kind < COUNT_OF(classes) ? strspn(pattern, classes[kind]) : 1;
    }
    return only_words ? line : at;
}

/* Without its prefix and indentation; NULL at the end. */
static const char *next_line(struct record *record)
{
    if (record->next >= record->end)
        return NULL;
    const char *line = record->next;
    record->next += strlen(line) + 1;
    return skip_blanks(without_prefix(record, line));
}

static void add_pid(struct parser *parser, uint64_t pid)
{
    if (parser->log->pids.count < MAX_LOG_ENTRIES && map_add(&parser->known_pids, pid))
        vector_push(&parser->log->pids, pid);
}

/* Gives this pid to the earlier records that have none: a process prints them just before it is shown dying. */
static void note_death(struct parser *parser, uint64_t pid)
{
    struct console_log *log = parser->log;
    if (!pid)
        return;
    add_pid(parser, pid);
    for (; parser->first_unclaimed_assert < log->asserts.count; parser->first_unclaimed_assert++)
        if (!log->asserts.items[parser->first_unclaimed_assert].pid)
            log->asserts.items[parser->first_unclaimed_assert].pid = pid;
    for (; parser->first_unclaimed_words < log->last_words.count; parser->first_unclaimed_words++)
        log->last_words.items[parser->first_unclaimed_words].pid = pid;
}

/* Drops a repeated assert, since test runners print a failed test's output a second time. */
static void add_assert(struct parser *parser, struct log_assert entry)
{
    const uint64_t place[] = {entry.pid, entry.os_id, entry.line};
    uint64_t hash = XXH3_64bits_withSeed(entry.expression, strlen(entry.expression), XXH3_64bits(place, sizeof place));
    add_pid(parser, entry.pid);
    if (!entry.pid || map_add(&parser->known_asserts, hash | UINT64_C(1) << 63))
        vector_push(&parser->log->asserts, entry);
    else
        parser->repeated_asserts++;
}

/* "path:12", "path Line: 12" or "path, Line: 12", perhaps followed by " Image:". */
static void read_place(struct parser *parser, const char *place, struct log_assert *entry)
{
    const char *end = strstr(place, " Line: ");
    if (end) {
        entry->line = line_number_at(after(end, ": "));
        end -= end > place && end[-1] == ',';
    } else {
        end = strstr(place, " Image:");
        const char *colon = memrchr(place, ':', end ? (size_t)(end - place) : strlen(place));
        entry->line = colon ? line_number_at(colon + 1) : 0;
        end = entry->line ? colon : end;
    }
    entry->file = keep_path(parser, place, end);
}

/* Assertion failed 'expression' in 'method' during 'phase' (IL size 12; hash 0x1234abcd; FullOpts) */
static void split_jit_assert(struct parser *parser, struct log_assert *entry)
{
    const char *expression = after_prefix(entry->expression, "Assertion failed '");
    const char *method = after(expression, "' in '");
    if (!method)
        return;
    const char *phase = after(method, "' during '");
    entry->expression = keep(parser, expression, strstr(expression, "' in '"));
    entry->method = keep(parser, method, strchr(method, '\''));
    entry->phase = phase ? keep(parser, phase, strchr(phase, '\'')) : NULL;
}

static void read_runtime_assert(struct parser *parser, struct record *record)
{
    const char *expression = after(record->rest, "]):");
    if (!expression)
        return;
    /* Some logs have lost their line ends. */
    const char *place = strstr(expression, " File: ");
    struct log_assert entry = {
        .pid = number_at(record->rest),
        .os_id = number_at(after(record->rest, "Thread: ")),
        .expression = keep(parser, expression, place),
    };
    if (record->marker > record->line && record->marker[-1] == 'A')
        record->marker--;
    if (record->marker - record->line >= 5 && starts_with(record->marker - 5, "CLR: "))
        record->marker -= 5;
    place = after(place, "File: ");
    const char *failed = NULL;
    for (unsigned count = 0; !place && count < MAX_ASSERT_LINES; count++) {
        const char *line = next_line(record);
        if (!line || strstr(line, "ssert failure("))
            break;
        place = after(line, "File: ");
        /* A consistency check gives its condition on a later line. The lines between hold addresses. */
        if (!failed && starts_with(line, "FAILED: "))
            failed = keep(parser, line, strstr(line, " File: "));
    }
    if (place)
        read_place(parser, place, &entry);
    if (place && failed)
        entry.expression = arena_format(&parser->log->arena, "%s %s", entry.expression, failed);
    split_jit_assert(parser, &entry);
    add_assert(parser, entry);
}

/* Short of memory, the runtime prints the file and the expression, each on a line. */
static void read_unformatted_assert(struct parser *parser, struct record *record)
{
    const char *file = next_line(record), *expression = next_line(record);
    if (file && expression)
        add_assert(parser, (struct log_assert){.expression = keep(parser, expression, NULL),
                                               .file = keep_path(parser, file, NULL)});
}

/* {1234} ASSERT [THREAD ] at file.cpp.12: Expression: e */
static void read_pal_assert(struct parser *parser, struct record *record)
{
    const char *file = after(record->rest, "] at "), *end = file ? strstr(file, ": ") : NULL;
    const char *dot = end ? memrchr(file, '.', (size_t)(end - file)) : NULL;
    if (!dot || !number_at(dot + 1))
        return;
    const char *expression = after_prefix(end, ": Expression: ");
    add_assert(parser, (struct log_assert){.expression = keep(parser, expression ? expression : end + 2, NULL),
                                           .file = keep_path(parser, file, dot),
                                           .line = line_number_at(dot + 1)});
}

/* program: file.c:12: function: Assertion `e' failed. */
static void read_glibc_assert(struct parser *parser, struct record *record)
{
    const char *end = strstr(record->rest, "' failed.");
    if (!end)
        return;
    struct log_assert entry = {.expression = keep(parser, record->rest, end)};
    const char *field = record->line;
    for (const char *at = field; at < record->marker; at++) {
        if (starts_with(at, ": ")) {
            field = at + 2;
        } else if (*at == ':' && field > record->line && number_at(at + 1) &&
                   starts_with(at + 1 + strspn(at + 1, "0123456789"), ": ")) {
            entry.file = keep_path(parser, field, at);
            entry.line = line_number_at(at + 1);
            break;
        }
    }
    add_assert(parser, entry);
}

/* Assertion failed: (e), function f, file file.c, line 12. */
static void read_apple_assert(struct parser *parser, struct record *record)
{
    const char *end = strstr(record->rest, "), function "), *file = after(end, ", file ");
    const char *line = after(file, ", line ");
    if (line)
        add_assert(parser, (struct log_assert){.expression = keep(parser, record->rest, end),
                                               .file = keep_path(parser, file, strstr(file, ", line ")),
                                               .line = line_number_at(line)});
}

static bool ends_message(const char *line)
{
    static const char *const starts[] = {
        "at ",         "---",     "[createdump]",        "Gathering state", "Stack:",          "Repeat",
        "Fatal error", "Aborted", "Process terminated.", "Expected: ",      "Stack overflow.", "Unhandled exception"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (starts_with(line, starts[i]))
            return true;
    return strstr(line, "ssert failure(") != NULL;
}

/*
 * A message runs up to its stack. Where none follows, later lines may be anybody's, so only the first is taken. Leaves
 * the record at the stack.
 */
static const char *read_message(struct parser *parser, struct record *record)
{
    struct text message = {0};
    text_append(&message, skip_blanks(record->rest));
    size_t first_length = message.length;
    bool has_stack = false;
    for (unsigned count = 0; count < MAX_LOG_MESSAGE_LINES; count++) {
        const char *position = record->next, *line = next_line(record);
        if (!line || ends_message(line)) {
            has_stack = line && (starts_with(line, "at ") || starts_with(line, "---> "));
            record->next = position;
            break;
        }
        if (*line && message.length < MAX_LOG_MESSAGE_LENGTH)
            text_format(&message, "%s%s", message.length ? "\n" : "", line);
        first_length = first_length ? first_length : message.length;
    }
    if (!has_stack)
        text_truncate(&message, first_length);
    const char *kept = keep(parser, text_string(&message), NULL);
    text_free(&message);
    return kept;
}

/* Names a recursion by one frame under "Repeated N times:": the alphabetically first, preferring the application's. */
static const char *read_cycle(struct parser *parser, struct record *record)
{
    const char *first = "", *line = next_line(record);
    if (!after_prefix(line, "Repeat") || !after_prefix(next_line(record), "---"))
        return first;
    for (unsigned count = 0; count < MAX_LOG_MESSAGE_LINES; count++) {
        const char *name = after_prefix(next_line(record), "at ");
        if (!name)
            break;
        int framework = starts_with(name, "System.") - starts_with(first, "System.");
        if (!*first || framework < 0 || (!framework && strcmp(name, first) < 0))
            first = keep(parser, name, NULL);
    }
    return first;
}

static const char *add_last_words(struct parser *parser, struct record *record, enum last_words_kind kind)
{
    const char *message = kind == LAST_WORDS_STACK_OVERFLOW ? read_cycle(parser, record) : read_message(parser, record);
    vector_push(&parser->log->last_words, (struct last_words){.kind = kind, .message = message});
    return message;
}

/* Debug.Assert fails fast. Its place is in the first frame outside System.Diagnostics: at M() in file.cs:line 12 */
static void read_fail_fast(struct parser *parser, struct record *record)
{
    static const char heading[] = "Assertion failed";
    const char *message = add_last_words(parser, record, LAST_WORDS_FAIL_FAST);
    if (strncasecmp(message, heading, strlen(heading)) != 0)
        return;
    const char *detail = message + strlen(heading);
    if (*detail && *detail != '\n' && strcmp(detail, ".") != 0 && !starts_with(detail, ".\n"))
        return;
    detail += strspn(detail, ".\n");
    struct log_assert entry = {.expression = *detail ? keep(parser, detail, strchr(detail, '\n')) : heading,
                               .managed = true};
    const char *frame = next_line(record);
    for (unsigned count = 0; count < MAX_LOG_MESSAGE_LINES && after_prefix(frame, "at System.Diagnostics."); count++)
        frame = next_line(record);
    const char *file = after(after_prefix(frame, "at "), ") in "), *line = after(file, ":line ");
    if (line) {
        entry.file = keep_path(parser, file, strstr(file, ":line "));
        entry.line = line_number_at(line);
    }
    add_assert(parser, entry);
}

static void read_fatal_error(struct parser *parser, struct record *record)
{
    add_last_words(parser, record, LAST_WORDS_FATAL_ERROR);
}

static void read_unhandled_exception(struct parser *parser, struct record *record)
{
    add_last_words(parser, record, LAST_WORDS_UNHANDLED_EXCEPTION);
}

static void read_stack_overflow(struct parser *parser, struct record *record)
{
    if (!*skip_blanks(record->rest))
        add_last_words(parser, record, LAST_WORDS_STACK_OVERFLOW);
}

static void read_dumped_process(struct parser *parser, struct record *record)
{
    note_death(parser, number_at(record->rest));
}

/* The shell's notice: ./RunTests.sh: line 168:    21 Aborted    (core dumped) ... */
static void read_shell_notice(struct parser *parser, struct record *record)
{
    static const char *const deaths[] = {"Abort",  "Segmentation fault",      "Illegal instruction", "Bus error",
                                         "Trace/", "Floating point exception"};
    const char *pid = number_at(record->rest) ? after(record->rest, ": ") : NULL;
    if (!pid)
        return;
    pid = skip_blanks(pid);
    const char *death = skip_blanks(pid + strspn(pid, "0123456789"));
    for (size_t i = 0; i < COUNT_OF(deaths); i++)
        if (starts_with(death, deaths[i]))
            note_death(parser, number_at(pid));
}

/* coredump.<pid>.dmp, crashdump_<pid>.dmp, core.<pid> and core.<uid>.<pid> */
static void read_dump_name(struct parser *parser, struct record *record)
{
    if (record->marker > record->line && isalnum((unsigned char)record->marker[-1]))
        return;
    const char *pid = record->rest, *end = pid + strspn(pid, "0123456789");
    if (end > pid && *end == '.' && number_at(end + 1)) {
        pid = end + 1;
        end = pid + strspn(pid, "0123456789");
    }
    if (!isalnum((unsigned char)*end) && !(*end == '.' && isdigit((unsigned char)end[1])))
        add_pid(parser, number_at(pid));
}

static const struct marker {
    const char *text;
    void (*read)(struct parser *parser, struct record *record);
} markers[] = {
    {"ssert failure(PID ", read_runtime_assert}, /* logs are known to clip its first letter */
    {"Assert failure (unable to format)", read_unformatted_assert},
    {"Process terminated.", read_fail_fast},
    {"Fatal error.", read_fatal_error},
    {"Unhandled exception.", read_unhandled_exception},
    {"Unhandled Exception:", read_unhandled_exception},
    {"Stack overflow.", read_stack_overflow},
    {"Process is terminating due to StackOverflowException.", read_stack_overflow},
    {"} ASSERT [", read_pal_assert},
    {": Assertion `", read_glibc_assert},
    {"Assertion failed: (", read_apple_assert},
    {"Gathering state for process ", read_dumped_process},
    {": line ", read_shell_notice},
    {"coredump.", read_dump_name},
    {"crashdump_", read_dump_name},
    {"core.", read_dump_name},
};

static void read_line(struct parser *parser, struct record *record)
{
    for (size_t i = 0; i < COUNT_OF(markers); i++) {
        record->marker = strstr(record->line, markers[i].text);
        if (record->marker) {
            record->rest = record->marker + strlen(markers[i].text);
            markers[i].read(parser, record);
            return;
        }
    }
}

static void read_lines(struct parser *parser, char *start, const char *end)
{
    /* Blanks at a line's end go too. */
    char *out = start;
    for (const char *line = start; line < end;) {
        size_t length = strcspn(line, "\n"), kept = length;
        while (kept && isblank((unsigned char)line[kept - 1]))
            kept--;
        memmove(out, line, kept);
        out[kept] = 0;
        out += kept + 1;
        line += length + 1;
    }
    end = out;
    struct console_log *log = parser->log;
    for (const char *line = start; line < end;) {
        if (log->asserts.count + log->last_words.count + parser->repeated_asserts >= MAX_LOG_ENTRIES) {
            log->partly_read = true;
            return;
        }
        const char *next = line + strlen(line) + 1;
        if (*line)
            read_line(parser, &(struct record){.line = line, .next = next, .end = end});
        line = next;
    }
}

void console_log_parse(struct console_log *log, struct bytes contents)
{
    console_log_parse_tail(log, contents, SIZE_MAX);
}

void console_log_parse_tail(struct console_log *log, struct bytes contents, size_t most)
{
    struct parser parser = {
        .log = log, .first_unclaimed_assert = log->asserts.count, .first_unclaimed_words = log->last_words.count};
    vector_each (pid, &log->pids)
        map_add(&parser.known_pids, *pid);
    struct text text = {0};
    struct error error;
    if (!console_log_decode(contents, most, &text, &error))
        log->problem = arena_string(&log->arena, error.message);
    bool holds_nul = strlen(text_string(&text)) < text.length;
    /* In a dump's memory a NUL ends the text, and what follows is unrelated. */
    for (size_t start = 0; start < text.length;) {
        size_t length = strlen(text.data + start);
        read_lines(&parser, text.data + start, text.data + start + length);
        start += length + 1;
    }
    if (holds_nul && !log->pids.count && !log->asserts.count && !log->last_words.count)
        log->problem = "it is not text, or is UTF-16 without a byte order mark";
    text_free(&text);
    map_free(&parser.known_pids);
    map_free(&parser.known_asserts);
}

bool console_log_names_pid(const struct console_log *log, uint64_t pid)
{
    vector_each (named, &log->pids)
        if (*named == pid)
            return true;
    return false;
}

void console_log_free(struct console_log *log)
{
    vector_free(&log->asserts);
    vector_free(&log->last_words);
    vector_free(&log->pids);
    arena_free(&log->arena);
    *log = (struct console_log){0};
}
