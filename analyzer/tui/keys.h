/* What keys ask for. One table binds them and explains them. */
#pragma once

#include <stddef.h>

enum request {
    REQUEST_NONE,
    REQUEST_UP,
    REQUEST_DOWN,
    REQUEST_PAGE_UP,
    REQUEST_PAGE_DOWN,
    REQUEST_HALF_UP,
    REQUEST_HALF_DOWN,
    REQUEST_FIRST,
    REQUEST_LAST,
    REQUEST_LEFT,
    REQUEST_RIGHT,
    REQUEST_NEXT_STOP,
    REQUEST_PREVIOUS_STOP,
    REQUEST_OPEN,
    REQUEST_BACK,
    REQUEST_THREADS,
    REQUEST_FINDINGS,
    REQUEST_DAMAGE,
    REQUEST_MEMORY,
    REQUEST_ADDRESS,
    REQUEST_SEARCH,
    REQUEST_NEXT_MATCH,
    REQUEST_PREVIOUS_MATCH,
    REQUEST_GROUP,
    REQUEST_NATIVE,
    REQUEST_SORT,
    REQUEST_OWNER,
    REQUEST_ASYNC,
    REQUEST_HOLDERS,
    REQUEST_COMMAND,
    REQUEST_SAVE,
    REQUEST_HELP,
    REQUEST_REDRAW,
    REQUEST_QUIT,
};

struct binding {
    enum request request;
    int keys[3];
    const char *names, *purpose; /* NULL when the binding before explains this one too */
    const char *heading;         /* of the section that it starts, or NULL */
};

extern const struct binding bindings[];
extern const size_t binding_count;

enum request request_for_key(int key);
