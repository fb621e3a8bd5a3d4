/* Results, grouped by signature. The summary does not depend on the order of the results or on who computed them. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "triage/result.h"

struct known_issue;

struct bucket {
    const struct triage_result *items; /* a part of the summary's results */
    size_t count;
    const struct triage_result *example;
    string_list platforms, runtimes, work_items;
    const struct known_issue *known; /* or NULL */
};

/* One of `count` equal parts of the inputs, numbered from 1. A count of 0 means all inputs. */
struct shard {
    unsigned number, count;
};

/* A zeroed one is empty. */
struct summary {
    struct arena arena;
    VECTOR(struct triage_result) results; /* once finished: by signature and path, failures last */
    struct map examples;                  /* by the hash of a signature, while results are added */
    VECTOR(struct bucket) buckets;        /* largest first, until they are ranked */
    struct {
        const struct triage_result *items;
        size_t count;
    } failures;
    VECTOR(struct skipped_file) skipped; /* once finished: by reason and path */
    struct shard shard;                  /* that this run analysed */
    VECTOR(struct shard) merged_shards;
    size_t dump_count, log_only_count; /* in buckets */
    bool compared_with_known;
};

/* Spelled 3/8. */
bool shard_parse(const char *text, struct shard *shard);

/* Adds the `dumps` and `skipped` of a report or of a worker's answer. False when it is neither. */
bool summary_add(struct summary *summary, const json_t *document);
void summary_skip(struct summary *summary, struct skipped_file skipped);
/* Adds what earlier runs wrote: any number of JSON reports or lines of a results file, end to end. */
bool summary_merge(struct summary *summary, struct bytes stored, struct error *error);
/* Fills the buckets. Nothing can be added afterwards. */
void summary_finish(struct summary *summary);
/* Orders the buckets for a reader: new before known, errors before warnings, and no-finding last. */
void summary_rank(struct summary *summary);
bool bucket_is_error(const struct bucket *bucket);
void summary_free(struct summary *summary);
