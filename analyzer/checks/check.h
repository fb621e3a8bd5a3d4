/* What checks share. Each check is one file, and analysis.c lists them in the order in which they run. */
#pragma once

#include <inttypes.h>

#include "checks/analysis.h"
#include "target/stacks.h"

struct check {
    struct analysis *analysis;
    struct target *target;
    struct clr *clr;
    struct check_result *result;
    uint64_t steps;
};

/* Reads the C library's last words from the dump, and drops the log's records of other crashes. It comes first. */
void match_log_to_dump(struct check *check);
void check_asserts(struct check *check);
void check_crash(struct check *check);
void check_thread_store(struct check *check);
void check_types(struct check *check);
void check_chunks(struct check *check);
void check_precodes(struct check *check);
/* Starts to walk a large heap on the other processors, beside the earlier checks. check_heap() must follow. */
void check_heap_prepare(struct analysis *analysis);
void check_heap(struct check *check);
void check_exhaustion(struct check *check);
void check_suspension(struct check *check);
void check_deadlocks(struct check *check);
void check_hangs(struct check *check);
/* Names are looked up on demand, and each lookup can miss a file, so this comes before check_dump(). */
void name_all_frames(struct target *target);
void check_dump(struct check *check);
/* Adds what else holds the finding's damaged word, and what lies around it. It searches the dump, so call it once. */
void add_surroundings(struct analysis *analysis, struct finding *finding);

/* An analysis of one check that is not in the list, which gets `context`. */
struct analysis *analysis_run_one(struct target *target, const struct analysis_options *options,
                                  void (*run)(struct check *check, const void *context), const void *context);

void check_partial(struct check *check, const char *reason);
void check_skipped(struct check *check, const char *reason);
/* For work that many structures may repeat. False, and the check is partial, once it exceeds the dump's allowance. */
bool check_may_spend(struct check *check, uint64_t steps);
/* False when this address has been reported already, or its kind often enough. */
bool should_report(struct check *check, enum finding_kind kind, uint64_t address);

struct finding *add_finding(struct check *check, enum finding_kind kind, const char *format, ...) PRINTF_LIKE(3);
void add_detail(struct check *check, struct finding *finding, const char *format, ...) PRINTF_LIKE(3);
/* `thread` may be NULL. */
void add_thread(struct finding *finding, struct thread *thread);
/* Takes over `value`. */
void add_evidence(struct finding *finding, const char *key, json_t *value);
/* Adds found, expected and pattern, and the line that shows them. `expected` is 0 when unknown. */
void add_bad_pointer(struct check *check, struct finding *finding, uint64_t address, uint64_t found, uint64_t expected);

/* "thread 51423", "threads 51423 and 51424" */
const char *describe_threads(struct check *check, struct thread *const *threads, size_t count);
const char *describe_thread(struct check *check, struct thread *thread);
/* A name, or the address where there is none. */
const char *describe_type(struct check *check, uint64_t method_table);
const char *describe_method(struct check *check, uint64_t method);
/* text "AAAAAAAA", or NULL when the word is no text. */
const char *describe_as_text(struct check *check, uint64_t word);
/* From the runtime's message about a callback on a collected delegate; NULL for any other message. */
const char *collected_delegate_type(const char *message, struct arena *arena);
/* For signatures: each number, also in hex, becomes N. */
const char *mask_numbers(const char *text, struct arena *arena);

/* Outside the framework's core library, and no stub: the same in every release of the runtime. */
bool is_user_method(struct check *check, uint64_t method);
/* The innermost such method from frame `first` on, else the innermost managed one, else NULL. */
const char *innermost_user_method(struct check *check, const struct stack *stack, size_t first);
/* The innermost method of the application itself from frame `first` on, or NULL. */
const char *innermost_application_method(struct check *check, const struct stack *stack, size_t first);
bool is_starting_runtime(struct check *check, struct thread *thread);
/* The innermost frame with a method, be it managed or a runtime Frame; or NULL. */
const struct frame *innermost_method_frame(const struct stack *stack);
