/* One ErrorMessage or ErrorPattern of a Known Issue. Both match within a line; only a pattern ignores case. */
#pragma once

#include "base/text.h"
#include "base/vector.h"

struct pattern {
    const char *text;
    void *code;           /* PCRE2's, or NULL for a plain message */
    string_list literals; /* in lower case, the longest first; every line that matches holds them all */
    int64_t allowance_ms; /* what is left of it */
};

/* Lines to search. A zeroed one is empty. */
struct haystack {
    struct text lines;
    struct text lower; /* the same in lower case, made when a pattern first needs it */
};

enum match {
    MATCH_NONE,
    MATCH_FOUND,
    MATCH_TOO_COSTLY,
};

/* Call it before the first pattern_compile(). */
bool pattern_library_load(struct error *error);
/* Makes a regular expression of `pattern->text`. */
bool pattern_compile(struct pattern *pattern, struct arena *arena, struct error *error);
/* Searches from the line at `position` on, and after a match moves that to the next line. */
enum match pattern_find(struct pattern *pattern, struct haystack *haystack, size_t *position);
void pattern_free(struct pattern *pattern);
void haystack_free(struct haystack *haystack);
