/* Types' names, as the heap's commands show and match them. */
#include "clr/types/names.h"
#include "sos/heap/heap.h"

const char *short_type_name(struct sos *sos, uint64_t type_handle)
{
    const char *name = clr_short_type_name(sos->clr, type_handle);
    return name ? name : "<unknown type>";
}

const char *short_object_type_name(struct sos *sos, uint64_t object)
{
    return short_type_name(sos, object_method_table(sos->clr, object));
}

bool type_name_contains(struct sos *sos, uint64_t type_handle, const char *part)
{
    const char *name = clr_type_name(sos->clr, type_handle);
    /* The long spelling includes assembly names, where "System" would match every generic type. So it is searched
     * only for a part that has a backquote. */
    return name && (strstr(short_type_name(sos, type_handle), part) || (strchr(part, '`') && strstr(name, part)));
}

const char *name_tail(struct sos *sos, const char *name, size_t width)
{
    size_t length = strlen(name);
    return length <= width ? name : arena_format(&sos->arena, "...%s", name + length - (width - strlen("...")));
}
