#include "clr/objects/strings.h"

uint64_t clr_string_type(struct clr *clr)
{
    return clr_global_or_zero(clr, global_g_pStringClass);
}

struct string_units string_units(struct clr *clr, uint64_t string)
{
    return (struct string_units){string + clr_value_or_zero(clr, StringObject_m_FirstChar),
                                 2 * clr_read_or_zero(clr, string, StringObject_m_StringLength)};
}

bool string_append(struct clr *clr, uint64_t string, uint64_t most, struct text *text)
{
    struct string_units units = string_units(clr, string);
    uint64_t size = units.size / 2 > most ? 2 * most : units.size;
    struct text saved = {0};
    for (struct bytes part;
         saved.length < size && (part = dump_view(clr->process->dump, units.address + saved.length)).size;)
        text_append_bytes(&saved, part.data, part.size < size - saved.length ? part.size : size - saved.length);
    text_append_utf16(text, text_bytes(&saved));
    text_append(text, size < units.size ? "..." : "");
    bool whole = saved.length == size;
    text_free(&saved);
    return whole;
}
