/* rtdump memory and rtdump diff. */
#include "report/memory/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/progress.h"
#include "checks/memory/verdicts.h"
#include "cli/commands.h"
#include "cli/options.h"

enum {
    QUIET_MILLISECONDS = 300,
    MILLISECONDS_BETWEEN_REPORTS = 100,
    MEBIBYTE_BITS = 20,
};

static const struct export_format {
    const char *name;
    bool (*write)(const struct memory_usage *usage, FILE *file, struct error *error);
} FORMATS[] = {{"gcdump", export_gcdump}, {"heapsnapshot", export_heapsnapshot}, {"folded", export_folded}};

struct request {
    struct options options;
    bool html;
    string_list exports, outputs, limits;

    const struct export_format *format; /* or NULL */
    struct ownership_options ownership;
    int64_t next_report;
    unsigned pass;
    uint64_t done;
};

/* Ctrl-C needs no handler: the temporary files have no names, so nothing is left behind. */
static bool show_progress(void *context, uint64_t done, uint64_t total)
{
    struct request *request = context;
    request->pass += done < request->done;
    request->done = done;
    if (clock_milliseconds() >= request->next_report) {
        request->next_report = clock_milliseconds() + MILLISECONDS_BETWEEN_REPORTS;
        print_progress("reading the heap: pass %u, %" PRIu64 " %%", request->pass + 1, total ? 100 * done / total : 0);
    }
    return false;
}

static bool read_limit(struct request *request)
{
    request->next_report = clock_milliseconds() + QUIET_MILLISECONDS;
    request->ownership.progress = (struct heap_progress){show_progress, request};
    if (!request->limits.count)
        return true;
    char *end;
    const char *word = *vector_last(&request->limits);
    unsigned long long mebibytes = strtoull(word, &end, 10);
    request->ownership.memory_budget = (uint64_t)mebibytes << MEBIBYTE_BITS;
    return (!*end && mebibytes && mebibytes <= UINT32_MAX) ||
           !complain("--memory-limit takes a number of MiB above zero, not %s", word);
}

static bool read_format(struct request *request)
{
    if (request->options.json + request->html + !!request->exports.count > 1)
        return !complain("--json, --html and --export exclude each other");
    if (!request->exports.count)
        return true;
    const char *name = *vector_last(&request->exports);
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++)
        if (strcmp(name, FORMATS[i].name) == 0)
            request->format = &FORMATS[i];
    if (!request->format)
        return !complain("--export takes gcdump, heapsnapshot or folded, not %s", name);
    return request->outputs.count || !complain("--export needs -o FILE");
}

static bool is_same_file(const char *one, const char *other)
{
    struct stat first, second;
    return stat(one, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool redirect_output(const struct request *request, const struct target *target)
{
    const char *path = request->outputs.count ? *vector_last(&request->outputs) : "-";
    if (strcmp(path, "-") == 0)
        return true;
    if (is_same_file(path, request->options.operands.items[0]) || is_same_file(path, target->dump->path))
        return !complain("%s is the dump itself; name another file with -o", path);
    return freopen(path, "w", stdout) || !complain("cannot write %s: %s", path, strerror(errno));
}

static void append_json(json_t *json, struct text *text)
{
    json_append_indented(json, text);
    text_append(text, "\n");
    json_decref(json);
}

static int print_text(struct text *text, int status)
{
    clear_progress();
    fwrite(text_string(text), 1, text->length, stdout);
    text_free(text);
    return finish_output(status);
}

static int print_usage(const struct request *request, const struct memory_usage *usage)
{
    struct analysis *verdicts = judge_memory(usage, &request->options.analysis);
    struct text text = {0};
    if (request->options.json)
        append_json(memory_json(usage, verdicts), &text);
    else if (request->html)
        memory_html(usage, verdicts, &text);
    else
        memory_text(usage, verdicts, wants_colour(), &text);
    int status = analysis_has_errors(verdicts) ? EXIT_ERROR_FOUND : EXIT_NO_ERROR_FOUND;
    analysis_free(verdicts);
    status = print_text(&text, status);
    return usage->ownership || status ? status : complain("%s", usage->heap_problem.message);
}

static int export_heap(const struct request *request, const struct memory_usage *usage)
{
    struct error error;
    bool written = request->format->write(usage, stdout, &error);
    clear_progress();
    return written ? finish_output(EXIT_NO_ERROR_FOUND) : complain("%s", error.message);
}

static int run_memory(struct request *request)
{
    if (request->options.help)
        return print_command_help("memory");
    struct target *target = read_limit(request) && read_format(request) ? open_operand(&request->options) : NULL;
    if (!target)
        return EXIT_CANNOT_ANALYSE;
    struct memory_usage *usage = memory_usage_create(target, &request->ownership);
    int status = EXIT_CANNOT_ANALYSE;
    clear_progress();
    if (request->format && !usage->ownership)
        complain("nothing to export: %s", usage->heap_problem.message);
    else if (redirect_output(request, target))
        status = request->format ? export_heap(request, usage) : print_usage(request, usage);
    memory_usage_free(usage);
    target_close(target);
    return status;
}

static void request_free(struct request *request)
{
    vector_free(&request->exports);
    vector_free(&request->outputs);
    vector_free(&request->limits);
    options_free(&request->options);
}

int memory_command(int argc, char **argv)
{
    struct request request = {0};
    const struct extra_option extras[] = {{"--html", &request.html, NULL},
                                          {"--export", NULL, &request.exports},
                                          {"--output", NULL, &request.outputs},
                                          {"-o", NULL, &request.outputs},
                                          {"--memory-limit", NULL, &request.limits}};
    bool parsed = options_parse(&request.options, argc, argv, extras, COUNT_OF(extras));
    int status = parsed ? run_memory(&request) : EXIT_CANNOT_ANALYSE;
    request_free(&request);
    return status;
}

/* Both trees are needed at once, so each gets half of the budget. */
static int print_growth(struct request *request, struct target *older_target, struct target *newer_target)
{
    struct ownership_options options = request->ownership;
    options.memory_budget = (options.memory_budget ? options.memory_budget : big_default_budget()) / 2;
    struct memory_usage *older = memory_usage_create(older_target, &options);
    struct memory_usage *newer = memory_usage_create(newer_target, &options);
    struct growth growth = compare_usage(older, newer);
    struct text text = {0};
    if (request->options.json)
        append_json(growth_json(&growth), &text);
    else
        growth_text(&growth, wants_colour(), &text);
    growth_free(&growth);
    memory_usage_free(older);
    memory_usage_free(newer);
    return print_text(&text, EXIT_NO_ERROR_FOUND);
}

static int run_diff(struct request *request)
{
    const struct options *options = &request->options;
    if (options->help)
        return print_command_help("diff");
    if (options->operands.count != 2)
        return complain("name two dumps, the older one first; see rtdump diff --help");
    struct target *older = read_limit(request) ? open_input(options, options->operands.items[0], NULL) : NULL;
    struct target *newer = older ? open_input(options, options->operands.items[1], NULL) : NULL;
    int status = newer ? print_growth(request, older, newer) : EXIT_CANNOT_ANALYSE;
    if (older)
        target_close(older);
    if (newer)
        target_close(newer);
    return status;
}

int diff_command(int argc, char **argv)
{
    struct request request = {0};
    const struct extra_option extras[] = {{"--memory-limit", NULL, &request.limits}};
    bool parsed = options_parse(&request.options, argc, argv, extras, COUNT_OF(extras));
    int status = parsed ? run_diff(&request) : EXIT_CANNOT_ANALYSE;
    request_free(&request);
    return status;
}
