/* Output that goes to a file: a log of the whole session, or what one command prints. */
#pragma once

#include "sos/command.h"

bool sos_logopen(struct sos *sos);
bool sos_logclose(struct sos *sos);
/* If a log is open, these add a command's line, its output and its error to it. `tee` must outlive the command. */
struct transcript_tee {
    struct sos *sos;
    struct sos_sink sink;
};
struct sos_sink transcript_begin(struct transcript_tee *tee, const char *line);
void transcript_note(struct sos *sos, const char *prefix, const char *line);
/* Runs `print` with its text sent to a new file. False after sos_fail(). */
bool print_to_file(struct sos *sos, const char *path, bool (*print)(struct sos *sos, const void *context),
                   const void *context);
