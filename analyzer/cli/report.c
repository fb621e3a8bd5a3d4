#include "report/report.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/progress.h"
#include "cli/commands.h"
#include "cli/options.h"

enum {
    QUIET_MILLISECONDS = 500,
    PROGRESS_MILLISECONDS = 100,
};

static void show_heap_progress(void *context, unsigned percent)
{
    int64_t *next = context;
    if (clock_milliseconds() < *next)
        return;
    print_progress("checking the GC heap: %u %%; --quick checks only 256 MiB ", percent);
    *next = clock_milliseconds() + PROGRESS_MILLISECONDS;
}

static void print_report(struct analysis *analysis, const struct options *options, bool everything)
{
    struct text text = {0};
    if (options->json) {
        json_t *json = report_json(analysis);
        json_append_indented(json, &text);
        text_append(&text, "\n");
        json_decref(json);
    } else {
        report_text(analysis, &(struct report_options){options->all_threads, wants_colour(), everything}, &text);
    }
    fwrite(text_string(&text), 1, text.length, stdout);
    text_free(&text);
}

static int report(struct options *options, bool everything)
{
    if (options->help)
        return print_help();
    if (options->version)
        return print_version();
    struct target *target = open_operand(options);
    if (!target)
        return EXIT_CANNOT_ANALYSE;
    struct error error;
    int64_t first_progress = clock_milliseconds() + QUIET_MILLISECONDS, next_progress = first_progress;
    struct analysis_options watched = options->analysis;
    watched.heap_progress = show_heap_progress;
    watched.context = &next_progress;
    struct analysis *analysis = analysis_run(target, &watched, &error);
    if (next_progress != first_progress)
        clear_progress();
    int status;
    if (analysis) {
        print_report(analysis, options, everything);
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
    bool everything = false;
    const struct extra_option all = {"--all", &everything, NULL};
    int status = options_parse(&options, argc, argv, &all, 1) ? report(&options, everything) : EXIT_CANNOT_ANALYSE;
    options_free(&options);
    return status;
}
