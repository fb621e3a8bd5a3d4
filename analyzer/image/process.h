/*
 * The dumped process: the dump's memory, completed from the files that it had mapped, and its native images.
 * Files are found and verified on first use, so one thread at a time may use a process.
 */
#pragma once

#include "dump/dump.h"

enum file_state {
    FILE_VERIFIED,   /* its identity equals the one in the dump */
    FILE_UNVERIFIED, /* in use, but the dump recorded no identity */
    FILE_MISSING,
    FILE_WRONG, /* only a file of another build was found; it is not used */
};

/* Gives FILE_MISSING to pass over a candidate in silence. May describe the candidate in `identity`. */
typedef enum file_state file_judge(void *context, struct bytes candidate, char identity[static 64]);

enum file_kind {
    FILE_KIND_ELF,
    FILE_KIND_ELF_SYMBOLS,
    FILE_KIND_MACHO,
    FILE_KIND_MACHO_SYMBOLS,
    FILE_KIND_PE,
    FILE_KIND_PDB,
    FILE_KIND_NATIVE_PDB,
};

struct file_request {
    enum file_kind kind;
    const char *name, *identity;
    file_judge *judge;
    void *context;
    const char *checksum; /* of a PDB, as ALGORITHM:HEX; or NULL */
};

struct file_options {
    const char *const *search_directories;
    size_t search_directory_count;
    const string_list *search_files; /* searched after those, for a caller that has listed a folder already; or NULL */
    bool no_files;
    bool system_lines; /* source lines from /usr/lib/debug too, whose sections take long to unpack */
    /* The path of a fetched file that the request's judge verified, or NULL. May be NULL. */
    const char *(*download)(void *context, const struct file_request *request);
    void *download_context;
};

/* A file that was looked for. */
struct process_file {
    const char *recorded_path;
    const char *found_path; /* also for FILE_WRONG; else NULL when missing */
    enum file_state state;
    const char *wanted_identity, *found_identity; /* printable, or NULL */
    const char *wanted_checksum;                  /* as in a file_request */
    struct bytes contents;                        /* none unless verified or unverified */
    bool missed;                                  /* something was wanted from it that the dump does not hold either */
    bool only_listed;                             /* it was looked for only to show its state */
};

enum image_kind {
    IMAGE_ELF,
    IMAGE_MACHO,
    IMAGE_PE,
};

/* A native image. Managed assemblies are in image/pe.h. */
struct image {
    const char *path, *name;
    enum image_kind kind;
    uint64_t start, end;
    const char *identity; /* build id, UUID, or timestamp and size, in hex, or NULL */
    bool is_main;
    struct image_state *state;
};

/* Saved memory that was read lately. The word at any offset below `reach` lies wholly in `data`. */
struct memory_window {
    uint64_t start, reach;
    const uint8_t *data;
};

enum {
    WINDOW_COUNT = 512,
    WINDOW_SHIFT = 12,
};

enum system {
    SYSTEM_LINUX,
    SYSTEM_LINUX_MUSL,
    SYSTEM_MACOS,
    SYSTEM_WINDOWS,
};

/* As in a runtime identifier: linux, linux-musl, osx, win. */
const char *system_name(enum system system);

struct process {
    const struct dump *dump;
    const struct arch *arch;
    enum system system;                  /* told from the images, since any container can hold any system's process */
    VECTOR(struct image *) images;       /* sorted by start */
    VECTOR(struct process_file *) files; /* grows as files are looked for */
    const char *limit_met;               /* what a limit on the lists of images, modules or files left out; or NULL */
    struct process_state *state;
    struct memory_window windows[WINDOW_COUNT]; /* by page */
};

/* The dump and the options' strings must outlive the process. */
struct process *process_open(const struct dump *dump, const struct file_options *options);
void process_close(struct process *process);

static inline bool memory_readable(enum memory_status status)
{
    return status == MEMORY_PRESENT || status == MEMORY_FROM_FILE;
}

/* Pages that the dump lacks come from a file only where the process cannot have changed them. */
enum memory_status process_read(struct process *process, uint64_t address, void *buffer, size_t size);
/* Some readable bytes from `address` on, without copying; they live as long as the process. */
struct bytes process_view(struct process *process, uint64_t address);
static inline struct memory_window *process_window(struct process *process, uint64_t address)
{
    return &process->windows[(address >> WINDOW_SHIFT) % WINDOW_COUNT];
}

/* The fast path for a read near an earlier one, as nearly all are. False when no window covers the address. */
static inline bool process_peek(struct process *process, uint64_t address, size_t size, uint64_t *value)
{
    const struct memory_window *window = process_window(process, address);
    uint64_t word;
    if (__builtin_expect(address - window->start >= window->reach, false))
        return false;
    memcpy(&word, window->data + (address - window->start), sizeof word);
    *value = word & UINT64_MAX >> (64 - 8 * size);
    return true;
}

/* Reads up to eight bytes that process_peek() did not have, and opens a window on them. */
bool process_fetch(struct process *process, uint64_t address, size_t size, uint64_t *value);

/* On failure these give false and a value of 0. */
static inline bool process_read_u64(struct process *process, uint64_t address, uint64_t *value)
{
    return process_peek(process, address, sizeof *value, value) ||
           process_fetch(process, address, sizeof *value, value);
}

static inline bool process_read_u32(struct process *process, uint64_t address, uint32_t *value)
{
    uint64_t word;
    bool read =
        process_peek(process, address, sizeof *value, &word) || process_fetch(process, address, sizeof *value, &word);
    *value = (uint32_t)word;
    return read;
}

/* Makes reads of the start of that range cheaper, until the next call. For memory that is read once, as a stack is. */
void process_read_ahead(struct process *process, uint64_t start, uint64_t end);

struct image *process_image_at(struct process *process, uint64_t address);
/* By the last part of its path. */
struct image *process_image_named(struct process *process, const char *name);

/*
 * Looks at the recorded path, beside the dump and below the search directories. Each call adds to `process->files`, so
 * keep the result. With `no_files` the result is FILE_MISSING.
 */
struct process_file *process_find_file(struct process *process, const char *recorded_path, const char *wanted_identity,
                                       file_judge *judge, void *context);

/* Asks the options' `download` for a file that has an identity and is not verified yet. */
void process_download_file(struct process *process, struct process_file *file, enum file_kind kind, file_judge *judge,
                           void *context);

/* Makes process_read take absent pages of [start, start + contents.size) from `contents`, which came from a file. */
void process_back_range(struct process *process, uint64_t start, struct bytes contents);
