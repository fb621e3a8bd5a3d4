/* The options that every command on a dump shares. */
#pragma once

#include "checks/analysis.h"
#include "inputs/inputs.h"
#include "inputs/symbol_server.h"

enum exit_status {
    EXIT_NO_ERROR_FOUND = 0,
    EXIT_ERROR_FOUND = 1,
    EXIT_CANNOT_ANALYSE = 2,
};

struct options {
    struct target_options target;
    struct analysis_options analysis;
    bool json, all_threads, help, version;
    string_list search_directories, operands;
    struct symbol_servers *servers;
    struct inputs *inputs; /* what open_input() has downloaded or unpacked */
};

/* An option of one command alone. Exactly one of `flag` and `values` is set. */
struct extra_option {
    const char *name; /* with its dashes */
    bool *flag;
    string_list *values; /* one for each time that it is given */
};

/* Parses `argv[1]` on. False after it has printed why the usage is wrong. Call options_free() either way. */
bool options_parse(struct options *options, int argc, char **argv, const struct extra_option *extras,
                   size_t extra_count);
void options_free(struct options *options);

/*
 * Opens a dump: a file, a pipe, or the one dump of an archive or a URL. `analysis`, which may be NULL, is pointed at
 * the log that came with it. NULL after it has printed why not. Close the target before the options are freed.
 */
struct target *open_input(const struct options *options, const char *operand, struct analysis_options *analysis);
/* The same for the one operand that there must be, and the options' own `analysis`. */
struct target *open_operand(struct options *options);
/* 90, 2.5s, 10m or 1h. False after it has printed why not. */
bool parse_timeout(const char *text, int64_t *milliseconds);

/* Prints "rtdump: ..." on standard error, escaped. Gives EXIT_CANNOT_ANALYSE. */
int complain(const char *format, ...) PRINTF_LIKE(1);
/* Whether standard output is a terminal that wants colour. */
bool wants_colour(void);
/* Gives `status`, or EXIT_CANNOT_ANALYSE when standard output could not be written. */
int finish_output(int status);
