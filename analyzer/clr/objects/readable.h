/* Enums, dates, spans of time, decimals and GUIDs, as a person would write them. */
#pragma once

#include "clr/objects/field.h"

/* `value.type` must be known, for an enum too. False, with nothing appended, for a value of any other type. */
bool append_readable(struct clr *clr, struct value value, struct text *text);
