/* The characters of strings of any length. object.h has clr_string() for messages and names. */
#pragma once

#include "clr/objects/object.h"

/* The MethodTable of System.String, or 0 when it is unknown. */
uint64_t clr_string_type(struct clr *clr);

/* Where a string's UTF-16 text lies. */
struct string_units {
    uint64_t address, size;
};

struct string_units string_units(struct clr *clr, uint64_t string);
/* Appends up to `most` characters as UTF-8, and dots if there are more. False when the dump lacks some of them. */
bool string_append(struct clr *clr, uint64_t string, uint64_t most, struct text *text);
