/* Finds the words of a dump's memory that hold a value, on all processors. */
#pragma once

#include "dump/dump.h"

struct value_search {
    const struct dump *dump;
    uint64_t first, last; /* any value from one to the other */
    unsigned width;       /* 1, 2, 4 or 8 bytes */
    bool unaligned;
    uint64_t searched, total; /* bytes; the search sets them */

    size_t segment;
    uint64_t offset;
};

/* Searches on for some milliseconds, and replaces `hits` by what it found, in order. False when nothing was left. */
bool value_search_next(struct value_search *search, address_list *hits);
