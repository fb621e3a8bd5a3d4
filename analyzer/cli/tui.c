#include "tui/tui.h"

#include <unistd.h>

#include "cli/commands.h"
#include "cli/options.h"

static const char PLAIN_REPORT[] = "rtdump DUMP prints the report as plain text, and --threads adds every stack";

static int browse(struct options *options)
{
    if (options->help || options->version)
        return options->help ? print_command_help("tui") : print_version();
    if (options->json)
        return complain("the thread browser has no --json; rtdump --json DUMP prints the report as JSON");
    if (!isatty(STDOUT_FILENO))
        return complain("the thread browser needs a terminal; %s", PLAIN_REPORT);
    struct target *target = open_operand(options);
    if (!target)
        return EXIT_CANNOT_ANALYSE;
    struct error error;
    struct analysis *analysis = tui_analyse(target, &options->analysis, &error);
    int status;
    if (!analysis)
        status = complain("%s", error.message);
    else if (!tui_run(analysis, wants_colour(), &error))
        status = complain("%s; %s", error.message, PLAIN_REPORT);
    else
        status = analysis_has_errors(analysis) ? EXIT_ERROR_FOUND : EXIT_NO_ERROR_FOUND;
    analysis_free(analysis);
    target_close(target);
    return status;
}

int tui_command(int argc, char **argv)
{
    struct options options;
    int status = options_parse(&options, argc, argv, NULL, 0) ? browse(&options) : EXIT_CANNOT_ANALYSE;
    options_free(&options);
    return status;
}
