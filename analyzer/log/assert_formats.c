/* Failed assertions, as each runtime, compiler and C library prints them. */
#include "base/budgets.h"
#include "log/record.h"

enum {
    BLOCK_LINES = 8,
};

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
        .pid = decimal_at(record->rest),
        .os_id = decimal_at(after(record->rest, "Thread: ")),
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
    if (!dot || !decimal_at(dot + 1))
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
        } else if (*at == ':' && field > record->line && decimal_at(at + 1) &&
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

/* Assertion failed: e (file.c: function: 12) */
static void read_musl_assert(struct parser *parser, struct record *record)
{
    const char *open = strrchr(record->rest, '('), *last = strrchr(record->rest, ':');
    if (open && last > open && ends_with(last, ")") && decimal_at(skip_blanks(last + 1)))
        add_assert(parser, (struct log_assert){.expression = keep(parser, record->rest, open),
                                               .file = keep_path(parser, open + 1, strchr(open, ':')),
                                               .line = line_number_at(skip_blanks(last + 1))});
}

static void read_c_assert(struct parser *parser, struct record *record)
{
    if (*record->rest == '(' && strstr(record->rest, "), function ")) {
        record->rest++;
        read_apple_assert(parser, record);
    } else {
        read_musl_assert(parser, record);
    }
}

/* The JIT inside an ahead-of-time compiler prints the place on the line before. */
static void read_compiler_assert(struct parser *parser, struct record *record)
{
    struct log_assert entry = {.expression = keep(parser, record->marker, NULL)}, place = {0};
    split_jit_assert(parser, &entry);
    if (!entry.method)
        return;
    read_place(parser, bare_line(record, record->previous), &place);
    entry.file = place.line ? place.file : NULL;
    entry.line = place.line;
    add_assert(parser, entry);
}

/* A heading, then a line for each part. CoreCLR's platform layer and NativeAOT label them differently. */
static void read_assert_block(struct parser *parser, struct record *record)
{
    struct log_assert entry = {0};
    const char *line, *value;
    for (unsigned count = 0; count < BLOCK_LINES && !entry.pid && (line = next_line(record)); count++) {
        if ((value = after_prefix(line, "Expression: ")) && !entry.expression) {
            bool quoted = value[0] == '\'' && value[1] && ends_with(value, "'");
            entry.expression = keep(parser, value + quoted, value + strlen(value) - quoted);
        } else if ((value = after_prefix(line, "Process:"))) {
            entry.pid = decimal_at(skip_blanks(value));
        } else if (!entry.file &&
                   ((value = after_prefix(line, "Location:")) || (value = after_prefix(line, "File:")))) {
            const char *number = after_prefix(skip_blanks(value), "line ");
            if (after(number, " in ")) {
                entry.line = line_number_at(number);
                entry.file = keep_path(parser, after(number, " in "), NULL);
            } else {
                read_place(parser, value, &entry);
            }
        }
    }
    if (entry.expression)
        add_assert(parser, entry);
}

/* * Assertion at file.c:12, condition `e' not met */
static void read_mono_assert(struct parser *parser, struct record *record)
{
    const char *end = strstr(record->rest, ", condition `"), *expression = after(end, "`");
    if (!expression)
        return;
    struct log_assert entry = {.expression = keep(parser, expression, strstr(expression, "' not met"))};
    read_place(parser, keep(parser, record->rest, end), &entry);
    add_assert(parser, entry);
}

static void read_mono_unreachable(struct parser *parser, struct record *record)
{
    struct log_assert entry = {.expression = "should not be reached"};
    read_place(parser, record->rest, &entry);
    add_assert(parser, entry);
}

const struct marker ASSERT_MARKERS[] = {
    {"ssert failure(PID ", read_runtime_assert}, /* logs are known to clip its first letter */
    {"Assert failure (unable to format)", read_unformatted_assert},
    {"} ASSERT [", read_pal_assert},
    {"ASSERT FAILED", read_assert_block},
    {"Debug Assertion Violation", read_assert_block},
    {"* Assertion at ", read_mono_assert},
    {"* Assertion: should not be reached at ", read_mono_unreachable},
    {": Assertion `", read_glibc_assert},
    {"Assertion failed '", read_compiler_assert},
    {"Assertion failed: ", read_c_assert},
    {0},
};
