#include "triage/triage.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/folder.h"
#include "base/progress.h"
#include "inputs/cache.h"
#include "triage/journal.h"

struct task {
    const struct input *input;
    uint64_t key;
};

struct run {
    const struct triage_options *options;
    struct summary *summary;
    struct journal journal;
    VECTOR(struct task) tasks;
    size_t done_count;
    uint64_t settings;
};

/* Hashes what a result depends on besides its input: the options, and the build of rtdump. */
static uint64_t hash_settings(const struct triage_options *options)
{
    const struct examine_options *examine = &options->examine;
    uint64_t hash = hash_file_identity(0, "/proc/self/exe");
    hash = hash_string(hash_string(hash, examine->analysis.deep ? "deep" : ""),
                       examine->target.files.no_files ? "no files" : "");
    hash = examine->analysis.log_path ? hash_file_identity(hash, examine->analysis.log_path) : hash;
    hash = examine->target.layout_path ? hash_file_identity(hash, examine->target.layout_path) : hash;
    for (size_t i = 0; i < examine->target.files.search_directory_count; i++)
        hash = hash_file_identity(hash, examine->target.files.search_directories[i]);
    vector_each (server, &options->servers->list)
        hash = hash_string(hash, server->url);
    return hash;
}

static void add_failure(struct run *run, const struct input *input, const char *reason)
{
    struct triage_result result = input_result(input);
    result.error = reason;
    json_t *results = json_pack("[o]", result_to_json(&result));
    summary_add(run->summary, results);
    json_decref(results);
}

static json_t *work(void *context, size_t index)
{
    const struct run *run = context;
    return examine_input(run->tasks.items[index].input, &run->options->examine);
}

/* A worker that hit a limit or was killed may succeed next time, so its failure is not stored. */
static void finish_task(void *context, size_t index, json_t *results, const char *failure)
{
    struct run *run = context;
    const struct task *task = &run->tasks.items[index];
    if (failure) {
        add_failure(run, task->input, failure);
    } else {
        summary_add(run->summary, results);
        if (!journal_keep(&run->journal, task->key, results)) {
            print_notice("results are no longer kept: %s", strerror(errno));
            journal_close(&run->journal);
        }
    }
    print_progress("analysed %zu of %zu files", ++run->done_count, run->tasks.count);
}

/* Gives how many results an earlier run supplied. */
static size_t plan_tasks(struct run *run, const struct inputs *inputs)
{
    size_t recalled = 0;
    vector_each (input, &inputs->list) {
        if (input->kind == INPUT_FAILURE) {
            add_failure(run, input, input->failure);
            continue;
        }
        uint64_t key = hash_string(hash_file_identity(run->settings, input->place.local), input->place.shown);
        for (size_t i = 0; i < input->search_folders.count; i++)
            key = hash_string(key, input->search_folders.items[i]);
        json_t *results = journal_recall(&run->journal, key);
        if (results && summary_add(run->summary, results))
            recalled++;
        else
            vector_push(&run->tasks, (struct task){input, key});
        json_decref(results);
    }
    return recalled;
}

/* If the cache cannot be written, the run goes on but cannot be resumed. */
static const char *open_interim_journal(struct run *run, struct inputs *inputs)
{
    uint64_t hash = run->settings;
    vector_each (input, &inputs->list)
        hash = hash_string(hash, input->place.local);
    const char *cache = inputs->list.count > 1 ? cache_root(inputs->options.cache, &inputs->arena, NULL) : NULL;
    const char *path = cache ? arena_format(&inputs->arena, "%s/runs/%016" PRIx64 ".jsonl", cache, hash) : NULL;
    if (!path || !make_parent_folders(path, NULL))
        return NULL;
    journal_open(&run->journal, path, NULL);
    return path;
}

bool triage_run(const char *const *paths_and_urls, size_t count, const struct triage_options *options,
                struct summary *summary, struct error *error)
{
    struct run run = {.options = options, .summary = summary, .settings = hash_settings(options)};
    struct error cause;
    if (options->results_path && !journal_open(&run.journal, options->results_path, &cause))
        return fail(error, "%s: %s", options->results_path, cause.message);
    struct inputs inputs = {.options = options->inputs};
    for (size_t i = 0; i < count; i++)
        inputs_add(&inputs, paths_and_urls[i]);
    const char *interim_path = options->results_path ? NULL : open_interim_journal(&run, &inputs);
    size_t recalled = plan_tasks(&run, &inputs);
    if (recalled)
        print_notice("resuming: %zu of %zu files were analysed before", recalled, recalled + run.tasks.count);

    pool_run(&(struct pool_tasks){run.tasks.count, &run, work, finish_task}, &options->limits);
    clear_progress();

    journal_close(&run.journal);
    if (interim_path)
        unlink(interim_path);
    vector_free(&run.tasks);
    inputs_free(&inputs);
    return true;
}
