#include "triage/triage.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/budgets.h"
#include "base/folder.h"
#include "base/progress.h"
#include "dump/unpack.h"
#include "inputs/cache.h"
#include "inputs/paths.h"
#include "triage/journal.h"

enum {
    DUMPS_WORTH_AN_INDEX = 8, /* for fewer, reading every log of their folder may cost more than it saves */
};

struct task {
    const struct input *input;
    uint64_t key;
};

struct run {
    const struct triage_options *options;
    struct examine_options examine;
    struct summary *summary;
    struct journal journal;
    struct log_index logs;
    VECTOR(struct task) tasks;
    size_t first_unasked; /* of the inputs; those from there on are logs that are read only for the index */
    const struct inputs *inputs;
    size_t done_count, recalled_count, total_count;
    uint64_t settings;
};

/* Hashes what a result depends on besides its input: the options, and the build of rtdump. */
static uint64_t hash_settings(const struct examine_options *examine, const struct symbol_servers *servers)
{
    uint64_t hash = hash_file_identity(0, "/proc/self/exe");
    hash = hash_string(hash_string(hash, examine->analysis.deep ? "deep" : ""),
                       examine->target.files.no_files ? "no files" : "");
    hash = hash_string(hash, examine->analysis.quick ? "quick" : "");
    hash = examine->analysis.log_path ? hash_file_identity(hash, examine->analysis.log_path) : hash;
    hash = examine->target.layout_path ? hash_file_identity(hash, examine->target.layout_path) : hash;
    for (size_t i = 0; i < examine->target.files.search_directory_count; i++)
        hash = hash_file_identity(hash, examine->target.files.search_directories[i]);
    vector_each (server, &servers->list)
        hash = hash_string(hash, server->url);
    return hash;
}

static bool was_asked_for(const struct run *run, const struct input *input)
{
    struct shard shard = run->options->shard;
    return (size_t)(input - run->inputs->list.items) < run->first_unasked &&
           (!shard.count || hash_string(0, input->place.shown) % shard.count + 1 == shard.number);
}

/* A log of another shard is still read, for the index, if it lies beside one of this shard's dumps. */
static bool is_needed(const struct run *run, const struct input *input)
{
    return was_asked_for(run, input) ||
           (input->kind == INPUT_LOG && log_index_has_folder(&run->logs, input->place.local));
}

static void add_failure(struct run *run, const struct input *input, const char *reason)
{
    struct triage_result result = input_result(input);
    result.error = reason;
    json_t *answer = json_pack("{s[o]}", "dumps", result_to_json(&result));
    summary_add(run->summary, answer);
    json_decref(answer);
}

/* Downloads have an allowance of their own, so that a slow server costs the symbols and not the dump. */
static const char *download_off_the_clock(void *servers, const struct file_request *request)
{
    unsigned seconds = pool_pause_timer();
    const char *path = symbol_servers_download(servers, request);
    pool_resume_timer(seconds);
    return path;
}

/* A stored result is good only while the logs that may be its dump's are unchanged. */
static json_int_t hash_logs(const struct run *run, const struct input *input, const json_t *answer)
{
    const json_t *result = json_array_get(json_object_get(answer, "dumps"), 0);
    uint64_t pid = (uint64_t)json_integer_value(json_object_get(result, "pid"));
    return input->kind == INPUT_DUMP ? (json_int_t)(log_index_hash(&run->logs, input, pid) >> 16) : 0;
}

static json_t *work(void *context, size_t index)
{
    const struct run *run = context;
    const struct input *input = run->tasks.items[index].input;
    json_t *answer = examine_input(input, &run->examine);
    if (!was_asked_for(run, input)) {
        json_array_clear(json_object_get(answer, "dumps"));
        json_array_clear(json_object_get(answer, "skipped"));
    }
    if (run->options->servers->went_without)
        json_object_set_new(answer, "may_pass", json_true());
    json_object_set_new(answer, "logs", json_integer(hash_logs(run, input, answer)));
    return answer;
}

static address_list read_pids(const json_t *stored)
{
    address_list pids = {0};
    for (size_t i = 0; i < json_array_size(stored); i++)
        vector_push(&pids, (uint64_t)json_integer_value(json_array_get(stored, i)));
    return pids;
}

static bool take_answer(struct run *run, const struct input *input, const json_t *answer)
{
    if (!summary_add(run->summary, answer))
        return false;
    address_list named = read_pids(json_object_get(answer, "pids")),
                 dying = read_pids(json_object_get(answer, "dying"));
    if (input->kind == INPUT_LOG)
        log_index_add(&run->logs, input->place.local, &named, &dying);
    vector_free(&named);
    vector_free(&dying);
    return true;
}

/* A worker that hit a limit or was killed may succeed next time, so its failure is not stored. */
static void finish_task(void *context, size_t index, json_t *answer, const char *failure)
{
    struct run *run = context;
    const struct task *task = &run->tasks.items[index];
    if (failure && was_asked_for(run, task->input))
        add_failure(run, task->input, failure);
    if (!failure && take_answer(run, task->input, answer) && !json_is_true(json_object_get(answer, "may_pass")) &&
        !journal_keep(&run->journal, task->key, answer)) {
        print_notice("results are no longer kept: %s", strerror(errno));
        journal_close(&run->journal);
    }
    print_progress("analysed %zu of %zu files", ++run->done_count + run->recalled_count, run->total_count);
}

static uint64_t task_key(const struct run *run, const struct input *input)
{
    uint64_t key = hash_file_identity(run->settings, input->place.local);
    key = hash_string(key, was_asked_for(run, input) ? input->place.shown : "");
    key = hash_string(key, input->named ? "named" : "");
    key = hash_string(key, input->root ? input->root->path : "");
    vector_each (folder, &input->payloads)
        key = hash_string(key, *folder);
    return key;
}

/* Makes a task of each input of that kind for which no earlier run has left an answer. */
static void plan_tasks(struct run *run, enum input_kind kind)
{
    run->tasks.count = 0;
    vector_each (input, &run->inputs->list) {
        if (input->kind != kind || !is_needed(run, input))
            continue;
        uint64_t key = task_key(run, input);
        json_t *answer = journal_recall(&run->journal, key);
        if (answer && json_integer_value(json_object_get(answer, "logs")) == hash_logs(run, input, answer) &&
            take_answer(run, input, answer))
            run->recalled_count++;
        else
            vector_push(&run->tasks, (struct task){input, key});
        json_decref(answer);
    }
}

static void add_unasked_logs(struct inputs *inputs, const char *dump_path)
{
    string_list paths = console_logs_beside(dump_path, &inputs->arena);
    sort_unique(&paths);
    vector_each (path, &paths)
        if (!is_pipe(*path) && map_add(&inputs->seen, hash_string(0, *path)))
            vector_push(&inputs->list, (struct input){.kind = INPUT_LOG, .place = {*path, *path}, .home = {"", ""}});
    vector_free(&paths);
}

/* A folder that was walked has all its logs among the inputs. One whose dumps were named, as by a glob, gets them here.
 */
static void choose_indexed_folders(struct run *run, struct inputs *inputs)
{
    struct map named_counts = {0};
    run->first_unasked = inputs->list.count;
    for (size_t i = 0; i < run->first_unasked; i++) {
        const struct input input = inputs->list.items[i];
        if (input.kind != INPUT_DUMP || !was_asked_for(run, &inputs->list.items[i]))
            continue;
        uint64_t folder = hash_string(0, path_parent(&inputs->arena, input.place.local));
        uint64_t count = map_get_address(&named_counts, folder) + input.named;
        map_put_address(&named_counts, folder, count);
        if ((!input.named || count == DUMPS_WORTH_AN_INDEX) && log_index_add_folder(&run->logs, input.place.local) &&
            input.named && !run->examine.analysis.no_files)
            add_unasked_logs(inputs, input.place.local);
    }
    map_free(&named_counts);
}

static void examine_inputs(struct run *run)
{
    vector_each (input, &run->inputs->list) {
        /* Every shard reports a failure, since what only it could not list may hold dumps that are its own. */
        if (input->kind == INPUT_FAILURE)
            add_failure(run, input, input->reason);
        else if (!is_needed(run, input))
            continue;
        else if (input->kind == INPUT_SKIPPED)
            summary_skip(run->summary, (struct skipped_file){input->place.shown, input->reason, false});
        else
            run->total_count++;
    }
    /* Logs come first, since the dumps need the index of them. */
    plan_tasks(run, INPUT_LOG);
    pool_run(&(struct pool_tasks){run->tasks.count, run, work, finish_task}, &run->options->limits);
    plan_tasks(run, INPUT_DUMP);
    if (run->recalled_count)
        print_notice("resuming: %zu of %zu files were analysed before", run->recalled_count, run->total_count);
    pool_run(&(struct pool_tasks){run->tasks.count, run, work, finish_task}, &run->options->limits);
    clear_progress();
}

/* Workers cannot share a pipe, so a piped --log is read before they start. */
static bool prepare_workers(struct run *run, struct arena *arena, struct error *error)
{
    run->examine = run->options->examine;
    run->examine.logs = &run->logs;
    if (run->examine.target.files.download)
        run->examine.target.files.download = download_off_the_clock;
    run->options->servers->allowance_ms = run->options->limits.seconds * INT64_C(1000);
    const char *log = run->examine.analysis.log_path;
    if (!log || !is_pipe(log))
        return true;
    struct error cause;
    int copy = drain_pipe(log, &(struct unpack_rules){NULL, MAX_UNPACKED_TEXT_GIB}, &cause);
    run->examine.analysis.log_path = arena_format(arena, "/proc/self/fd/%d", copy);
    return copy >= 0 || fail(error, "cannot read the log %s: %s", log, cause.message);
}

/* If the cache cannot be written, the run goes on but cannot be resumed. */
static const char *open_interim_journal(struct run *run, struct inputs *inputs)
{
    uint64_t hash = run->settings + run->options->shard.number;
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
    struct inputs inputs = {.options = options->inputs};
    struct run run = {.options = options, .summary = summary, .inputs = &inputs};
    summary->shard = options->shard;
    struct error cause;
    bool ready = prepare_workers(&run, &inputs.arena, error) &&
                 (!options->results_path || journal_open(&run.journal, options->results_path, &cause) ||
                  fail(error, "%s: %s", options->results_path, cause.message));
    run.settings = hash_settings(&run.examine, options->servers);
    for (size_t i = 0; ready && i < count; i++)
        inputs_add(&inputs, paths_and_urls[i]);
    choose_indexed_folders(&run, &inputs);
    const char *interim_path = options->results_path ? NULL : open_interim_journal(&run, &inputs);
    examine_inputs(&run);

    journal_close(&run.journal);
    if (interim_path)
        unlink(interim_path);
    vector_free(&run.tasks);
    log_index_free(&run.logs);
    inputs_free(&inputs);
    return ready;
}
