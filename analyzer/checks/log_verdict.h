/* The causes of the deaths that a log tells of, where there is no dump and no assert. */
#pragma once

#include "checks/analysis.h"

struct log_verdict {
    const char *id;      /* of the finding that a dump would give */
    const char *subject; /* or NULL */
    const char *message;
    uint64_t pid; /* or 0 */
};

typedef VECTOR(struct log_verdict) log_verdicts;

/*
 * Sound programs print such words too, as when a test starts a process that is meant to fail. So they count only before
 * the news of a death or, with `ends_in_death`, as the last in the log. The caller frees the list.
 */
log_verdicts judge_log_alone(const struct console_log *log, bool ends_in_death, struct arena *arena);
