#include "cli/options.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"

#define LONGEST_TIMEOUT_SECONDS 1e9

int complain(const char *format, ...)
{
    struct text message = {0}, escaped = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&message, format, arguments);
    va_end(arguments);
    text_append_escaped(&escaped, text_string(&message));
    fprintf(stderr, "rtdump: %s\n", text_string(&escaped));
    text_free(&message);
    text_free(&escaped);
    return EXIT_CANNOT_ANALYSE;
}

/* As in --search=DIR or -j4. */
static size_t name_length(const char *word)
{
    return word[1] == '-' ? strcspn(word, "=") : strlen("-j");
}

static const struct extra_option *find_option(const struct extra_option *options, size_t count, const char *word)
{
    size_t length = name_length(word);
    for (size_t i = 0; i < count; i++)
        if (strlen(options[i].name) == length && strncmp(options[i].name, word, length) == 0)
            return &options[i];
    return NULL;
}

/* Takes the option at argv[*index], and its value. */
static bool take_option(const struct extra_option *option, int argc, char **argv, int *index)
{
    const char *word = argv[*index], *rest = word + name_length(word);
    if (!option && (strcmp(word, "-c") == 0 || strcmp(word, "--command") == 0))
        return !complain("%s belongs to rtdump sos DUMP -c COMMAND, where sos comes first", word);
    if (!option && is_command_name(argv[0]))
        return !complain("unknown option %s; see rtdump %s --help", word, argv[0]);
    if (!option)
        return !complain("unknown option %s; see rtdump --help", word);
    if (option->flag) {
        *option->flag = true;
        return !*rest || !complain("%s takes no value", option->name);
    }
    if (!*rest && *index + 1 == argc)
        return !complain("%s needs a value", word);
    vector_push(option->values, *rest ? rest + (*rest == '=') : argv[++*index]);
    return true;
}

static const char *last_value(string_list *values)
{
    const char *value = values->count ? *vector_last(values) : NULL;
    vector_free(values);
    return value;
}

static bool directories_exist(const string_list *directories)
{
    vector_each (directory, directories) {
        struct stat status;
        if (stat(*directory, &status) != 0)
            return !complain("--search %s: %s", *directory, strerror(errno));
        if (!S_ISDIR(status.st_mode))
            return !complain("--search %s: it is not a directory", *directory);
    }
    return true;
}

static bool add_servers(struct options *options, string_list *urls, enum server_protocol protocol)
{
    bool added = true;
    vector_each (url, urls)
        added = added && remote_add_server(options, *url, protocol);
    vector_free(urls);
    return added;
}

bool options_parse_many(struct options *options, int argc, char **argv, const struct extra_option *extras,
                        size_t extra_count)
{
    *options = (struct options){.remote = allocate(1, sizeof *options->remote)};
    string_list logs = {0}, layouts = {0}, caches = {0}, symbol_servers = {0}, debuginfod_servers = {0};
    const struct extra_option shared[] = {
        {"--json", &options->json, NULL},
        {"--log", NULL, &logs},
        {"--search", NULL, &options->search_directories},
        {"--no-files", &options->target.files.no_files, NULL},
        {"--layout", NULL, &layouts},
        {"--deep", &options->analysis.deep, NULL},
        {"--threads", &options->all_threads, NULL},
        {"--symbol-server", NULL, &symbol_servers},
        {"--debuginfod", NULL, &debuginfod_servers},
        {"--cache", NULL, &caches},
        {"--help", &options->help, NULL},
        {"-h", &options->help, NULL},
        {"--version", &options->version, NULL},
    };
    bool parsed = true, only_operands = false;
    for (int i = 1; i < argc && parsed; i++) {
        if (only_operands || argv[i][0] != '-' || !argv[i][1]) {
            vector_push(&options->operands, argv[i]);
        } else if (strcmp(argv[i], "--") == 0) {
            only_operands = true;
        } else {
            const struct extra_option *option = find_option(extras, extra_count, argv[i]);
            parsed = take_option(option ? option : find_option(shared, COUNT_OF(shared), argv[i]), argc, argv, &i);
        }
    }
    options->analysis.log_path = last_value(&logs);
    options->target.files.system_lines = options->analysis.deep;
    options->analysis.no_files = options->target.files.no_files;
    options->target.layout_path = last_value(&layouts);
    options->target.files.search_directories = options->search_directories.items;
    options->target.files.search_directory_count = options->search_directories.count;
    options->remote->servers.cache = last_value(&caches);
    parsed &= add_servers(options, &symbol_servers, SERVER_SSQP);
    parsed &= add_servers(options, &debuginfod_servers, SERVER_DEBUGINFOD);
    return parsed && directories_exist(&options->search_directories);
}

bool options_parse(struct options *options, int argc, char **argv, const struct extra_option *extras,
                   size_t extra_count)
{
    return options_parse_many(options, argc, argv, extras, extra_count) && remote_fetch_operand(options);
}

void options_free(struct options *options)
{
    remote_free(options->remote);
    vector_free(&options->search_directories);
    vector_free(&options->operands);
}

static const char *operand_advice(const string_list *operands)
{
    if (!operands->count)
        return "name a dump";
    if (is_command_name(operands->items[0]))
        return "the command comes first, before any option";
    if (strcmp(operands->items[0], "analyze") == 0)
        return "rtdump DUMP prints the report, and rtdump sos DUMP gives a prompt";
    return access(operands->items[1], F_OK) == 0 ? "name one dump, or use rtdump triage for many"
                                                 : "name one dump; an SOS command goes in rtdump sos DUMP -c COMMAND";
}

struct target *open_operand(const struct options *options)
{
    if (options->operands.count != 1) {
        complain("%s; see rtdump --help", operand_advice(&options->operands));
        return NULL;
    }
    struct error error;
    struct target *target = target_open(options->operands.items[0], &options->target, &error);
    if (!target)
        complain("%s: %s", options->operands.items[0], error.message);
    return target;
}

bool parse_timeout(const char *text, int64_t *milliseconds)
{
    char *unit;
    double seconds = strtod(text, &unit);
    bool has_unit = *unit && strchr("smh", *unit);
    seconds *= *unit == 'h' ? 3600 : *unit == 'm' ? 60 : 1;
    if (unit[has_unit] || !(seconds >= 0.001 && seconds <= LONGEST_TIMEOUT_SECONDS))
        return !complain("--timeout takes a time above zero, such as 90, 2.5s, 10m or 1h, not %s", text);
    *milliseconds = (int64_t)(seconds * 1000);
    return true;
}

bool wants_colour(void)
{
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(no_colour && *no_colour) && !(terminal && strcmp(terminal, "dumb") == 0);
}

int finish_output(int status)
{
    return fflush(stdout) == 0 && !ferror(stdout) ? status : complain("cannot write the output: %s", strerror(errno));
}
