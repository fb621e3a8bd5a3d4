#include "sos/table.h"

#include <ctype.h>
#include <strings.h>

#include "sos/arguments.h"
#include "sos/transcript.h"

/* In the order of `help`. */
// clang-format off
static const struct sos_group *const GROUPS[] = {
    &sos_diagnosis_commands,
    &sos_thread_commands,
    &sos_hang_commands,
    &sos_stack_commands,
    &sos_parallel_stack_commands,
    &sos_exception_commands,
    &sos_type_commands,
    &sos_method_commands,
    &sos_lookup_commands,
    &sos_disassembly_commands,
    &sos_module_commands,
    &sos_heap_commands,
    &sos_memory_commands,
    &sos_engineer_commands,
    &sos_session_commands,
};
// clang-format on

enum {
    LONGEST_NAME = 32,
    MOST_TYPING_ERRORS = 2,
};

/* A name wins over an alias, unless it follows a !: dotnet-dump's da shows a string, and a debugger's !da an array. */
static const struct sos_command *command_named(const char *name)
{
    const struct sos_command *by_name = NULL, *by_alias = NULL;
    bool prefers_alias = *name == '!';
    name += prefers_alias;
    for (size_t i = 0; i < COUNT_OF(GROUPS); i++) {
        vector_each (command, GROUPS[i]) {
            by_name = names_include(command->name, name) ? command : by_name;
            by_alias = names_include(command->aliases, name) ? command : by_alias;
        }
    }
    return by_alias && (prefers_alias || !by_name) ? by_alias : by_name;
}

static size_t smaller(size_t one, size_t other)
{
    return one < other ? one : other;
}

static size_t edit_distance(const char *typed, const char *name)
{
    size_t row[LONGEST_NAME + 1], length = strnlen(name, LONGEST_NAME);
    for (size_t j = 0; j <= LONGEST_NAME; j++)
        row[j] = j;
    for (; *typed; typed++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (tolower((unsigned char)*typed) != name[j - 1]);
            diagonal = row[j];
            row[j] = smaller(replaced, smaller(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

/* Commands of SOS that rtdump lacks, and what comes nearest. */
static const char *substitute_for(const char *name)
{
    static const struct {
        const char *names, *advice;
    } LACKING[] = {
        {"eestack", "use bt all"},
        {"threadpoolqueue tpq", "use threadpool -wi"},
        {"dumplocks", "use syncblk -locks"},
        {"taskstate", "use dumpasync --address"},
        {"notreachableinrange", "use gcroot, objsize or dumpheap -dead"},
        {"dumpassembly findappdomain", "use clrmodules or dumpdomain"},
        {"sosstatus", "use runtimes"},
        {"dumpsig dumpsigelem", "use dumpmd or dumpil"},
        {"dumphttp dumprequests dumpruntimetypes", "use dumpheap -type, and dumpobj"},
        {"setsymbolserver loadsymbols setclrpath", "no DAC is needed; start rtdump with --search or --symbol-server"},
        {"histinit histobj histroot histobjfind histclear", "use dumplog | grep ADDRESS"},
        {"traverseheap sosflush", "nothing takes its place"},
    };
    for (size_t i = 0; i < COUNT_OF(LACKING); i++)
        if (names_include(LACKING[i].names, name + (*name == '!')))
            return LACKING[i].advice;
    return NULL;
}

const struct sos_command *find_command(struct sos *sos, const char *name)
{
    const struct sos_command *found = command_named(name);
    if (found)
        return found;
    if (substitute_for(name)) {
        sos_fail(sos, "%s is not implemented; %s", name, substitute_for(name));
        return NULL;
    }
    size_t least = smaller(MOST_TYPING_ERRORS, strlen(name) / 3) + 1;
    for (size_t i = 0; i < COUNT_OF(GROUPS); i++) {
        vector_each (command, GROUPS[i]) {
            size_t distance = edit_distance(name + (*name == '!'), command->name);
            found = distance < least ? command : found;
            least = smaller(least, distance);
        }
    }
    if (found)
        sos_fail(sos, "unknown command '%s'; did you mean %s?", name, found->name);
    else
        sos_fail(sos, "unknown command '%s'; help lists the commands", name);
    return NULL;
}

static void add_matches(struct sos *sos, const char *names, const char *start, string_list *matches)
{
    char *rest = arena_string(&sos->arena, names ? names : "");
    for (const char *name; (name = strsep(&rest, " []|"));)
        if (*name && strncasecmp(name, start, strlen(start)) == 0)
            vector_push(matches, name);
}

static int compare_words(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

string_list sos_complete(struct sos *sos, const char *line)
{
    string_list words = {0}, matches = {0};
    arena_free(&sos->arena);
    split_words(line, &sos->arena, &words);
    if (!words.count || ends_with(line, " "))
        vector_push(&words, "");
    const char *start = *vector_last(&words);
    const struct sos_command *named = command_named(words.items[0]);
    if (words.count == 1 || (named && strcmp(named->name, "help") == 0)) {
        start += *start == '!';
        for (size_t i = 0; i < COUNT_OF(GROUPS); i++) {
            vector_each (command, GROUPS[i]) {
                add_matches(sos, command->name, start, &matches);
                add_matches(sos, command->aliases, start, &matches);
            }
        }
    } else if (named && (!*start || *start == '-')) {
        add_matches(sos, named->usage, *start ? start : "-", &matches);
    }
    vector_free(&words);
    vector_sort(&matches, compare_words);
    size_t kept = 0;
    vector_each (match, &matches)
        if (!kept || strcmp(*match, matches.items[kept - 1]) != 0)
            matches.items[kept++] = *match;
    matches.count = kept;
    return matches;
}

static void put_command(struct sos *sos, const struct sos_command *command)
{
    sos_put(sos, "name", as_string(command->name));
    sos_put(sos, "aliases", as_string(command->aliases));
    sos_put(sos, "usage", as_string(command->usage));
    sos_put(sos, "summary", as_string(command->summary));
}

static void list_commands(struct sos *sos)
{
    sos_begin_list(sos, "commands");
    for (size_t i = 0; i < COUNT_OF(GROUPS); i++) {
        if (!i || strcmp(GROUPS[i]->title, GROUPS[i - 1]->title) != 0)
            sos_line(sos, "%s", GROUPS[i]->title);
        vector_each (command, GROUPS[i]) {
            const char *aliases = command->aliases ? command->aliases : "";
            const char *alias = arena_format(&sos->arena, "%.*s", (int)strcspn(aliases, " "), aliases);
            const char *separator = !*alias ? "" : command_named(alias) == command ? ", " : ", !";
            const char *names = arena_format(&sos->arena, "%s%s%s", command->name, separator, alias);
            sos_line(sos, "  %-26s %s", names, command->summary);
            sos_begin_object(sos, NULL);
            put_command(sos, command);
            sos_end(sos);
        }
    }
    sos_literal(sos, "\nhelp COMMAND explains one; rtdump-sos(7) has an example of each. Addresses are hex, and may\n"
                     "name a register, as in @rsp+20. COMMAND | SHELL COMMAND pipes the output.\n");
}

static bool help(struct sos *sos)
{
    if (!sos_parse(sos, NULL, 0, 0, 1))
        return false;
    if (!sos->operands.count) {
        list_commands(sos);
        return true;
    }
    const struct sos_command *command = find_command(sos, sos->operands.items[0]);
    if (!command)
        return false;
    put_command(sos, command);
    sos_put(sos, "details", as_string(command->details));
    sos_line(sos, "%s%s%s", command->name, *command->usage ? " " : "", command->usage);
    sos_line(sos, "%s", command->summary);
    if (command->details) {
        sos_end_line(sos);
        sos_literal(sos, command->details);
        sos_literal(sos, ends_with(command->details, "\n") ? "" : "\n");
    }
    if (command->aliases) {
        sos_end_line(sos);
        sos_line(sos, "Aliases: %s", command->aliases);
    }
    return true;
}

/* `exit` has no function: the session handles it. */
static const struct sos_command COMMANDS[] = {
    {"help", "soshelp ?", help, "[COMMAND]", "List the commands, or explain one.", NULL, true},
    {"logopen", NULL, sos_logopen, "[FILE]", "Append the commands that follow, and their output, to a file.",
     "Without FILE it says where they go.", true},
    {"logclose", NULL, sos_logclose, "", "Stop doing so.", NULL, true},
    {"exit", "quit q", NULL, "", "Leave; so does Ctrl-D.", NULL, true},
};

const struct sos_group sos_session_commands = {"Session", COMMANDS, COUNT_OF(COMMANDS)};
