/* Writes a layout file for a runtime library, from its contract descriptor and the closest built-in layout. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/text.h"

/* `library` is libcoreclr or a single-file host, as ELF or Mach-O. Appends the file's text. */
bool layout_from_library(struct bytes library, struct text *file, struct error *error);
/* The major release that the library states, or 0. */
unsigned library_release(struct bytes file);
