/* The command lines of `collect` and `run`, which share none of the options for reading a dump. */
#include <getopt.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/options.h"
#include "collect/collect.h"
#include "collect/run.h"

enum parse_outcome {
    PARSED,
    HELP_WANTED,
    WRONG_USAGE,
};

static bool parse_format(const char *text, enum core_format *format)
{
    *format = strcmp(text, "macho") == 0 ? CORE_MACHO : CORE_ELF;
    return *format == CORE_MACHO || strcmp(text, "elf") == 0 || !complain("--format is elf or macho, not %s", text);
}

/* Leaves optind at the first operand. The options of `run` end there, since the rest are its command's. */
static enum parse_outcome parse(int argc, char **argv, bool is_run, struct run_options *options)
{
    static const struct option known[] = {
        {"timeout", required_argument, NULL, 't'}, {"children", no_argument, NULL, 'c'},
        {"output", required_argument, NULL, 'o'},  {"format", required_argument, NULL, 'f'},
        {"help", no_argument, NULL, 'h'},          {0},
    };
    enum {
        OPTIONS_OF_RUN_ALONE = 2
    };
    const struct option *allowed = is_run ? known : known + OPTIONS_OF_RUN_ALONE;
    bool good = true;
    for (int letter; good && (letter = getopt_long(argc, argv, is_run ? "+:ho:" : ":ho:p", allowed, NULL)) != -1;) {
        if (letter == 'h')
            return HELP_WANTED;
        /* -p is ignored, so that dotnet-dump's `collect -p PID` works. */
        if (letter == 'p')
            continue;
        if (letter == 'o')
            options->output = optarg;
        else if (letter == 'c')
            options->follow_children = true;
        else if (letter == 'f')
            good = parse_format(optarg, &options->format);
        else if (letter == 't')
            good = parse_timeout(optarg, &options->timeout_ms);
        else
            good = !complain(letter == ':' ? "%s needs a value" : "unknown option %s; see rtdump %s --help",
                             argv[optind - 1], argv[0]);
    }
    if (good && !options->output)
        good = !complain("%s needs -o FILE; see rtdump %s --help", argv[0], argv[0]);
    else if (good && strcmp(options->output, "-") == 0)
        good = !complain("a core cannot be written to standard output; name a file");
    return good ? PARSED : WRONG_USAGE;
}

int collect_command(int argc, char **argv)
{
    struct run_options parsed = {0};
    enum parse_outcome outcome = parse(argc, argv, false, &parsed);
    if (outcome != PARSED)
        return outcome == HELP_WANTED ? print_command_help(argv[0]) : EXIT_CANNOT_ANALYSE;
    if (optind != argc - 1)
        return complain("name one process id; see rtdump collect --help");
    char *end;
    long pid = strtol(argv[optind], &end, 10);
    if (*end || pid <= 0 || pid > INT_MAX)
        return complain("%s is not a process id", argv[optind]);

    struct error error;
    int64_t stopped_ms;
    if (!collect_process(&(struct collect_options){(pid_t)pid, parsed.output, parsed.format}, &stopped_ms, &error))
        return complain("%s", error.message);
    fprintf(stderr, "rtdump: wrote %s; the process was stopped for %lld ms\n", parsed.output, (long long)stopped_ms);
    return EXIT_NO_ERROR_FOUND;
}

int run_command(int argc, char **argv)
{
    struct run_options options = {0};
    enum parse_outcome outcome = parse(argc, argv, true, &options);
    if (outcome != PARSED)
        return outcome == HELP_WANTED ? print_command_help(argv[0]) : EXIT_CANNOT_ANALYSE;
    if (optind == argc)
        return complain("name a command to run; see rtdump run --help");
    options.command = argv + optind;
    struct error error;
    int status;
    return run_and_watch(&options, &status, &error) ? status : complain("%s", error.message);
}
