/* SOS commands on an opened dump, for a prompt, a script or a screen. man/rtdump-sos.7 describes each command. */
#pragma once

#include <signal.h>

#include "checks/analysis.h"

struct sos;

/* Takes output as it is made, escaped for a terminal already. Returning false stops the command. */
struct sos_sink {
    bool (*write)(void *context, const char *data, size_t size);
    void *context;
};

struct sos_options {
    bool json;            /* each command writes one JSON object, and no text */
    bool may_write_files; /* those that logopen and dumplog are given */
    struct analysis_options analysis;
    struct analysis *finished; /* one that the caller ran already and will free; or NULL */
    /* A command stops soon after this turns non-zero; the caller clears it. May be NULL. */
    volatile sig_atomic_t *cancel;
    /* Called now and then in a long command, on the caller's thread. `total` is 0 when unknown. May be NULL. */
    void (*progress)(void *context, const char *activity, uint64_t done, uint64_t total);
    void *progress_context;
};

enum sos_result {
    SOS_DONE,
    SOS_FAILED,
    SOS_STOPPED, /* by the cancel flag or by the sink */
    SOS_EXIT,    /* the command was `exit` */
};

/* The target must outlive the session. */
struct sos *sos_open(struct target *target, const struct sos_options *options);
void sos_close(struct sos *sos);

/* Runs one command. For SOS_FAILED and SOS_STOPPED, `error` has the cause, which is not escaped. */
enum sos_result sos_run(struct sos *sos, const char *line, struct sos_sink sink, struct error *error);
/* A sink that appends to `text`. */
struct sos_sink sos_text_sink(struct text *text);

/* The thread that commands such as clrstack show; NULL when the dump has none. */
struct thread *sos_current_thread(const struct sos *sos);
void sos_set_current_thread(struct sos *sos, struct thread *thread);

/*
 * What the last word of an unfinished line may become: a command, an alias, or an option of its command. Sorted. The
 * caller frees the vector; the words last until the next call on the session.
 */
string_list sos_complete(struct sos *sos, const char *line);
