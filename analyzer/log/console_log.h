/* What a process printed as it died: asserts in each of the runtime's formats, and its other last words. */
#pragma once

#include "base/text.h"
#include "base/vector.h"

struct log_assert {
    const char *expression;
    const char *file;     /* or NULL */
    uint32_t line;        /* or 0 */
    uint64_t pid, os_id;  /* or 0 */
    const char *method;   /* what the JIT was compiling, or NULL */
    const char *phase;    /* of the JIT, or NULL */
    const char *caller;   /* of a Debug.Assert without a message, or NULL */
    bool managed;         /* from Debug.Assert, which also leaves LAST_WORDS_FAIL_FAST */
    size_t position;      /* among all records of its log, from 1 */
    size_t last_position; /* where the log repeats it for the last time */
};

enum last_words_kind {
    LAST_WORDS_FAIL_FAST,           /* Process terminated. */
    LAST_WORDS_FATAL_ERROR,         /* Fatal error. */
    LAST_WORDS_STACK_OVERFLOW,      /* Stack overflow. */
    LAST_WORDS_UNHANDLED_EXCEPTION, /* Unhandled exception. */
    LAST_WORDS_NATIVE_HEAP,         /* free(): invalid pointer */
    LAST_WORDS_CPP_EXCEPTION,       /* terminate called after throwing */
    LAST_WORDS_STACK_SMASHED,       /* stack smashing detected */
};

struct last_words {
    enum last_words_kind kind;
    const char *message; /* may be empty; of a stack overflow, a method that recurs */
    uint64_t pid;        /* of the next process that the log shows dying, or 0 */
    const char *type;    /* of a C++ exception, whose what() is the message */
    const char *method;  /* from the managed stack that follows, or NULL */
    size_t position;
};

/* Who tells of a death, in the order in which they do. */
enum death_witness {
    WITNESS_CREATEDUMP,
    WITNESS_CORE_HANDLER,
    WITNESS_SHELL,
    WITNESS_SERVICE_MANAGER,
};

struct log_death {
    uint64_t pid;               /* or 0 */
    const char *signal;         /* or NULL */
    const char *last_line;      /* what the log holds just before it; may be empty */
    enum death_witness witness; /* the last one */
    size_t position;
};

/* A zeroed one is empty. */
struct console_log {
    struct arena arena;
    const char *path; /* NULL when no log was read */
    VECTOR(struct log_assert) asserts;
    VECTOR(struct last_words) last_words;
    VECTOR(struct log_death) deaths;
    size_t record_count;
    const char *last_line; /* before the dump's death, where no record explains that; or NULL */
    bool partly_read;      /* for its size, or the number of its entries */
    const char *problem;   /* why it could not be read as text, or NULL */
    address_list pids;     /* every process that the log names */
};

/*
 * Appends about the last `most` bytes as UTF-8 with plain line ends, and without a byte order mark or a terminal's
 * escape sequences.
 */
bool console_log_decode(struct bytes contents, size_t most, struct text *text, struct error *error);
/* Adds what `contents` holds; it may be a piece of a dump's memory. */
void console_log_parse(struct console_log *log, struct bytes contents);
/* The same for about its last `most` bytes. */
void console_log_parse_tail(struct console_log *log, struct bytes contents, size_t most);
bool console_log_read(struct console_log *log, const char *path, struct error *error);
/* Reads the log in the dump's folder that names `pid`, if there is one. */
bool console_log_find(struct console_log *log, const char *dump_path, uint64_t pid);
/* The same among `paths`, such as those that console_logs_beside() gives. */
bool console_log_choose(struct console_log *log, const string_list *paths, const char *dump_path, uint64_t pid);
string_list console_logs_beside(const char *dump_path, struct arena *arena);
void console_log_free(struct console_log *log);
bool console_log_names_pid(const struct console_log *log, uint64_t pid);
/* Whether a file's name is that of a log. */
bool console_log_is_named(const char *path);
