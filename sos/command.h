/* What a command is written with: the session, its arguments (here) and its output (output.h). */
#pragma once

#include <inttypes.h>

#include "sos/output.h"

struct sos_command {
    const char *name;
    const char *aliases; /* separated by spaces, or NULL */
    /* False after sos_fail(). Lists and objects that it leaves open are closed for it. */
    bool (*run)(struct sos *sos);
    const char *usage; /* what follows the name; completion takes the options from it */
    const char *summary;
    const char *details;  /* further lines for `help COMMAND`, or NULL */
    bool without_runtime; /* it also works when `clr` is NULL */
};

/* Each group is defined in a file of its own, and listed in table.c. */
struct sos_group {
    const char *title;
    const struct sos_command *items;
    size_t count;
};

struct sos_kept {
    const void *key;
    void *value;
    void (*release)(void *value);
};

struct sos {
    struct target *target;
    struct clr *clr;
    struct thread *thread; /* the current one, or NULL */
    struct sos_options options;
    VECTOR(struct sos_kept) kept;

    /* Of the running command. */
    const struct sos_command *command;
    string_list words;    /* after the command's name */
    string_list operands; /* the words that sos_parse() did not take for options */
    struct arena arena;   /* freed when it ends */
    struct error *error;
    struct sos_output output;
    int64_t next_progress;
};

/* Gives false. The cause is one line, in lower case. */
bool sos_fail(struct sos *sos, const char *format, ...) PRINTF_LIKE(2);
/* Whether the command should end now; it then simply returns. Cheap, and safe on any thread. */
bool sos_stopped(const struct sos *sos);
/* Reports progress at most ten times a second, and gives sos_stopped(). Only on the command's own thread. */
bool sos_progress(struct sos *sos, const char *activity, uint64_t done, uint64_t total);

/* What a group keeps from one command to the next, by the address of any static object of its own. Or NULL. */
void *sos_kept(const struct sos *sos, const void *key);
void sos_keep(struct sos *sos, const void *key, void *value, void (*release)(void *value));

/* Case does not matter, nor whether there is one dash or two. Any of the pointers may be NULL. */
struct sos_option {
    const char *names; /* "all", or "nested n" */
    bool *given;
    /* With one of these, it takes a value. */
    uint64_t *hex;    /* as sos_address() reads it */
    uint64_t *number; /* decimal, or hex after 0x */
    const char **text;
    const char *lacking; /* a warning: SOS shows this with the option, and rtdump does not */
};

/* Every command starts with this. */
bool sos_parse(struct sos *sos, const struct sos_option *options, size_t option_count, size_t least_operands,
               size_t most_operands);
/* Hex with or without 0x, or a register of the current thread such as @rsp; terms may be joined by + and -. */
bool sos_address(struct sos *sos, const char *word, uint64_t *address);
bool sos_number(struct sos *sos, const char *word, uint64_t *number);
/* sos_parse() for a command whose one operand is an address. */
bool sos_parse_address(struct sos *sos, const struct sos_option *options, size_t option_count, uint64_t *address);
