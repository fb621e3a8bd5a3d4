/* Splits a log into lines, and hands each to the reader whose marker it holds. */
#include "log/record.h"

enum {
    MOST_MARKERS = 64,
    HASH_BITS = 12,
};

/* Searching each line for each marker would take seconds on a long log, so lines are first sieved in one pass. */
struct sieve {
    const struct marker *markers[MOST_MARKERS];
    size_t count;
    uint64_t starting_with[1 << HASH_BITS]; /* a bit for each marker, by the hash of its first four characters */
};

static size_t hash_of_start(const char *text)
{
    uint32_t start;
    memcpy(&start, text, sizeof start);
    return start * UINT32_C(0x9e3779b1) >> (32 - HASH_BITS);
}

static void add_markers(struct sieve *sieve, const struct marker *marker)
{
    for (; marker->text && sieve->count < MOST_MARKERS; marker++) {
        sieve->starting_with[hash_of_start(marker->text)] |= UINT64_C(1) << sieve->count;
        sieve->markers[sieve->count++] = marker;
    }
}

static void read_line(struct parser *parser, const struct sieve *sieve, struct record *record)
{
    uint64_t possible = 0;
    for (const char *at = record->line; at + sizeof(uint32_t) < record->next; at++)
        possible |= sieve->starting_with[hash_of_start(at)];
    for (; possible; possible &= possible - 1) {
        const struct marker *marker = sieve->markers[__builtin_ctzll(possible)];
        record->marker = strstr(record->line, marker->text);
        if (record->marker) {
            record->rest = record->marker + strlen(marker->text);
            marker->read(parser, record);
            return;
        }
    }
}

/* Without blanks at its end, and without the [project] that MSBuild appends to each line of an error. */
static size_t kept_length(const char *line, size_t length)
{
    while (length && (line[length - 1] == ' ' || line[length - 1] == '\t'))
        length--;
    const char *open = length && line[length - 1] == ']' ? memrchr(line, '[', length) : NULL;
    size_t size = open ? length - (size_t)(open - line) : 0;
    if (open > line && open[-1] == ' ' && (memmem(open, size, "proj]", 5) || memmem(open, size, "proj::", 6)))
        return (size_t)(open - line) - 1;
    return length;
}

static void read_lines(struct parser *parser, const struct sieve *sieve, char *start, const char *end)
{
    char *out = start;
    for (const char *line = start; line < end;) {
        size_t length = strcspn(line, "\n"), kept = kept_length(line, length);
        memmove(out, line, kept);
        out[kept] = 0;
        out += kept + 1;
        line += length + 1;
    }
    for (const char *line = start, *previous = ""; line < out;) {
        const char *next = line + strlen(line) + 1;
        read_line(parser, sieve, &(struct record){.previous = previous, .line = line, .next = next, .end = out});
        previous = line;
        line = next;
    }
}

void console_log_parse(struct console_log *log, struct bytes contents)
{
    console_log_parse_tail(log, contents, SIZE_MAX);
}

void console_log_parse_tail(struct console_log *log, struct bytes contents, size_t most)
{
    struct parser parser = {.log = log, .first_position = log->record_count + 1};
    struct sieve *sieve = allocate(1, sizeof *sieve);
    add_markers(sieve, ASSERT_MARKERS);
    add_markers(sieve, LAST_WORDS_MARKERS);
    add_markers(sieve, DEATH_MARKERS);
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
        read_lines(&parser, sieve, text.data + start, text.data + start + length);
        start += length + 1;
    }
    if (holds_nul && !log->pids.count && !log->asserts.count && !log->last_words.count)
        log->problem = "it is not text, or is UTF-16 without a byte order mark";
    text_free(&text);
    free(sieve);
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
    vector_free(&log->deaths);
    vector_free(&log->pids);
    arena_free(&log->arena);
    *log = (struct console_log){0};
}
