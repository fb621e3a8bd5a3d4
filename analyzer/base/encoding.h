/* Text files, in the encoding that their byte order mark names; without one, in UTF-8. */
#pragma once

#include "base/text.h"

/* False when the bytes are UTF-8 as they stand. ICU takes longer to load than a report, so it is kept for the rest. */
static inline bool may_have_byte_order_mark(struct bytes contents)
{
    return contents.size && (contents.data[0] == 0 || contents.data[0] >= 0x80);
}

/* Appends about the last `most` bytes of a file's contents, as UTF-8 without the mark. Fails only for lack of ICU. */
bool text_append_file(struct text *text, struct bytes contents, size_t most, struct error *error);
