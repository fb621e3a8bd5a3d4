/* The parts of the text report. By default they share one screen; see man/rtdump.1. */
#pragma once

#include "report/text_stack.h"

enum {
    SCREEN_LINES = 60,
    SCREEN_COLUMNS = 200,
};

/* Prints `text` from `column` on, and goes on at `indent` after a line end or a full line. Ends the last line. */
void print_wrapped(struct printer *printer, const char *text, size_t column, size_t indent, size_t most_lines);
/* Cuts each line from `start` on that is wider than the screen. */
void cut_wide_lines(struct text *output, size_t start);
size_t count_lines(const struct text *output, size_t start);

enum findings_detail {
    FINDINGS_ON_SCREEN,
    FINDINGS_OF_EACH_KIND, /* a few of each, whole */
    FINDINGS_ALL,
};

void print_findings(struct printer *printer, const struct analysis *analysis, enum findings_detail detail);
/* The threads that matter, in at most that many lines. */
void print_telling_threads(struct printer *printer, const struct analysis *analysis, size_t room);
/* The commands that tell more about the leading finding. */
void print_next_steps(struct printer *printer, const struct analysis *analysis);
