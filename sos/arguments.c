#include "sos/arguments.h"

#include <ctype.h>
#include <strings.h>

#include "sos/command.h"

bool split_words(const char *line, struct arena *arena, string_list *words)
{
    char *next = arena_allocate(arena, strlen(line) + 1, 1);
    bool quoted = false;
    while (*line) {
        if (isspace((unsigned char)*line)) {
            line++;
            continue;
        }
        vector_push(words, next);
        for (; *line && (quoted || !isspace((unsigned char)*line)); line++) {
            if (*line == '"')
                quoted = !quoted;
            else
                *next++ = *line;
        }
        next++;
    }
    return !quoted;
}

bool names_include(const char *names, const char *word)
{
    while (names && *names) {
        size_t length = strcspn(names, " ");
        if (length == strlen(word) && strncasecmp(names, word, length) == 0)
            return true;
        names += length + (names[length] == ' ');
    }
    return false;
}

/* Windows debuggers put a backtick in the middle of an address. */
static bool read_digits(const char *text, unsigned base, uint64_t *value)
{
    if (strncasecmp(text, "0x", 2) == 0 || strncasecmp(text, "0n", 2) == 0) {
        base = tolower((unsigned char)text[1]) == 'x' ? 16 : 10;
        text += 2;
    }
    bool any = false;
    for (*value = 0; *text; text++) {
        int character = tolower((unsigned char)*text);
        if (character == '`' && base == 16)
            continue;
        unsigned digit = (unsigned)(isdigit(character) ? character - '0' : character - 'a' + 10);
        if (!isxdigit(character) || digit >= base || __builtin_mul_overflow(*value, base, value) ||
            __builtin_add_overflow(*value, digit, value))
            return false;
        any = true;
    }
    return any;
}

static bool read_register(const struct sos *sos, const char *name, uint64_t *value)
{
    const struct arch *arch = sos->target->dump->arch;
    if (!sos->thread || !sos->thread->os)
        return false;
    const struct registers *registers = &sos->thread->os->registers;
    *value = registers->pc;
    if (names_include("pc ip rip", name))
        return true;
    for (unsigned i = 0; i < arch->register_count; i++) {
        *value = registers->value[i];
        if (names_include(arch->register_names[i], name) || (i == arch->sp && names_include("sp", name)))
            return register_known(registers, i);
    }
    return false;
}

bool sos_address(struct sos *sos, const char *word, uint64_t *address)
{
    char *term = arena_string(&sos->arena, word);
    *address = 0;
    for (char sign = '+'; sign;) {
        size_t length = strcspn(term, "+-");
        char next_sign = term[length];
        uint64_t value = 0;
        term[length] = 0;
        if (*term == '@' || *term == '$') {
            if (!read_register(sos, term + 1, &value))
                return sos_fail(sos, "the current thread has no register %s", term + 1);
        } else if (!read_digits(term, 16, &value)) {
            return sos_fail(sos, "'%s' is not a hexadecimal value of up to 64 bits", word);
        }
        *address += sign == '-' ? -value : value;
        sign = next_sign;
        term += length + 1;
    }
    return true;
}

bool sos_number(struct sos *sos, const char *word, uint64_t *number)
{
    return read_digits(word, 10, number) || sos_fail(sos, "'%s' is not a number", word);
}

/* Takes the option at `*index`, and its value. */
static bool take_option(struct sos *sos, const struct sos_option *options, size_t count, size_t *index)
{
    const char *word = sos->words.items[*index];
    const struct sos_option *option = NULL;
    for (size_t i = 0; i < count && !option; i++)
        option = names_include(options[i].names, word + 1 + (word[1] == '-')) ? &options[i] : NULL;
    if (!option)
        return sos_fail(sos, "unknown option %s; usage: %s %s", word, sos->command->name, sos->command->usage);
    if (option->lacking)
        sos_warn(sos, "%s", option->lacking);
    if (option->given)
        *option->given = true;
    if (!option->hex && !option->number && !option->text)
        return true;
    if (++*index == sos->words.count)
        return sos_fail(sos, "%s needs a value", word);
    const char *value = sos->words.items[*index];
    if (option->text)
        *option->text = value;
    return option->hex ? sos_address(sos, value, option->hex)
                       : !option->number || sos_number(sos, value, option->number);
}

bool sos_parse(struct sos *sos, const struct sos_option *options, size_t option_count, size_t least_operands,
               size_t most_operands)
{
    for (size_t i = 0; i < sos->words.count; i++) {
        const char *word = sos->words.items[i];
        /* Recipes from Windows debuggers carry /d, which asks for links. */
        if (names_include("/d", word))
            continue;
        if (word[0] != '-' || !word[1])
            vector_push(&sos->operands, word);
        else if (!take_option(sos, options, option_count, &i))
            return false;
    }
    if (sos->operands.count >= least_operands && sos->operands.count <= most_operands)
        return true;
    return sos_fail(sos, "too %s arguments; usage: %s %s", sos->operands.count < least_operands ? "few" : "many",
                    sos->command->name, sos->command->usage);
}

bool sos_parse_address(struct sos *sos, const struct sos_option *options, size_t option_count, uint64_t *address)
{
    *address = 0;
    return sos_parse(sos, options, option_count, 1, 1) && sos_address(sos, sos->operands.items[0], address);
}
