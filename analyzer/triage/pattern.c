#include "triage/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <ctype.h>
#include <pcre2.h>

#include "base/budgets.h"
#include "base/clock.h"
#include "base/late_library.h"

/* Of the common engines, PCRE2 is the nearest to .NET's. */
// clang-format off
#define PCRE2_FUNCTIONS(X) \
    X(pcre2_compile) X(pcre2_jit_compile) X(pcre2_code_free) X(pcre2_get_error_message) X(pcre2_match) \
    X(pcre2_match_data_create) X(pcre2_match_context_create) X(pcre2_set_match_limit) X(pcre2_set_offset_limit) \
    X(pcre2_jit_stack_create) X(pcre2_jit_stack_assign)
// clang-format on

enum {
    STARTS_IN_A_CALL = 512, /* PCRE2 limits the steps from each start, so the clock is read after this many starts */
    JIT_STACK_SIZE = 16 << 20,
};

static struct {
    PCRE2_FUNCTIONS(LATE_POINTER)
    pcre2_match_data *match;
    pcre2_match_context *context;
} library;

bool pattern_library_load(struct error *error)
{
    static const char *const files[] = {"libpcre2-8.so.0", NULL};
    static const char *const names[] = {PCRE2_FUNCTIONS(LATE_NAME) NULL};
    if (library.match && library.context)
        return true;
    if (!late_library_load(files, names, &library, error))
        return false;
    library.match = library.pcre2_match_data_create(1, NULL);
    library.context = library.pcre2_match_context_create(NULL);
    if (!library.match || !library.context)
        return fail(error, "PCRE2 could not start");
    library.pcre2_set_match_limit(library.context, MAX_PATTERN_STEPS);
    library.pcre2_jit_stack_assign(library.context, NULL, library.pcre2_jit_stack_create(1, JIT_STACK_SIZE, NULL));
    return true;
}

static char lower_case(char letter)
{
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

/* Gives the closing bracket, or NULL for a class that holds another. */
static const char *end_of_class(const char *at)
{
    at += 1 + (at[1] == '^');
    for (at += *at == ']'; *at && *at != ']'; at += 1 + (*at == '\\' && at[1]))
        if (*at == '[')
            return NULL;
    return *at ? at : NULL;
}

/* Moves `at` to the last character of the token there, which is no literal. False for syntax that is not followed. */
static bool skip_token(const char **at, unsigned *depth)
{
    switch (**at) {
    case '\\':
        return *++*at && strchr("dDwWsSbBAZztrnf", **at);
    case '[':
        return (*at = end_of_class(*at)) != NULL;
    case '{':
        *at += 1 + strspn(*at + 1, "0123456789,");
        return **at == '}';
    case '(':
        ++*depth;
        /* A comment, a verb or the option x changes what the rest means. */
        return (*at)[1] != '*' && ((*at)[1] != '?' || !strchr("#x", (*at)[2 + strspn(*at + 2, "imnsJU^-")]));
    case ')':
        return (*depth)-- > 0;
    default:
        return **at != '|' || *depth;
    }
}

static void end_literal(struct text *run, string_list *literals, struct arena *arena)
{
    if (run->length > 1)
        vector_push(literals, arena_string(arena, text_string(run)));
    text_truncate(run, 0);
}

static int compare_lengths(const void *left, const void *right)
{
    return compare_u64(strlen(*(const char *const *)right), strlen(*(const char *const *)left));
}

/*
 * The runs of plain ASCII outside all groups. Searching for them is a hundred times faster than running the expression
 * on each line. None when in doubt, which is only slower.
 */
static string_list required_literals(const char *expression, struct arena *arena)
{
    string_list literals = {0};
    struct text run = {0};
    unsigned depth = 0;
    bool followed = true;
    for (const char *at = expression; *at; at++) {
        bool is_escaped = *at == '\\' && (ispunct((uint8_t)at[1]) || at[1] == ' ');
        at += is_escaped;
        if (is_escaped || ((uint8_t)*at < 0x80 && !strchr("\\.^$|?*+()[{", *at))) {
            text_append_bytes(&run, &(char){lower_case(*at)}, !depth);
            continue;
        }
        if (strchr("?*{", *at) && run.length)
            text_truncate(&run, run.length - 1);
        end_literal(&run, &literals, arena);
        followed = skip_token(&at, &depth);
        if (!followed)
            break;
    }
    end_literal(&run, &literals, arena);
    text_free(&run);
    literals.count = followed ? literals.count : 0;
    vector_sort(&literals, compare_lengths);
    return literals;
}

bool pattern_compile(struct pattern *pattern, struct arena *arena, struct error *error)
{
    int code;
    PCRE2_SIZE offset;
    uint32_t options = PCRE2_CASELESS | PCRE2_ALT_BSUX | PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_USE_OFFSET_LIMIT;
    pattern->code =
        library.pcre2_compile((PCRE2_SPTR)pattern->text, PCRE2_ZERO_TERMINATED, options, &code, &offset, NULL);
    if (!pattern->code) {
        PCRE2_UCHAR message[128];
        library.pcre2_get_error_message(code, message, sizeof message);
        return fail(error, "bad ErrorPattern (%s): %s", (const char *)message, pattern->text);
    }
    library.pcre2_jit_compile(pattern->code, PCRE2_JIT_COMPLETE);
    pattern->literals = required_literals(pattern->text, arena);
    pattern->allowance_ms = PATTERN_ALLOWANCE_MS;
    return true;
}

static size_t find_string(const struct text *text, size_t from, const char *string)
{
    const char *found = memmem(text->data + from, text->length - from, string, strlen(string));
    return found ? (size_t)(found - text->data) : text->length;
}

static size_t line_end(const struct text *text, size_t from)
{
    const char *end = memchr(text->data + from, '\n', text->length - from);
    return end ? (size_t)(end - text->data) : text->length;
}

static enum match match_line(const struct pattern *pattern, const char *line, size_t length, int64_t deadline)
{
    for (size_t start = 0; start <= length; start += STARTS_IN_A_CALL) {
        library.pcre2_set_offset_limit(library.context, start + STARTS_IN_A_CALL);
        int result =
            library.pcre2_match(pattern->code, (PCRE2_SPTR)line, length, start, 0, library.match, library.context);
        if (result >= 0)
            return MATCH_FOUND;
        if (result != PCRE2_ERROR_NOMATCH || clock_milliseconds() > deadline)
            return MATCH_TOO_COSTLY;
    }
    return MATCH_NONE;
}

static bool holds_literals(const struct pattern *pattern, struct haystack *haystack, size_t from)
{
    struct text *lower = &haystack->lower;
    if (pattern->literals.count && !lower->length) {
        text_append_bytes(lower, haystack->lines.data, haystack->lines.length);
        for (char *at = lower->data, *end = at + lower->length; at < end; at++)
            *at = lower_case(*at);
    }
    vector_each (literal, &pattern->literals)
        if (find_string(lower, from, *literal) == lower->length)
            return false;
    return true;
}

static enum match find_expression(const struct pattern *pattern, struct haystack *haystack, size_t *position,
                                  int64_t deadline)
{
    const struct text *lines = &haystack->lines;
    enum match match = MATCH_NONE;
    while (match == MATCH_NONE && *position < lines->length) {
        size_t hit =
            pattern->literals.count ? find_string(&haystack->lower, *position, *pattern->literals.items) : *position;
        if (hit == lines->length)
            break;
        const char *before = memrchr(lines->data + *position, '\n', hit - *position);
        size_t start = before ? (size_t)(before + 1 - lines->data) : *position, end = line_end(lines, hit);
        match = match_line(pattern, lines->data + start, end - start, deadline);
        *position = end + 1;
    }
    return match;
}

enum match pattern_find(struct pattern *pattern, struct haystack *haystack, size_t *position)
{
    const struct text *lines = &haystack->lines;
    if (*position >= lines->length)
        return MATCH_NONE;
    if (!pattern->code) {
        size_t hit = find_string(lines, *position, pattern->text);
        *position = line_end(lines, hit) + 1;
        return hit < lines->length ? MATCH_FOUND : MATCH_NONE;
    }
    pattern->allowance_ms += (int64_t)((lines->length - *position) * PATTERN_MS_FOR_A_MIB >> 20);
    if (!holds_literals(pattern, haystack, *position))
        return MATCH_NONE;
    int64_t deadline = clock_milliseconds() + pattern->allowance_ms;
    enum match match = find_expression(pattern, haystack, position, deadline);
    pattern->allowance_ms = deadline - clock_milliseconds();
    return match;
}

void pattern_free(struct pattern *pattern)
{
    if (pattern->code)
        library.pcre2_code_free(pattern->code);
    vector_free(&pattern->literals);
}

void haystack_free(struct haystack *haystack)
{
    text_free(&haystack->lines);
    text_free(&haystack->lower);
}
