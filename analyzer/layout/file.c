#include "layout/file.h"

#include <errno.h>
#include <stdio.h>

#include "base/budgets.h"
#include "base/map.h"
#include "base/text.h"

enum {
    FORMAT_VERSION = 1,
    MAX_WORD = 96,
};

struct parser {
    struct layout *layout;
    struct error *error;
    size_t last_key; /* files mostly follow the order of fields.h, so the search starts here */
    bool has_entries;
};

static bool parse_text(struct parser *parser, struct bytes text, unsigned depth);

/* Layouts inherit in long chains and many are tried on one dump, so each is parsed once. Not for several threads. */
static bool parse_builtin(struct parser *parser, const char *name, unsigned depth)
{
    static struct map parsed;
    const struct builtin_layout *builtin = builtin_layouts;
    while (builtin->name && strcmp(builtin->name, name) != 0)
        builtin++;
    if (!builtin->name)
        return fail(parser->error, "there is no built-in layout %s", name);
    bool is_whole_layout = !parser->has_entries;
    struct layout *known = is_whole_layout ? map_get(&parsed, (uintptr_t)builtin) : NULL;
    if (known) {
        *parser->layout = *known;
        parser->has_entries = true;
        return true;
    }
    if (!parse_text(parser, (struct bytes){(const uint8_t *)builtin->text, strlen(builtin->text)}, depth))
        return false;
    if (is_whole_layout) {
        known = allocate(1, sizeof *known);
        *known = *parser->layout;
        map_put(&parsed, (uintptr_t)builtin, known);
    }
    return true;
}

static bool find_key(struct parser *parser, const char *name, enum layout_key *key)
{
    for (size_t step = 1; step <= LAYOUT_KEY_COUNT; step++) {
        size_t index = (parser->last_key + step) % LAYOUT_KEY_COUNT;
        if (strcmp(layout_keys[index].name, name) == 0) {
            parser->last_key = index;
            *key = (enum layout_key)index;
            return true;
        }
    }
    return false;
}

static bool parse_number(const char *word, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = (uint64_t)strtoll(word, &end, strncmp(word, "0x", 2) == 0 ? 16 : 10);
    return end != word && !*end && !errno;
}

/* "shift Module+176 32": a lock that is larger on this platform moves the members from that offset on. */
static bool parse_shift(struct parser *parser, const char *place, const char *amount)
{
    const char *plus = strchr(place, '+');
    uint64_t from, distance;
    if (!plus || !parse_number(plus + 1, &from) || !parse_number(amount, &distance))
        return fail(parser->error, "shift needs TYPE+OFFSET and a number");
    struct layout *layout = parser->layout;
    size_t length = (size_t)(plus - place);
    bool known = false;
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT && layout_keys[key].kind == KEY_MEMBER; key++) {
        if (strncmp(layout_keys[key].subject, place, length) != 0 || layout_keys[key].subject[length])
            continue;
        known = true;
        if (layout->has[key] && layout->value[key] >= from)
            layout->value[key] += distance;
    }
    return known || fail(parser->error, "unknown type in %s", place);
}

static bool parse_entry(struct parser *parser, const char *name, const char *word, const char *third, unsigned depth)
{
    if (strcmp(name, "shift") == 0)
        return parse_shift(parser, word, third);
    struct layout *layout = parser->layout;
    if (strcmp(name, "inherit") == 0)
        return depth < MAX_LAYOUT_INHERITANCE ? parse_builtin(parser, word, depth + 1)
                                              : fail(parser->error, "layouts inherit too deeply");
    parser->has_entries |= strcmp(name, "format") != 0;
    if (strcmp(name, "platform") == 0) {
        snprintf(layout->platform, sizeof layout->platform, "%.31s", word);
        return true;
    }
    uint64_t number = 0;
    bool none = strcmp(word, "none") == 0;
    if (!none && !parse_number(word, &number))
        return fail(parser->error, "%s needs a number or \"none\", not \"%s\"", name, word);
    if (strcmp(name, "format") == 0)
        return number == FORMAT_VERSION || fail(parser->error, "format %s needs a newer rtdump", word);
    if (strcmp(name, "runtime") == 0) {
        layout->major = (unsigned)number;
        return true;
    }
    enum layout_key key;
    if (!find_key(parser, name, &key))
        return fail(parser->error, "unknown key %s", name);
    if (none)
        layout_drop(layout, key);
    else
        layout_set(layout, key, number);
    return true;
}

static void next_word(struct bytes line, size_t *offset, char word[static MAX_WORD])
{
    while (*offset < line.size && line.data[*offset] <= ' ')
        ++*offset;
    size_t length = 0;
    while (*offset < line.size && line.data[*offset] > ' ' && line.data[*offset] != '#' && length + 1 < MAX_WORD)
        word[length++] = (char)line.data[(*offset)++];
    word[length] = 0;
}

static bool parse_text(struct parser *parser, struct bytes text, unsigned depth)
{
    bool has_format = false;
    if (bytes_start_with(text, "\xef\xbb\xbf", 3))
        text = bytes_from(text, 3);
    for (unsigned number = 1; text.size; number++) {
        const uint8_t *newline = memchr(text.data, '\n', text.size);
        struct bytes line = {text.data, newline ? (size_t)(newline - text.data) + 1 : text.size};
        text = bytes_from(text, line.size);
        char name[MAX_WORD], word[MAX_WORD], third[MAX_WORD];
        size_t offset = 0;
        next_word(line, &offset, name);
        if (!*name)
            continue;
        next_word(line, &offset, word);
        next_word(line, &offset, third);
        has_format |= strcmp(name, "format") == 0;
        if (!has_format)
            break;
        if (!parse_entry(parser, name, word, third, depth)) {
            struct error cause = *parser->error;
            return fail(parser->error, "line %u: %s", number, cause.message);
        }
    }
    return has_format || fail(parser->error, "a layout file starts with \"format %d\"", FORMAT_VERSION);
}

bool layout_parse(struct layout *layout, struct bytes text, struct error *error)
{
    *layout = (struct layout){0};
    return parse_text(&(struct parser){layout, error, 0, false}, text, 0);
}

bool layout_load_builtin(struct layout *layout, const char *name, struct error *error)
{
    *layout = (struct layout){0};
    return parse_builtin(&(struct parser){layout, error, 0, false}, name, 0);
}

bool builtin_may_fit(const struct builtin_layout *builtin, const struct process *process)
{
    return ends_with(builtin->name, process->arch->name) &&
           (strstr(builtin->name, "-win-") != NULL) == (process->system == SYSTEM_WINDOWS);
}
