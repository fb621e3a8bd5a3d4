/* The causes of a crash. crash.c asks for each in turn, from the most specific, and stops at the first that fits. */
#pragma once

#include "checks/check.h"
#include "target/crash.h"

struct death {
    struct check *check;
    const struct crash *crash;
    struct thread *thread;
    const struct stack *stack;
    const struct interruption *site;     /* or NULL */
    const struct exception *last_thrown; /* or NULL */
};

/* The runtime marks a fatal error by recording an exception that it never threw. */
enum fatal_mark {
    MARK_STACK_OVERFLOW = (int)0x800703e9,
    MARK_EXECUTION_ENGINE = (int)0x80131506,
};

bool death_is_marked(const struct death *death, enum fatal_mark mark);
/* The log's message of that kind, or NULL. */
const char *death_last_words(const struct death *death, enum last_words_kind kind);
/* Adds the thread and the signal. */
struct finding *death_blame(const struct death *death, struct finding *finding);
/* A frame's function, else its module. */
const char *describe_frame(struct check *check, const struct frame *frame);
/* The C or C++ library. */
bool is_in_system_library(struct check *check, const struct frame *frame);

bool report_stack_overflow(const struct death *death);
bool report_fail_fast(const struct death *death);
bool report_unhandled_exception(const struct death *death);
