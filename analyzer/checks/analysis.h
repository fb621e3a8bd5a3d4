/* Runs every check on a target, and keeps what they found. man/rtdump-findings.7 explains each finding. */
#pragma once

#include "base/json.h"
#include "log/console_log.h"
#include "target/target.h"

enum severity {
    SEVERITY_ERROR,
    SEVERITY_WARNING,
    SEVERITY_NOTE,
};

/* Within a severity, findings are reported in this order: causes before what they lead to. */
enum finding_kind {
    FINDING_CHUNK_BAD_METHOD_TABLE,
    FINDING_METHOD_TABLE_INCONSISTENT,
    FINDING_CHUNK_INCONSISTENT,
    FINDING_PRECODE_WRONG_TARGET,
    FINDING_PRECODE_WRONG_METHOD,
    FINDING_OBJECT_BAD_METHOD_TABLE,
    FINDING_OBJECT_BAD_HEADER,
    FINDING_OBJECT_BAD_REFERENCE,
    FINDING_HANDLE_BAD_TARGET,
    FINDING_THREAD_LIST_BROKEN,
    FINDING_THREAD_ORPHAN,
    FINDING_THREAD_COUNT_WRONG,
    FINDING_ASSERT,
    FINDING_STACK_OVERFLOW,
    FINDING_MAPPED_FILE,
    FINDING_STACK_SMASHED,
    FINDING_NATIVE_HEAP,
    FINDING_CPP_EXCEPTION,
    FINDING_COLLECTED_DELEGATE,
    FINDING_MEMORY_EXHAUSTED,
    FINDING_FAIL_FAST,
    FINDING_UNHANDLED_EXCEPTION,
    FINDING_FAULT,
    FINDING_THREAD_STORE_DEADLOCK,
    FINDING_MONITOR_DEADLOCK,
    FINDING_CONSTRUCTOR_DEADLOCK,
    FINDING_NATIVE_DEADLOCK,
    FINDING_WAIT_CYCLE,
    FINDING_ABANDONED_LOCK,
    FINDING_TIMEOUT,
    FINDING_SIGNAL,             /* one that is no fault, such as the SIGABRT that ends a hung process */
    FINDING_SUSPENSION_BLOCKED, /* from here to FINDING_SHUTDOWN, see finding_is_hang() */
    FINDING_CONSTRUCTOR_BLOCKED,
    FINDING_GC_STALLED,
    FINDING_LIKELY_CYCLE,
    FINDING_FINALIZER,
    FINDING_LOCK_CONVOY,
    FINDING_CHILD_PROCESS,
    FINDING_THREAD_POOL,
    FINDING_SHUTDOWN,
    FINDING_UNOBSERVED_TASK,
    FINDING_OBJECT_MISSING_CARD,
    FINDING_MEMORY_CONTEXT_NOT_UNLOADED,
    FINDING_MEMORY_HOLDER,
    FINDING_MEMORY_FRAGMENTED,
    FINDING_MEMORY_DUPLICATE_STRINGS,
    FINDING_MEMORY_INCOMPLETE,
    FINDING_MEMORY_POOLED,
    FINDING_MEMORY_LARGE,
    FINDING_MEMORY_GARBAGE,
    FINDING_PRECODE_RESET,
    FINDING_GC_IN_PROGRESS,
    FINDING_STRESS_LOG,
    FINDING_SEVERAL_RUNTIMES,
    FINDING_TRUNCATED,
    FINDING_UNKNOWN_LAYOUT,
    FINDING_WRONG_FILE,
    FINDING_MISSING_FILE,
    FINDING_UNVERIFIED_FILE,
    FINDING_KIND_COUNT,
};

struct finding {
    enum finding_kind kind;
    const char *id;
    enum severity severity;
    const char *message;
    string_list details; /* further lines for a reader; the evidence has the same for a program */
    VECTOR(struct thread *) threads;
    struct map named; /* the same threads, by their pointers */
    json_t *evidence;
    const char *subject; /* what tells this cause from others with its id, for the signature; or NULL */
    /* The damaged word, for front ends that show memory. `address` is 0 when there is none. */
    struct {
        uint64_t address, found, expected;
    } damage;
    /* Of a finding about a known method's precode; else 0. */
    struct {
        uint64_t address, method;
    } precode;
    unsigned relevance; /* orders findings of one kind, highest first */
    size_t serial;
};

enum check_status {
    CHECK_RAN,
    CHECK_PARTIAL,
    CHECK_SKIPPED,
    CHECK_NOT_APPLICABLE, /* the runtime has no such thing to check */
};

struct check_result {
    const char *id;
    const char *noun; /* what `examined` counts, for the report's summary; or NULL */
    enum check_status status;
    uint64_t examined;
    const char *reason; /* why it was partial or skipped */
};

struct analysis_options {
    const char *log_path; /* NULL looks beside the dump */
    bool log_was_sought;  /* by the caller, so it is not looked for again */
    bool no_files;
    bool deep;
    bool quick;         /* check only the youngest part of the GC heap */
    bool one_processor; /* the others are busy with other dumps */
    /* For showing progress. May be NULL. */
    void (*before_check)(void *context, const char *id, size_t done, size_t total);
    void (*heap_progress)(void *context, unsigned percent);
    void *context;
};

struct analysis {
    struct target *target;
    struct analysis_options options;
    struct console_log log;
    VECTOR(struct finding *) findings; /* most important first */
    VECTOR(struct check_result) checks;
    struct arena arena;

    /* Passed from check to check. */
    address_list types_with_class, sound_chunks;
    const char *abort_message;     /* the C library's, from the dump; or NULL */
    struct console_log abort_text; /* what it says */
    bool has_managed_assert;       /* which fails fast, and needs no second finding for that */
    struct heap_check *heap_check;
    struct map reported;
    unsigned finding_counts[FINDING_KIND_COUNT];
};

/* NULL only when the log that the options name cannot be read. */
struct analysis *analysis_run(struct target *target, const struct analysis_options *options, struct error *error);
void analysis_free(struct analysis *analysis);

bool analysis_has_errors(const struct analysis *analysis);
/* The first finding of the kind, or NULL. */
const struct finding *analysis_find(const struct analysis *analysis, enum finding_kind kind);
/* A warning that the process is stuck. */
bool finding_is_hang(const struct finding *finding);
bool finding_names_thread(const struct finding *finding, const struct thread *thread);
/* The subject and the message of the finding that an assert gives. */
const char *assert_subject(const struct log_assert *failed, struct arena *arena);
const char *assert_message(const struct log_assert *failed, struct arena *arena);
const char *finding_id(enum finding_kind kind);
const char *severity_name(enum severity severity);
const char *check_status_name(enum check_status status);
