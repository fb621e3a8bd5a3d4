/* Respells Outer`1+Inner[[System.Int32, System.Private.CoreLib]][] as Outer<System.Int32>+Inner[]. */
#include "base/budgets.h"
#include "clr/types/names.h"
#include "sos/heap/heap.h"

static const char *closing_bracket(const char *opening, const char *end)
{
    unsigned depth = 0;
    for (const char *at = opening; at < end; at++) {
        depth += *at == '[';
        if (*at == ']' && --depth == 0)
            return at;
    }
    return NULL;
}

static void respell(const char *start, const char *end, unsigned depth, struct text *text);

/* Appends the argument in the brackets at `*next`, without its assembly, and moves on to the one after. */
static bool append_argument(const char **next, const char *end, unsigned depth, struct text *text)
{
    const char *start = *next, *close = start < end && *start == '[' ? closing_bracket(start, end) : NULL;
    if (!close)
        return false;
    const char *comma = close;
    while (comma > start && *comma != ',' && (comma == close || *comma != ']'))
        comma--;
    respell(start + 1, *comma == ',' ? comma : close, depth + 1, text);
    *next = close + 2;
    return true;
}

static void respell(const char *start, const char *end, unsigned depth, struct text *text)
{
    const char *list = memmem(start, (size_t)(end - start), "[[", 2);
    const char *list_end = list && depth <= MAX_TYPE_DEPTH ? closing_bracket(list, end) : NULL;
    if (!list_end) {
        text_append_bytes(text, start, (size_t)(end - start));
        return;
    }
    const char *argument = list + 1;
    for (const char *at = start; at < list;) {
        char *after;
        unsigned long arity = *at == '`' ? strtoul(at + 1, &after, 10) : 0;
        if (!arity) {
            text_append_bytes(text, at++, 1);
            continue;
        }
        text_append(text, "<");
        while (append_argument(&argument, list_end, depth, text) && --arity)
            text_append(text, ", ");
        text_append(text, ">");
        at = after;
    }
    text_append_bytes(text, list_end + 1, (size_t)(end - list_end - 1));
}

struct short_names {
    struct map by_type;
    struct arena arena;
};

static void release_names(void *value)
{
    struct short_names *names = value;
    map_free(&names->by_type);
    arena_free(&names->arena);
    free(names);
}

const char *short_type_name(struct sos *sos, uint64_t type_handle)
{
    static const char KEY;
    const char *name = clr_type_name(sos->clr, type_handle);
    if (!name || !strstr(name, "[["))
        return name ? name : "<unknown type>";
    struct short_names *names = sos_kept(sos, &KEY);
    if (!names) {
        names = allocate(1, sizeof *names);
        sos_keep(sos, &KEY, names, release_names);
    }
    if (!map_has(&names->by_type, type_handle)) {
        struct text text = {0};
        respell(name, name + strlen(name), 0, &text);
        map_put(&names->by_type, type_handle, text_finish(&text, &names->arena));
    }
    return map_get(&names->by_type, type_handle);
}

const char *short_object_type_name(struct sos *sos, uint64_t object)
{
    return short_type_name(sos, object_method_table(sos->clr, object));
}

bool type_name_contains(struct sos *sos, uint64_t type_handle, const char *part)
{
    const char *name = clr_type_name(sos->clr, type_handle);
    /* The long spelling names assemblies too, so that "System" would match every instantiation. */
    return name && (strstr(short_type_name(sos, type_handle), part) || (strchr(part, '`') && strstr(name, part)));
}

const char *name_tail(struct sos *sos, const char *name, size_t width)
{
    size_t length = strlen(name);
    return length <= width ? name : arena_format(&sos->arena, "...%s", name + length - (width - strlen("...")));
}
