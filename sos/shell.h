/* Commands as a user gives them: from arguments, a script or a prompt, with output to a file or through a pipe. */
#pragma once

#include <stdio.h>

#include "sos/sos.h"

/*
 * Runs `COMMAND` or `COMMAND | SHELL COMMAND`, with the output on standard output and the cause of a failure on
 * standard error. Before it prints, it calls the session's `progress` with a NULL activity, to wipe that line.
 */
enum sos_result sos_run_typed(struct sos *sos, const char *line);
/* The first bar outside quotation marks, or NULL. */
const char *sos_find_bar(const char *line);

/* These give whether every command succeeded. With JSON, all commands of a script make one document. */
bool sos_run_list(struct sos *sos, const char *const *lines, size_t count);
/* Skips empty lines and those that start with #. */
bool sos_run_script(struct sos *sos, FILE *script);

/* Until `exit` or the end of input. It takes over SIGINT, and opens its own session. */
void sos_prompt(struct target *target, const struct sos_options *options);
