/*
 * What the readers of a log's formats share. A record starts with a marker anywhere in a line. What precedes the marker
 * (a timestamp, a container's name) is the record's prefix, and the lines that follow lose a prefix of the same shape.
 */
#pragma once

#include "base/map.h"
#include "log/console_log.h"

/* Lines end in NUL, and lie end to end up to `end`. */
struct record {
    const char *previous; /* the line before, or "" */
    const char *line, *marker, *next, *end;
    const char *rest; /* of the first line, after the marker */
};

struct parser {
    struct console_log *log;
    struct map known_pids, known_asserts;
    size_t first_position; /* of the records that no process has died of yet */
};

struct marker {
    const char *text; /* at least four characters */
    void (*read)(struct parser *parser, struct record *record);
};

/* Each ends in an entry without text. Of several markers in a line, the first in these lists counts. */
extern const struct marker ASSERT_MARKERS[], LAST_WORDS_MARKERS[], DEATH_MARKERS[];

const char *skip_blanks(const char *at);
/* What follows `word`, or NULL. These two accept NULL, so that calls can be nested. */
const char *after(const char *string, const char *word);
const char *after_prefix(const char *string, const char *prefix);
/* 0 when there is none. */
uint64_t decimal_at(const char *at);
uint32_t line_number_at(const char *at);
/* A copy in the log's arena, without blanks at either end. A NULL `end` stands for the end of the string. */
char *keep(struct parser *parser, const char *start, const char *end);
/* The same with single backslashes; NULL when it is empty. */
const char *keep_path(struct parser *parser, const char *start, const char *end);
/* Without the record's prefix and any indentation. */
const char *bare_line(const struct record *record, const char *line);
/* The next bare line, or NULL at the end. */
const char *next_line(struct record *record);

void add_pid(struct parser *parser, uint64_t pid);
void add_assert(struct parser *parser, struct log_assert entry);
void add_last_words(struct parser *parser, struct last_words words);
void add_death(struct parser *parser, const struct record *record, struct log_death death);
