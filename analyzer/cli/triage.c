#include "triage/triage.h"

#include <stdio.h>

#include "base/budgets.h"
#include "base/encoding.h"
#include "base/file.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "dump/unpack.h"
#include "inputs/url.h"
#include "triage/known_issues.h"
#include "triage/output.h"

enum {
    LARGEST_NUMBER = 1 << 30,
};

typedef void formatter(const struct summary *summary, struct text *out);

struct triage_words {
    string_list format, known, jobs, timeout, memory_limit, unpack_limit, results, shard;
    bool details, markdown, html, merge;
};

static int print_triage_help(void)
{
    printf("rtdump triage groups many dumps by cause.\n"
           "\nUsage:\n"
           "  rtdump triage [OPTIONS] PATH|URL...       files, folders, archives, pipes, Helix jobs\n"
           "  rtdump triage [OPTIONS] --merge FILE...   JSON reports or results files; - is standard input\n"
           "\nOptions, besides those of rtdump --help:\n"
           "  --details, --json, --markdown, --html\n"
           "                               the form of the report; or --format with one of these, or table\n"
           "  --known FILE                 mark buckets as known or new by these Known Issues\n"
           "  --results FILE               keep results there, and reuse those that it holds\n"
           "  --shard K/N                  analyse part K of N, for --merge to join\n"
           "  -j, --jobs N                 dumps at once (one for each processor)\n"
           "  --timeout TIME               for each dump: 90, 10m, 1h (%d seconds)\n"
           "  --memory-limit MIB           for each dump (%d)\n"
           "  --unpack-limit MIB           for each archive (%d)\n"
           "\nAn internal Helix job needs HELIX_ACCESS_TOKEN. See rtdump-triage(1).\n",
           DEFAULT_TRIAGE_SECONDS, DEFAULT_TRIAGE_MEMORY_MIB, DEFAULT_UNPACK_MIB);
    return finish_output(EXIT_NO_ERROR_FOUND);
}

/* 0 after a complaint. */
static unsigned read_number(const string_list *values, const char *name, unsigned fallback)
{
    if (!values->count)
        return fallback;
    const char *word = *vector_last(values);
    unsigned long number = word[strspn(word, "0123456789")] ? 0 : strtoul(word, NULL, 10);
    if (number && number <= LARGEST_NUMBER)
        return (unsigned)number;
    complain("%s needs a whole number above 0, not %s", name, word);
    return 0;
}

/* NULL after a complaint. */
static formatter *choose_formatter(const struct options *options, const struct triage_words *words)
{
    const struct {
        const char *name;
        formatter *format;
        bool flag;
    } forms[] = {
        {"table", format_table, false},       {"details", format_details, words->details},
        {"json", format_json, options->json}, {"markdown", format_markdown, words->markdown},
        {"html", format_html, words->html},
    };
    const char *name = words->format.count ? *vector_last(&words->format) : NULL;
    formatter *chosen = name ? NULL : format_table;
    unsigned count = 0;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (forms[i].flag || (name && strcmp(name, forms[i].name) == 0)) {
            chosen = forms[i].format;
            count++;
        }
    }
    if (count > 1 || !chosen)
        complain("choose one form of the report: table, details, json, markdown or html");
    return count > 1 ? NULL : chosen;
}

static bool merge_file(struct summary *summary, const char *path, struct error *error)
{
    struct bytes contents;
    if (!map_unpacked_text(path, &contents, error))
        return false;
    struct text text = {0};
    bool merged =
        text_append_file(&text, contents, SIZE_MAX, error) && summary_merge(summary, text_bytes(&text), error);
    file_unmap(&contents);
    text_free(&text);
    return merged;
}

static bool gather(const struct options *options, const struct triage_words *words, struct summary *summary)
{
    struct error error;
    if (words->merge) {
        vector_each (path, &options->operands) {
            if (is_url(*path))
                return !complain("--merge takes files, not URLs");
            if (!merge_file(summary, *path, &error))
                return !complain("%s: %s", *path, error.message);
        }
        return true;
    }
    int64_t timeout_ms = DEFAULT_TRIAGE_SECONDS * INT64_C(1000);
    if (words->timeout.count && !parse_timeout(*vector_last(&words->timeout), &timeout_ms))
        return false;
    struct triage_options triage = {
        .inputs = {options->servers->cache,
                   (uint64_t)read_number(&words->unpack_limit, "--unpack-limit", DEFAULT_UNPACK_MIB) << 20, true},
        .examine = {.target = options->target, .analysis = options->analysis},
        .servers = options->servers,
        .limits = {read_number(&words->jobs, "--jobs", available_processors()), (unsigned)((timeout_ms + 999) / 1000),
                   read_number(&words->memory_limit, "--memory-limit", DEFAULT_TRIAGE_MEMORY_MIB)},
        .results_path = words->results.count ? *vector_last(&words->results) : NULL,
    };
    if (words->shard.count && !shard_parse(*vector_last(&words->shard), &triage.shard))
        return !complain("--shard takes a part and their number, such as 3/8, not %s", *vector_last(&words->shard));
    if (!triage.inputs.unpack_limit || !triage.limits.jobs || !triage.limits.memory_mib)
        return false;
    return triage_run(options->operands.items, options->operands.count, &triage, summary, &error) ||
           !complain("%s", error.message);
}

static int exit_status_of(const struct summary *summary)
{
    const struct triage_result *first = summary->failures.items;
    if (first && summary->buckets.count)
        complain("%zu could not be analysed; %s: %s", summary->failures.count, first->path, first->error);
    else if (first)
        complain("nothing could be analysed; %s: %s", first->path, first->error);
    vector_each (bucket, &summary->buckets)
        if (bucket_is_error(bucket))
            return EXIT_ERROR_FOUND;
    return first ? EXIT_CANNOT_ANALYSE : EXIT_NO_ERROR_FOUND;
}

static void report_left_out(struct known_issues *known)
{
    vector_each (reason, &known->refused)
        complain("a Known Issue is left out: %s", *reason);
    known->refused.count = 0;
}

static bool read_known_issues(const string_list *paths, struct known_issues *known)
{
    struct error error;
    vector_each (path, paths)
        if (!known_issues_read(known, *path, &error))
            return !complain("--known %s: %s", *path, error.message);
    report_left_out(known);
    return true;
}

static int triage(const struct options *options, const struct triage_words *words)
{
    if (options->help)
        return print_triage_help();
    if (options->version)
        return print_version();
    if (!options->operands.count)
        return complain("name files, folders, archives or URLs; see rtdump triage --help");
    formatter *format = choose_formatter(options, words);
    struct known_issues known = {0};
    struct summary summary = {0};
    int status = EXIT_CANNOT_ANALYSE;
    if (format && read_known_issues(&words->known, &known) && gather(options, words, &summary)) {
        summary_finish(&summary);
        if (words->known.count)
            known_issues_mark(&known, &summary);
        report_left_out(&known);
        /* Scripts were promised the largest bucket first. */
        if (format != format_json)
            summary_rank(&summary);
        struct text report = {0};
        format(&summary, &report);
        fputs(text_string(&report), stdout);
        text_free(&report);
        status = finish_output(EXIT_NO_ERROR_FOUND);
        status = status == EXIT_NO_ERROR_FOUND ? exit_status_of(&summary) : status;
    }
    summary_free(&summary);
    known_issues_free(&known);
    return status;
}

int triage_command(int argc, char **argv)
{
    struct triage_words words = {0};
    const struct extra_option extras[] = {
        {"--format", NULL, &words.format},
        {"--details", &words.details, NULL},
        {"--markdown", &words.markdown, NULL},
        {"--html", &words.html, NULL},
        {"--merge", &words.merge, NULL},
        {"--known", NULL, &words.known},
        {"--results", NULL, &words.results},
        {"--shard", NULL, &words.shard},
        {"--jobs", NULL, &words.jobs},
        {"-j", NULL, &words.jobs},
        {"--timeout", NULL, &words.timeout},
        {"--memory-limit", NULL, &words.memory_limit},
        {"--unpack-limit", NULL, &words.unpack_limit},
    };
    struct options options;
    bool parsed = options_parse(&options, argc, argv, extras, COUNT_OF(extras));
    int status = parsed ? triage(&options, &words) : EXIT_CANNOT_ANALYSE;
    options_free(&options);
    for (size_t i = 0; i < COUNT_OF(extras); i++)
        if (extras[i].values)
            vector_free(extras[i].values);
    return status;
}
