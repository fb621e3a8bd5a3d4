#include <unistd.h>

#include "cli/commands.h"
#include "cli/options.h"
#include "sos/shell.h"

static int run_commands(struct options *options, const string_list *commands)
{
    if (!commands->count && options->operands.count == 1 && strcmp(options->operands.items[0], "-") == 0)
        return complain("standard input cannot hold both the dump and the commands; use -c");
    if (!commands->count && options->analysis.log_path && strcmp(options->analysis.log_path, "-") == 0)
        return complain("standard input cannot hold both the log and the commands; use -c");
    struct target *target = open_operand(options);
    if (!target)
        return EXIT_CANNOT_ANALYSE;
    const struct sos_options session = {.json = options->json, .may_write_files = true, .analysis = options->analysis};
    bool succeeded = true;
    if (!commands->count && isatty(STDIN_FILENO)) {
        sos_prompt(target, &session);
    } else {
        struct sos *sos = sos_open(target, &session);
        succeeded = commands->count ? sos_run_list(sos, commands->items, commands->count) : sos_run_script(sos, stdin);
        sos_close(sos);
    }
    target_close(target);
    return finish_output(succeeded ? EXIT_NO_ERROR_FOUND : EXIT_CANNOT_ANALYSE);
}

int sos_command(int argc, char **argv)
{
    struct options options;
    string_list commands = {0};
    const struct extra_option extras[] = {{"-c", NULL, &commands}, {"--command", NULL, &commands}};
    int status = EXIT_CANNOT_ANALYSE;
    if (options_parse(&options, argc, argv, extras, COUNT_OF(extras)))
        status = options.help      ? print_command_help("sos")
                 : options.version ? print_version()
                                   : run_commands(&options, &commands);
    options_free(&options);
    vector_free(&commands);
    return status;
}
