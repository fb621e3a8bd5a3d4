/* What the fuzzer and the replay of its inputs share. docs/robustness.md says what each target reaches. */
#pragma once

#include "target/target.h"

struct fuzz_target {
    const char *name;
    void (*run)(struct bytes input);
};

/* NULL when there is none of that name. */
const struct fuzz_target *fuzz_target_named(const char *name);

void fuzz_core(struct bytes input);
void fuzz_image(struct bytes input);
void fuzz_types(struct bytes input);
void fuzz_unwind(struct bytes input);
void fuzz_metadata(struct bytes input);
void fuzz_aot_metadata(struct bytes input);
void fuzz_pdb(struct bytes input);
void fuzz_pe(struct bytes input);
void fuzz_native_pdb(struct bytes input);
void fuzz_layout(struct bytes input);
void fuzz_log(struct bytes input);
void fuzz_triage(struct bytes input);
void fuzz_commands(struct bytes input);
void fuzz_report(struct bytes input);
void fuzz_real_report(struct bytes input);

/* A file without a name, which the analyzer can open by `path`. */
struct memory_file {
    int descriptor;
    char path[32];
};

struct memory_file memory_file_create(struct bytes contents);

/* A process that has loaded `file` at LOADED_AT, and has a stack at STACK_AT with the same bytes. */
struct loaded_file {
    struct memory_file file;
    struct dump *dump;
    struct process *process;
};

static const uint64_t LOADED_AT = 0x7f0000000000, STACK_AT = 0x7ffe00000000;

/* The dump holds the first `saved` bytes. */
struct loaded_file load_file(struct bytes file, size_t saved);
void unload_file(struct loaded_file *loaded);

/* The input of `report` and `real-report` is a list of these. The first one also chooses the dump. */
struct patch {
    uint32_t offset; /* in the file; for PATCH_LAYOUT, a layout key */
    uint8_t size, kind, sample, unused;
    uint64_t value;
};

enum patch_kind {
    PATCH_WRITE,
    PATCH_CUT,
    PATCH_LAYOUT, /* as a hostile descriptor or layout file could */
};

enum sample_kind {
    SAMPLE_BUILT, /* by the unit tests' builder */
    SAMPLE_REAL,  /* a committed dump, unpacked */
    SAMPLE_KIND_COUNT,
};

struct sample {
    struct dump *original;
    struct memory_file copy;
};

enum {
    SAMPLES_OF_A_KIND = 3,
};

const struct sample *sample_get(enum sample_kind kind, unsigned number);
