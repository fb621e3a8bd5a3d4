/*
 * What `rtdump memory` concludes. One dump cannot prove that anything grows, so a warning needs a size and a shape that
 * sound processes do not show. What is large for a harmless reason gets a note.
 */
#pragma once

#include "checks/check.h"
#include "target/memory/usage.h"

/* The usage must outlive the result. */
struct analysis *judge_memory(const struct memory_usage *usage, const struct analysis_options *options);

/* For verdicts.c. */
void judge_holders(struct check *check, const struct memory_usage *usage);
void judge_free_space(struct check *check, const struct memory_usage *usage);
void judge_assemblies(struct check *check, const struct memory_usage *usage);
void judge_native_memory(struct check *check, const struct memory_usage *usage);
/* Adds memory.exhausted if the process died of an OutOfMemoryException. With `usage` NULL, it reads the heap itself. */
void report_exhaustion(struct check *check, const struct memory_usage *usage);

enum {
    MEGABYTE = 1000 * 1000,
};

const char *describe_size(struct check *check, uint64_t bytes);
const char *describe_count(struct check *check, uint64_t count);
/* "the static Bus.Changed", "a local of Program.Main()" */
const char *describe_holder(struct check *check, const struct holder *holder);
void add_number(struct finding *finding, const char *key, uint64_t number);
/* The evidence `holder`, `path` and `bytes`, and a line that shows the path. */
void add_holder(struct check *check, struct finding *finding, const char *name, const string_list *path,
                uint64_t bytes);
