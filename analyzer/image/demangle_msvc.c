/*
 * The qualified name in one of MSVC's symbols, without its parameters: ?Enter@CrstBase@@AEAAXXZ is CrstBase::Enter.
 * No C library in Debian does this. Templates, and operators that are seldom on a stack, stay as they are.
 */
#include "base/text.h"
#include "image/demangle.h"

enum {
    MAX_SCOPES = 10, /* also as many as a digit can refer back to */
};

struct part {
    const char *start;
    int length;
};

struct special_name {
    const char *code, *text;
    bool names_class; /* the class's name follows the text */
};

static const struct special_name *take_special_name(const char **next)
{
    static const struct special_name names[] = {
        {"?0", "", true},
        {"?1", "~", true},
        {"?2", "operator new", false},
        {"?3", "operator delete", false},
        {"?4", "operator=", false},
        {"?A", "operator[]", false},
        {"?R", "operator()", false},
        {"?_U", "operator new[]", false},
        {"?_V", "operator delete[]", false},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (starts_with(*next, names[i].code)) {
            *next += strlen(names[i].code);
            return &names[i];
        }
    }
    return NULL;
}

/* Innermost first. 0 for what is not a list of plain names. */
static size_t read_parts(const char *next, struct part parts[static MAX_SCOPES])
{
    struct part seen[MAX_SCOPES];
    size_t count = 0, seen_count = 0;
    for (; *next != '@'; count++) {
        size_t length = strcspn(next, "@?");
        if (count == MAX_SCOPES)
            return 0;
        if (*next >= '0' && *next <= '9' && (size_t)(*next - '0') < seen_count) {
            parts[count] = seen[*next++ - '0'];
        } else if (next[length] == '@' && !(*next >= '0' && *next <= '9')) {
            parts[count] = seen[seen_count++] = (struct part){next, (int)length};
            next += length + 1;
        } else {
            return 0;
        }
    }
    return count;
}

const char *demangle_msvc(struct arena *arena, const char *name)
{
    const char *next = name + 1;
    const struct special_name *special = take_special_name(&next);
    struct part parts[MAX_SCOPES];
    size_t count = read_parts(next, parts);
    if (!count && !(special && *next == '@' && !special->names_class))
        return name;
    struct text text = {0};
    for (size_t i = count; i-- > 0;)
        text_format(&text, "%.*s%s", parts[i].length, parts[i].start, i || special ? "::" : "");
    if (special)
        text_append(&text, special->text);
    if (special && special->names_class && count)
        text_format(&text, "%.*s", parts[0].length, parts[0].start);
    return text_finish(&text, arena);
}
