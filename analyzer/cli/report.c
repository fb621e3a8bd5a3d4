#include "report/report.h"

#include <stdio.h>

#include "cli/commands.h"
#include "cli/options.h"

static void print_report(struct analysis *analysis, const struct options *options)
{
    struct text text = {0};
    if (options->json) {
        json_t *json = report_json(analysis);
        json_append_indented(json, &text);
        text_append(&text, "\n");
        json_decref(json);
    } else {
        report_text(analysis, &(struct report_options){options->all_threads, wants_colour()}, &text);
    }
    fwrite(text_string(&text), 1, text.length, stdout);
    text_free(&text);
}

static int report(struct options *options)
{
    if (options->help)
        return print_help();
    if (options->version)
        return print_version();
    struct target *target = open_operand(options);
    if (!target)
        return EXIT_CANNOT_ANALYSE;
    struct error error;
    struct analysis *analysis = analysis_run(target, &options->analysis, &error);
    int status;
    if (analysis) {
        print_report(analysis, options);
        status = finish_output(analysis_has_errors(analysis) ? EXIT_ERROR_FOUND : EXIT_NO_ERROR_FOUND);
    } else {
        status = complain("%s", error.message);
    }
    analysis_free(analysis);
    target_close(target);
    return status;
}

int report_command(int argc, char **argv)
{
    struct options options;
    int status = options_parse(&options, argc, argv, NULL, 0) ? report(&options) : EXIT_CANNOT_ANALYSE;
    options_free(&options);
    return status;
}
