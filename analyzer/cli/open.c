/* From an operand to an open dump, for every command that reads one. */
#include <unistd.h>

#include "cli/commands.h"
#include "cli/options.h"
#include "dump/unpack.h"
#include "inputs/input_log.h"
#include "inputs/paths.h"
#include "inputs/sniff.h"
#include "inputs/url.h"

static struct target *open_inside(const struct options *options, const char *operand, struct analysis_options *analysis,
                                  struct error *error)
{
    struct arena *arena = &options->inputs->arena;
    const struct input *input = inputs_add_single_dump(options->inputs, operand, error);
    if (!input)
        return NULL;
    struct target_options target_options = options->target;
    target_options.files = input_file_options(input, options->target.files, arena);
    /* A piped dump is opened by the name that the user gave, which the report shows. */
    struct target *target =
        target_open(input->named && is_pipe(operand) ? operand : input->place.local, &target_options, error);
    if (target && analysis && input->work_item && !analysis->log_path && !analysis->no_files)
        analysis->log_path = find_input_log(&(struct log_index){0}, input, target->dump->pid, arena);
    return target;
}

struct target *open_input(const struct options *options, const char *operand, struct analysis_options *analysis)
{
    struct error error = {"it is a directory; rtdump triage finds the dumps in it"};
    struct target *target = NULL;
    if (is_url(operand) || is_pipe(operand) || sniff_file(operand) == CONTENT_ARCHIVE)
        target = open_inside(options, operand, analysis, &error);
    else if (!is_folder(operand))
        target = target_open(operand, &options->target, &error);
    if (!target)
        complain("%s: %s", is_url(operand) ? url_redacted(operand, &options->inputs->arena) : operand, error.message);
    return target;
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

struct target *open_operand(struct options *options)
{
    if (options->operands.count == 1)
        return open_input(options, options->operands.items[0], &options->analysis);
    complain("%s; see rtdump --help", operand_advice(&options->operands));
    return NULL;
}
