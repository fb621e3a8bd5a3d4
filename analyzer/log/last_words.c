/* What a runtime, an allocator or a C++ library prints before it aborts. */
#include <strings.h>

#include "base/budgets.h"
#include "log/record.h"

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

/* The innermost frame of the stack that follows, preferring the application's; without its parameters. */
static const char *read_method(struct parser *parser, struct record record)
{
    const char *innermost = NULL, *frame;
    for (unsigned count = 0; count < MAX_LOG_MESSAGE_LINES && (frame = next_line(&record)); count++) {
        const char *name = after_prefix(frame, "at ");
        if (!name && !starts_with(frame, "---"))
            break;
        if (name && !starts_with(name, "System.") && !starts_with(name, "Microsoft.") && !starts_with(name, "Interop."))
            return keep(parser, name, strchr(name, '('));
        innermost = innermost ? innermost : name;
    }
    return innermost ? keep(parser, innermost, strchr(innermost, '(')) : NULL;
}

static const char *read_managed_words(struct parser *parser, struct record *record, enum last_words_kind kind)
{
    struct last_words words = {.kind = kind, .message = read_message(parser, record)};
    words.method = read_method(parser, *record);
    add_last_words(parser, words);
    return words.message;
}

/* Debug.Assert fails fast. Its place is in the first frame outside System.Diagnostics: at M() in file.cs:line 12 */
static void read_fail_fast(struct parser *parser, struct record *record)
{
    static const char heading[] = "Assertion failed";
    const char *message = read_managed_words(parser, record, LAST_WORDS_FAIL_FAST);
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
    const char *method = after_prefix(frame, "at "), *file = after(method, ") in "), *line = after(file, ":line ");
    if (method && !*detail)
        entry.caller = keep(parser, method, strchr(method, '('));
    if (line) {
        entry.file = keep_path(parser, file, strstr(file, ":line "));
        entry.line = line_number_at(line);
    }
    add_assert(parser, entry);
}

static void read_fatal_error(struct parser *parser, struct record *record)
{
    read_managed_words(parser, record, LAST_WORDS_FATAL_ERROR);
}

static void read_unhandled_exception(struct parser *parser, struct record *record)
{
    read_managed_words(parser, record, LAST_WORDS_UNHANDLED_EXCEPTION);
}

static void read_stack_overflow(struct parser *parser, struct record *record)
{
    if (!*skip_blanks(record->rest))
        add_last_words(parser,
                       (struct last_words){.kind = LAST_WORDS_STACK_OVERFLOW, .message = read_cycle(parser, record)});
}

/* terminate called after throwing an instance of 'T', and then: what():  text */
static void read_gnu_terminate(struct parser *parser, struct record *record)
{
    const char *type = keep(parser, record->rest, strrchr(record->rest, '\''));
    const char *what = after_prefix(next_line(record), "what():");
    add_last_words(parser, (struct last_words){.kind = LAST_WORDS_CPP_EXCEPTION,
                                               .type = type,
                                               .message = what ? keep(parser, what, NULL) : ""});
}

/* libc++abi: terminating due to uncaught exception of type T: text */
static void read_llvm_terminate(struct parser *parser, struct record *record)
{
    const char *colon = strstr(record->rest, ": ");
    add_last_words(parser, (struct last_words){.kind = LAST_WORDS_CPP_EXCEPTION,
                                               .type = keep(parser, record->rest, colon),
                                               .message = colon ? keep(parser, colon + 2, NULL) : ""});
}

/* Older releases of glibc add the block's address and stars. */
static void read_allocator_words(struct parser *parser, struct record *record)
{
    const char *end = strstr(record->marker, ": 0x");
    add_last_words(parser,
                   (struct last_words){.kind = LAST_WORDS_NATIVE_HEAP, .message = keep(parser, record->marker, end)});
}

/* glibc names the function that found the damage, as in "free(): invalid pointer". */
static void read_allocator_function(struct parser *parser, struct record *record)
{
    static const char *const FUNCTIONS[] = {"free",         "malloc",        "realloc",      "malloc_consolidate",
                                            "munmap_chunk", "_int_memalign", "mremap_chunk", "tcache_thread_shutdown"};
    const char *start = record->marker;
    while (start > record->line && start[-1] != ' ' && start[-1] != '\t')
        start--;
    for (size_t i = 0; i < COUNT_OF(FUNCTIONS); i++) {
        if (after_prefix(start, FUNCTIONS[i]) == record->marker) {
            record->marker = start;
            read_allocator_words(parser, record);
            return;
        }
    }
}

/* dotnet(21,0x7000) malloc: *** error for object 0x7f00: pointer being freed was not allocated */
static void read_apple_allocator(struct parser *parser, struct record *record)
{
    const char *words = after(after_prefix(record->rest, "*** error for object "), ": ");
    if (!words && (strcasestr(record->rest, "corrupt") || strcasestr(record->rest, "double free") ||
                   strcasestr(record->rest, "incorrect checksum")))
        words = record->rest;
    if (words)
        add_last_words(parser,
                       (struct last_words){.kind = LAST_WORDS_NATIVE_HEAP, .message = keep(parser, words, NULL)});
}

static void read_stack_protector(struct parser *parser, struct record *record)
{
    (void)record;
    add_last_words(parser, (struct last_words){.kind = LAST_WORDS_STACK_SMASHED, .message = "stack smashing detected"});
}

const struct marker LAST_WORDS_MARKERS[] = {
    {"Process terminated.", read_fail_fast},
    {"Fatal error.", read_fatal_error},
    {"Unhandled exception.", read_unhandled_exception},
    {"Unhandled Exception:", read_unhandled_exception},
    {"Stack overflow.", read_stack_overflow},
    {"Process is terminating due to StackOverflowException.", read_stack_overflow},
    {"terminate called after throwing an instance of '", read_gnu_terminate},
    {"uncaught exception of type ", read_llvm_terminate},
    {"*** stack smashing detected ***", read_stack_protector},
    {"(): ", read_allocator_function},
    {"double free or corruption", read_allocator_words},
    {"corrupted size vs. prev_size", read_allocator_words},
    {"corrupted double-linked list", read_allocator_words},
    {"invalid fastbin entry", read_allocator_words},
    {"break adjusted to free malloc space", read_allocator_words},
    {"malloc assertion failure in ", read_allocator_words},
    {"Attempt to free invalid pointer", read_allocator_words},
    {") malloc: ", read_apple_allocator},
    {0},
};
