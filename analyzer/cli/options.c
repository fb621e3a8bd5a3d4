#include "cli/options.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/budgets.h"
#include "base/bus_error.h"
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

enum {
    OPERAND = 1,      /* what getopt_long gives for a word that is no option */
    FIRST_LONG = 256, /* it gives this plus its index for a long option */
};

/* A command's options, with the two lists that getopt_long wants. */
struct option_table {
    VECTOR(struct extra_option) all;
    VECTOR(struct option) long_options;
    struct text letters;
};

static void add_options(struct option_table *table, const struct extra_option *options, size_t count)
{
    for (const struct extra_option *option = options; count--; option++) {
        if (starts_with(option->name, "--"))
            vector_push(&table->long_options,
                        (struct option){option->name + 2, option->values ? required_argument : no_argument, NULL,
                                        FIRST_LONG + (int)table->all.count});
        else
            text_format(&table->letters, "%s%s", option->name + 1, option->values ? ":" : "");
        vector_push(&table->all, *option);
    }
}

static const struct extra_option *option_with_code(const struct option_table *table, int code)
{
    vector_each (option, &table->all)
        if (starts_with(option->name, "--") ? code == FIRST_LONG + (option - table->all.items)
                                            : code == option->name[1])
            return option;
    return NULL;
}

static int refuse_option(const struct option_table *table, const char *command, const char *word)
{
    const struct extra_option *option = option_with_code(table, optopt);
    if (option)
        return option->values ? complain("%s needs a value", word) : complain("%s takes no value", option->name);
    if (strcmp(word, "-c") == 0 || strcmp(word, "--command") == 0)
        return complain("%s belongs to rtdump sos DUMP -c COMMAND, where sos comes first", word);
    if (is_command_name(command))
        return complain("unknown option %s; see rtdump %s --help", word, command);
    return complain("unknown option %s; see rtdump --help", word);
}

static bool take_words(const struct option_table *table, int argc, char **argv, string_list *operands)
{
    for (;;) {
        const char *word = argv[optind];
        int code = getopt_long(argc, argv, text_string(&table->letters), table->long_options.items, NULL);
        const struct extra_option *option = option_with_code(table, code);
        if (code == -1)
            break;
        if (code == OPERAND)
            vector_push(operands, optarg);
        else if (!option)
            return !refuse_option(table, argv[0], word);
        else if (option->flag)
            *option->flag = true;
        else /* -j=4 means -j4 */
            vector_push(option->values, optarg + (optarg == word + 2 && *optarg == '='));
    }
    while (optind < argc)
        vector_push(operands, argv[optind++]);
    return true;
}

static bool parse_words(int argc, char **argv, const struct extra_option *own, size_t own_count,
                        const struct extra_option *shared, size_t shared_count, string_list *operands)
{
    struct option_table table = {0};
    /* With "-", options may follow operands even if POSIXLY_CORRECT is set. With ":", getopt_long prints nothing. */
    text_append(&table.letters, "-:");
    add_options(&table, own, own_count);
    add_options(&table, shared, shared_count);
    vector_push(&table.long_options, (struct option){0});
    bool parsed = take_words(&table, argc, argv, operands);
    vector_free(&table.all);
    vector_free(&table.long_options);
    text_free(&table.letters);
    return parsed;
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
    struct error error;
    bool added = true;
    vector_each (url, urls) {
        added =
            added && (symbol_servers_add(options->servers, *url, protocol, &error) || !complain("%s", error.message));
        options->target.files.download = symbol_servers_download;
        options->target.files.download_context = options->servers;
    }
    vector_free(urls);
    return added;
}

static void leave_after_bus_error(const char *cause)
{
    const char *parts[] = {"rtdump: ", cause, "\n"};
    for (size_t i = 0; i < COUNT_OF(parts) && write(STDERR_FILENO, parts[i], strlen(parts[i])) >= 0;)
        i++;
    _exit(EXIT_CANNOT_ANALYSE);
}

bool options_parse(struct options *options, int argc, char **argv, const struct extra_option *extras,
                   size_t extra_count)
{
    *options = (struct options){.servers = allocate(1, sizeof *options->servers),
                                .inputs = allocate(1, sizeof *options->inputs)};
    bus_error_catch(leave_after_bus_error);
    string_list logs = {0}, layouts = {0}, caches = {0}, symbol_servers = {0}, debuginfod_servers = {0};
    const struct extra_option shared[] = {
        {"--json", &options->json, NULL},
        {"--log", NULL, &logs},
        {"--search", NULL, &options->search_directories},
        {"--no-files", &options->target.files.no_files, NULL},
        {"--layout", NULL, &layouts},
        {"--deep", &options->analysis.deep, NULL},
        {"--quick", &options->analysis.quick, NULL},
        {"--threads", &options->all_threads, NULL},
        {"--symbol-server", NULL, &symbol_servers},
        {"--debuginfod", NULL, &debuginfod_servers},
        {"--cache", NULL, &caches},
        {"--help", &options->help, NULL},
        {"-h", &options->help, NULL},
        {"--version", &options->version, NULL},
    };
    bool parsed = parse_words(argc, argv, extras, extra_count, shared, COUNT_OF(shared), &options->operands);
    options->analysis.log_path = last_value(&logs);
    options->target.files.system_lines = options->analysis.deep;
    options->analysis.no_files = options->target.files.no_files;
    options->target.layout_path = last_value(&layouts);
    options->target.files.search_directories = options->search_directories.items;
    options->target.files.search_directory_count = options->search_directories.count;
    options->servers->cache = last_value(&caches);
    options->inputs->options =
        (struct input_options){options->servers->cache, (uint64_t)DEFAULT_UNPACK_MIB << 20, false};
    parsed &= add_servers(options, &symbol_servers, SERVER_SSQP);
    parsed &= add_servers(options, &debuginfod_servers, SERVER_DEBUGINFOD);
    const char *log = options->analysis.log_path;
    vector_each (operand, &options->operands)
        if (parsed && log && strcmp(log, "-") == 0 && strcmp(*operand, "-") == 0)
            parsed = !complain("standard input cannot hold both the dump and the log");
    return parsed && directories_exist(&options->search_directories);
}

void options_free(struct options *options)
{
    symbol_servers_free(options->servers);
    inputs_free(options->inputs);
    free(options->servers);
    free(options->inputs);
    vector_free(&options->search_directories);
    vector_free(&options->operands);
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
