#include "log/record.h"

#include <ctype.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/budgets.h"

const char *skip_blanks(const char *at)
{
    return at + strspn(at, " \t");
}

const char *after(const char *string, const char *word)
{
    const char *found = string ? strstr(string, word) : NULL;
    return found ? found + strlen(word) : NULL;
}

const char *after_prefix(const char *string, const char *prefix)
{
    return string && starts_with(string, prefix) ? string + strlen(prefix) : NULL;
}

uint64_t decimal_at(const char *at)
{
    return at && isdigit((unsigned char)*at) ? strtoull(at, NULL, 10) : 0;
}

uint32_t line_number_at(const char *at)
{
    uint64_t number = decimal_at(at);
    return number <= UINT32_MAX ? (uint32_t)number : 0;
}

char *keep(struct parser *parser, const char *start, const char *end)
{
    end = end ? end : start + strlen(start);
    while (start < end && isblank((unsigned char)*start))
        start++;
    while (start < end && isspace((unsigned char)end[-1]))
        end--;
    int length = end - start < MAX_LOG_MESSAGE_LENGTH ? (int)(end - start) : MAX_LOG_MESSAGE_LENGTH;
    return arena_format(&parser->log->arena, "%.*s", length > 0 ? length : 0, start);
}

const char *keep_path(struct parser *parser, const char *start, const char *end)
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

const char *bare_line(const struct record *record, const char *line)
{
    return skip_blanks(without_prefix(record, line));
}

const char *next_line(struct record *record)
{
    if (record->next >= record->end)
        return NULL;
    const char *line = record->next;
    record->next += strlen(line) + 1;
    return bare_line(record, line);
}

void add_pid(struct parser *parser, uint64_t pid)
{
    if (parser->log->pids.count < MAX_LOG_ENTRIES && map_add(&parser->known_pids, pid))
        vector_push(&parser->log->pids, pid);
}

/* A process dies at the end of its log, so a full list loses its older half. */
#define make_room(list)                                                                                                \
    do {                                                                                                               \
        if ((list)->items && (list)->count == MAX_LOG_ENTRIES) {                                                       \
            (list)->count /= 2;                                                                                        \
            memcpy((list)->items, (list)->items + (list)->count, (list)->count * sizeof *(list)->items);               \
        }                                                                                                              \
    } while (0)

/* Drops a repeated assert, since test runners print a failed test's output a second time. */
void add_assert(struct parser *parser, struct log_assert entry)
{
    struct console_log *log = parser->log;
    const uint64_t place[] = {entry.pid, entry.os_id, entry.line};
    uint64_t hash = XXH3_64bits_withSeed(entry.expression, strlen(entry.expression), XXH3_64bits(place, sizeof place));
    add_pid(parser, entry.pid);
    entry.position = ++log->record_count;
    size_t known = entry.pid ? map_get_address(&parser->known_asserts, hash | 1) : 0;
    if (known) {
        log->asserts.items[known - 1].last_position = entry.position;
    } else if (log->asserts.count < MAX_LOG_ENTRIES) {
        entry.last_position = entry.position;
        vector_push(&log->asserts, entry);
        map_put_address(&parser->known_asserts, hash | 1, log->asserts.count);
    } else {
        log->partly_read = true;
    }
}

void add_last_words(struct parser *parser, struct last_words words)
{
    words.position = ++parser->log->record_count;
    make_room(&parser->log->last_words);
    vector_push(&parser->log->last_words, words);
}

/* Gives the pid to the records since the last death that have none: a process prints them just before it dies. */
static void claim_records(struct parser *parser, uint64_t pid)
{
    struct console_log *log = parser->log;
    for (size_t i = log->asserts.count; i-- && log->asserts.items[i].position >= parser->first_position;)
        if (!log->asserts.items[i].pid)
            log->asserts.items[i].pid = pid;
    for (size_t i = log->last_words.count; i-- && log->last_words.items[i].position >= parser->first_position;)
        log->last_words.items[i].pid = pid;
    parser->first_position = log->record_count + 1;
}

void add_death(struct parser *parser, const struct record *record, struct log_death death)
{
    struct console_log *log = parser->log;
    struct log_death *last = log->deaths.count ? vector_last(&log->deaths) : NULL;
    add_pid(parser, death.pid);
    if (death.pid)
        claim_records(parser, death.pid);
    /* createdump, the shell and the service manager each tell of the same death. */
    if (last && last->position == log->record_count && death.witness > last->witness &&
        (!death.pid || !last->pid || death.pid == last->pid)) {
        last->witness = death.witness;
        last->pid = last->pid ? last->pid : death.pid;
        last->signal = last->signal ? last->signal : death.signal;
        return;
    }
    death.last_line = keep(parser, record->previous, NULL);
    death.position = ++log->record_count;
    make_room(&log->deaths);
    vector_push(&log->deaths, death);
}
