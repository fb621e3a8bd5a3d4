/* From one input to its results: the work of one of triage's processes. */
#pragma once

#include "checks/analysis.h"
#include "inputs/input_log.h"
#include "inputs/inputs.h"
#include "triage/result.h"

struct examine_options {
    struct target_options target;
    struct analysis_options analysis;
    const struct log_index *logs;
};

/*
 * The answer is an object with these members:
 *   dumps     one result for a dump; for a log, one for each process that it shows failing an assert
 *   skipped   what was not read, or gave no result
 *   pids      the processes that a log names
 *   dying     those whose assert or last words it has
 *   may_pass  true after a failure that another attempt may not meet
 */
json_t *examine_input(const struct input *input, const struct examine_options *options);
/* What is known before the input is read. */
struct triage_result input_result(const struct input *input);
