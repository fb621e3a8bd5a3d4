#include "triage/summary.h"

#include <ctype.h>
#include <stdio.h>

#include "inputs/cache.h"

static int compare_optional(const char *left, const char *right)
{
    return left && right ? strcmp(left, right) : (left == NULL) - (right == NULL);
}

static int compare_results(const void *left, const void *right)
{
    const struct triage_result *a = left, *b = right;
    int order = compare_optional(a->signature, b->signature);
    order = order ? order : strcmp(a->path, b->path);
    order = order ? order : compare_u64(a->pid, b->pid);
    order = order ? order : compare_optional(a->work_item, b->work_item);
    order = order ? order : compare_optional(a->error, b->error);
    return order ? order : (a->report == NULL) - (b->report == NULL);
}

static bool is_better_example(const struct triage_result *result, const struct triage_result *best)
{
    if (!result->report != !best->report)
        return result->report;
    return result->quality != best->quality ? result->quality > best->quality : compare_results(result, best) < 0;
}

static void drop_report(struct triage_result *result)
{
    free(result->report);
    result->report = NULL;
}

/* Reports are the bulk of a result, so only the best one for each signature stays in memory. */
static void add_result(struct summary *summary, struct triage_result result)
{
    if (result.signature && result.has_dump) {
        uint64_t key = hash_string(0, result.signature);
        size_t *best = map_get(&summary->examples, key);
        if (!best) {
            best = arena_new(&summary->arena, size_t);
            *best = summary->results.count;
            map_put(&summary->examples, key, best);
        } else if (is_better_example(&result, &summary->results.items[*best])) {
            drop_report(&summary->results.items[*best]);
            *best = summary->results.count;
        } else {
            drop_report(&result);
        }
    }
    vector_push(&summary->results, result);
}

void summary_skip(struct summary *summary, struct skipped_file skipped)
{
    skipped.path = arena_string(&summary->arena, skipped.path);
    skipped.reason = arena_string(&summary->arena, skipped.reason);
    vector_push(&summary->skipped, skipped);
}

bool summary_add(struct summary *summary, const json_t *document)
{
    const json_t *results = json_object_get(document, "dumps"), *skipped = json_object_get(document, "skipped");
    for (size_t i = 0; i < json_array_size(skipped); i++) {
        const json_t *entry = json_array_get(skipped, i);
        struct skipped_file file = {json_text_member(entry, "path"), json_text_member(entry, "reason"),
                                    json_is_true(json_object_get(entry, "in_part"))};
        if (!file.path || !file.reason)
            return false;
        summary_skip(summary, file);
    }
    for (size_t i = 0; i < json_array_size(results); i++) {
        struct triage_result result;
        if (!result_from_json(json_array_get(results, i), &summary->arena, &result))
            return false;
        add_result(summary, result);
    }
    return json_is_array(results);
}

enum {
    MAX_SHARDS = 4096,
};

bool shard_parse(const char *text, struct shard *shard)
{
    char *end;
    unsigned long number = strtoul(text, &end, 10), count = *end == '/' ? strtoul(end + 1, &end, 10) : 0;
    *shard = (struct shard){(unsigned)number, (unsigned)count};
    return !*end && number >= 1 && number <= count && count <= MAX_SHARDS;
}

/* A worker that died printed nothing, and its dumps would otherwise vanish. */
static void add_missing_shards(struct summary *summary)
{
    struct map accounted = {0};
    vector_each (shard, &summary->merged_shards)
        map_add(&accounted, (uint64_t)shard->count << 32 | shard->number);
    unsigned count = summary->merged_shards.count ? summary->merged_shards.items->count : 0;
    for (unsigned number = 1; number <= count; number++)
        if (!map_has(&accounted, (uint64_t)count << 32 | number))
            add_result(summary,
                       (struct triage_result){.path = arena_format(&summary->arena, "--shard %u/%u", number, count),
                                              .error = "its report is not among those that were merged"});
    map_free(&accounted);
}

static bool merge_document(struct summary *summary, const json_t *document, struct error *error)
{
    json_int_t version = json_integer_value(json_object_get(document, "schema_version"));
    if (version > TRIAGE_SCHEMA_VERSION)
        return fail(error, "a later rtdump wrote it (schema %" JSON_INTEGER_FORMAT ")", version);
    struct shard shard;
    if (json_text_member(document, "shard") && shard_parse(json_text_member(document, "shard"), &shard))
        vector_push(&summary->merged_shards, shard);
    return (version > 0 && summary_add(summary, document)) ||
           fail(error, "it is JSON, but not what rtdump triage writes");
}

/* A run that is killed may leave half a line in its results file, and the next run goes on below it. */
static size_t cut_line_length(struct bytes rest)
{
    static const char start[] = "{\"key\":";
    const uint8_t *end = memchr(rest.data, '\n', rest.size);
    size_t length = end ? (size_t)(end - rest.data) : rest.size, compared = strlen(start);
    return length > 1 && bytes_start_with(rest, start, length < compared ? length : compared) ? length : 0;
}

bool summary_merge(struct summary *summary, struct bytes stored, struct error *error)
{
    size_t offset = 0, documents = 0;
    while (offset < stored.size) {
        if (isspace(stored.data[offset])) {
            offset++;
            continue;
        }
        struct bytes rest = bytes_from(stored, offset);
        size_t line_length = cut_line_length(rest);
        json_error_t problem;
        json_t *document = json_loadb((const char *)rest.data, line_length ? line_length : rest.size,
                                      JSON_DISABLE_EOF_CHECK, &problem);
        if (!document && !line_length)
            return fail(error, "it is not the JSON of rtdump triage: %s, at byte %zu", problem.text,
                        offset + (size_t)problem.position);
        bool merged = !document || merge_document(summary, document, error);
        offset += document ? (size_t)problem.position : line_length;
        documents += document != NULL;
        json_decref(document);
        if (!merged)
            return false;
    }
    return documents || fail(error, "it holds no results");
}

static uint64_t process_key(const char *folder, uint64_t pid)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%llu", (unsigned long long)pid);
    return hash_string(hash_string(0, folder ? folder : ""), digits);
}

struct evidence {
    struct map dumped_processes, folders_with_dumps, logged_processes, used_paths;
};

/* Whether another result covers this one. If a log or a dump has no pid, sharing a folder counts as the same process.
 */
static bool tells_nothing_new(struct evidence *evidence, const struct triage_result *result)
{
    if (result->error)
        return map_has(&evidence->used_paths, hash_string(0, result->path));
    if (result->has_dump)
        return false;
    uint64_t process = process_key(result->folder, result->pid), any_process = process_key(result->folder, 0);
    if (map_has(&evidence->dumped_processes, process) || map_has(&evidence->dumped_processes, any_process) ||
        (!result->pid && map_has(&evidence->folders_with_dumps, any_process)))
        return true;
    /* A work item's console log repeats the logs of its tests. Logs that only share a folder are of different runs. */
    return result->work_item && !map_add(&evidence->logged_processes, hash_string(process, result->signature));
}

static bool is_same_result(const struct triage_result *a, const struct triage_result *b)
{
    return a->pid == b->pid && strcmp(a->path, b->path) == 0 && compare_optional(a->signature, b->signature) == 0 &&
           compare_optional(a->work_item, b->work_item) == 0;
}

static void drop_redundant_results(struct summary *summary)
{
    struct evidence evidence = {0};
    vector_each (result, &summary->results) {
        if (!result->signature)
            continue;
        map_add(&evidence.used_paths, hash_string(0, result->path));
        if (result->log && result->has_dump)
            map_add(&evidence.used_paths, hash_string(0, result->log));
        if (result->has_dump) {
            map_add(&evidence.dumped_processes, process_key(result->folder, result->pid));
            map_add(&evidence.folders_with_dumps, process_key(result->folder, 0));
        }
    }
    size_t kept = 0;
    vector_each (result, &summary->results) {
        bool is_copy = kept && is_same_result(&summary->results.items[kept - 1], result);
        if (!is_copy && !tells_nothing_new(&evidence, result)) {
            summary->results.items[kept++] = *result;
            continue;
        }
        drop_report(result);
        if (!result->error)
            summary_skip(summary, (struct skipped_file){result->path, "a log whose assert is counted already", false});
    }
    summary->results.count = kept;
    map_free(&evidence.dumped_processes);
    map_free(&evidence.folders_with_dumps);
    map_free(&evidence.logged_processes);
    map_free(&evidence.used_paths);
}

static int compare_skipped(const void *left, const void *right)
{
    const struct skipped_file *a = left, *b = right;
    int order = strcmp(a->reason, b->reason);
    return order ? order : strcmp(a->path, b->path);
}

/* A log or a crash report that gave nothing by itself is not skipped if a dump has used it. */
static void drop_used_from_skipped(struct summary *summary)
{
    struct map used = {0};
    vector_each (result, &summary->results) {
        const char *paths[] = {result->path, result->log, result->crash_report};
        for (size_t i = 0; i < COUNT_OF(paths); i++)
            map_add(&used, paths[i] ? hash_string(0, paths[i]) : 0);
    }
    vector_sort(&summary->skipped, compare_skipped);
    size_t kept = 0;
    vector_each (file, &summary->skipped)
        if ((!kept || compare_skipped(file, &summary->skipped.items[kept - 1]) != 0) &&
            (file->in_part || !map_has(&used, hash_string(0, file->path))))
            summary->skipped.items[kept++] = *file;
    summary->skipped.count = kept;
    map_free(&used);
}

/* A preview, such as 11.0.0-rc.1, comes before its release. */
static int compare_versions(const void *left, const void *right)
{
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    size_t length = strcspn(a, "-");
    if (length == strcspn(b, "-") && strncmp(a, b, length) == 0 && (!a[length] || !b[length]))
        return !a[length] - !b[length];
    return strverscmp(a, b);
}

static void add_known(string_list *list, const char *string)
{
    if (string)
        vector_push(list, string);
}

static void fill_bucket(struct summary *summary, struct bucket *bucket)
{
    bucket->example = bucket->items;
    vector_each (result, bucket) {
        if (is_better_example(result, bucket->example))
            bucket->example = result;
        add_known(&bucket->platforms, result->platform);
        add_known(&bucket->runtimes, result->runtime);
        add_known(&bucket->work_items, result->work_item);
        summary->dump_count += result->has_dump;
        summary->log_only_count += !result->has_dump;
    }
    sort_unique(&bucket->platforms);
    sort_unique(&bucket->runtimes);
    vector_sort(&bucket->runtimes, compare_versions);
    sort_unique(&bucket->work_items);
}

static int compare_buckets(const void *left, const void *right)
{
    const struct bucket *a = left, *b = right;
    return a->count != b->count ? compare_u64(b->count, a->count) : strcmp(a->items->signature, b->items->signature);
}

void summary_finish(struct summary *summary)
{
    add_missing_shards(summary);
    vector_sort(&summary->results, compare_results);
    drop_redundant_results(summary);
    drop_used_from_skipped(summary);
    vector_each (result, &summary->results) {
        if (!result->signature) {
            summary->failures.items = summary->failures.count++ ? summary->failures.items : result;
            continue;
        }
        if (!summary->buckets.count || strcmp(vector_last(&summary->buckets)->items->signature, result->signature) != 0)
            vector_push(&summary->buckets, (struct bucket){.items = result});
        vector_last(&summary->buckets)->count++;
    }
    vector_each (bucket, &summary->buckets)
        fill_bucket(summary, bucket);
    vector_sort(&summary->buckets, compare_buckets);
}

bool bucket_is_error(const struct bucket *bucket)
{
    return bucket->example->severity && strcmp(bucket->example->severity, severity_name(SEVERITY_ERROR)) == 0;
}

static int rank_of(const struct bucket *bucket)
{
    if (strcmp(bucket->example->signature, "no-finding") == 0)
        return 4;
    return (bucket->known ? 2 : 0) + !bucket_is_error(bucket);
}

static int compare_ranks(const void *left, const void *right)
{
    int order = rank_of(left) - rank_of(right);
    return order ? order : compare_buckets(left, right);
}

void summary_rank(struct summary *summary)
{
    vector_sort(&summary->buckets, compare_ranks);
}

void summary_free(struct summary *summary)
{
    vector_each (result, &summary->results)
        drop_report(result);
    vector_each (bucket, &summary->buckets) {
        vector_free(&bucket->platforms);
        vector_free(&bucket->runtimes);
        vector_free(&bucket->work_items);
    }
    vector_free(&summary->results);
    vector_free(&summary->buckets);
    vector_free(&summary->skipped);
    vector_free(&summary->merged_shards);
    map_free(&summary->examples);
    arena_free(&summary->arena);
}
