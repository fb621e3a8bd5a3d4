/* Threads and stacks as lines of the text report. */
#pragma once

#include "report/report.h"

enum style {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_FAINT,
    STYLE_ERROR,
    STYLE_WARNING,
    STYLE_NOTE,
};

struct printer {
    struct target *target;
    struct text *output;
    bool colour;
};

/* Escapes what it formats, so line ends go through end_line(). */
void print(struct printer *printer, enum style style, const char *format, ...) PRINTF_LIKE(3);
void end_line(struct printer *printer);
void print_finding(struct printer *printer, const struct finding *finding);

/* The heading, the stack that all of them share, and a single thread's exception; in at most that many lines, from 4.
 */
void print_threads(struct printer *printer, struct thread *const *threads, size_t count, size_t most_lines);
/* Each OS thread, with all its frames. */
void print_every_thread(struct printer *printer);
