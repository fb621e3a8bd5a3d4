#include "sos/sos.h"

#include <stdio.h>

#include "cli/commands.h"
#include "cli/options.h"

static bool write_out(void *file, const char *data, size_t size)
{
    return fwrite(data, 1, size, file) == size;
}

static int run_commands(const struct options *options, const option_values *commands)
{
    struct target *target = open_operand(options);
    if (!target)
        return EXIT_CANNOT_ANALYSE;
    struct sos *sos = sos_open(target, &(struct sos_options){.json = options->json, .analysis = options->analysis});
    int status = EXIT_NO_ERROR_FOUND;
    fputs(options->json ? "{\"schema_version\": 1, \"commands\": [\n" : "", stdout);
    vector_each (command, commands) {
        struct error error;
        fputs(options->json && command != commands->items ? ",\n" : "", stdout);
        enum sos_result result = sos_run(sos, *command, (struct sos_sink){write_out, stdout}, &error);
        fflush(stdout);
        if (result == SOS_FAILED)
            status = complain("%s", error.message);
        if (result == SOS_EXIT)
            break;
    }
    fputs(options->json ? "\n]}\n" : "", stdout);
    sos_close(sos);
    target_close(target);
    return finish_output(status);
}

int sos_command(int argc, char **argv)
{
    struct options options;
    option_values commands = {0};
    const struct extra_option extras[] = {{"-c", NULL, &commands}, {"--command", NULL, &commands}};
    int status = EXIT_CANNOT_ANALYSE;
    if (options_parse(&options, argc, argv, extras, COUNT_OF(extras)))
        status = options.help ? print_help() : run_commands(&options, &commands);
    options_free(&options);
    vector_free(&commands);
    return status;
}
