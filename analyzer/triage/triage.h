/* Many dumps, each analysed in a process of its own, to one summary. docs/triage.md describes it for users. */
#pragma once

#include "inputs/symbol_server.h"
#include "triage/examine.h"
#include "triage/pool.h"
#include "triage/summary.h"

struct triage_options {
    struct input_options inputs;
    struct examine_options examine;
    struct symbol_servers *servers;
    struct pool_limits limits;
    struct shard shard;
    const char *results_path; /* or NULL: results are then kept in the cache until the run is complete */
};

/* Adds to `summary`. What cannot be analysed is a result too, so this fails only when the results file does. */
bool triage_run(const char *const *paths_and_urls, size_t count, const struct triage_options *options,
                struct summary *summary, struct error *error);
