/* Writes a layout file with what calibration finds in a dump, without any built-in layout, descriptor or symbols. */
#pragma once

#include "base/text.h"
#include "image/process.h"

/* Appends the file's text. */
bool layout_from_dump(struct process *process, struct text *file, struct error *error);
