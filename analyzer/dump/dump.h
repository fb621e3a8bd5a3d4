/*
 * A core file, whatever its container: its threads, its memory and the files that were mapped. Nothing here opens any
 * other file. An opened dump never changes, so several threads may read it at once.
 */
#pragma once

#include "arch/arch.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/vector.h"
#include "dump/windows_exception.h"

enum dump_format {
    DUMP_ELF,
    DUMP_MACHO,
    DUMP_MINIDUMP,
};

/* What a minidump's writer was asked to save. */
enum minidump_extent {
    MINIDUMP_SMALL, /* stacks, and what the runtime's DAC pointed out */
    MINIDUMP_WITH_HEAP,
    MINIDUMP_FULL,
};

enum dump_producer {
    PRODUCER_UNKNOWN,
    PRODUCER_KERNEL,
    PRODUCER_GCORE,
    PRODUCER_CREATEDUMP,
    PRODUCER_LLDB,
    PRODUCER_RTDUMP,
    PRODUCER_DBGHELP, /* Windows' writer, which createdump, debuggers and error reporting all call */
    PRODUCER_BREAKPAD,
    PRODUCER_CRASHPAD,
};

/* Absent is not corrupt, and not zero. */
enum memory_status {
    MEMORY_PRESENT,
    MEMORY_FROM_FILE, /* only from image/process.h */
    MEMORY_NOT_SAVED, /* the process had it mapped, and the producer left it out */
    MEMORY_CUT_OFF,   /* the dump should hold it, but the file ends too soon */
    MEMORY_UNMAPPED,  /* the dump has no record of it; see `lists_all_mappings` */
};

struct dump_segment {
    uint64_t start, end;
    uint64_t saved_size; /* what the header says that the file holds, from `start` on */
    struct bytes bytes;  /* what the file does hold */
    bool readable, writable, executable;
};

struct dump_mapping {
    uint64_t start, end, file_offset;
    const char *path; /* without the kernel's " (deleted)" */
    bool deleted;
};

/* What `collect` and `run` saw a thread do before they stopped it. */
struct dump_thread_activity {
    char state;      /* as ps shows it: R runs or could, S sleeps, D waits for a device. 0 when nothing is known */
    uint64_t cpu_ms; /* since the thread started */
    uint32_t recent_cpu_ms; /* within the dump's `watched_ms`; low even for a spinning thread if the machine was busy */
    uint32_t recent_sleeps; /* how often it blocked in that time */
};

struct dump_thread {
    uint64_t os_id;        /* 0 when the dump has none */
    const char *id_source; /* "recorded", "pthread", or NULL */
    const char *name;      /* or NULL */
    struct registers registers;
    uint64_t thread_pointer;  /* fs base, tpidr_el0 or the TEB; or 0 */
    uint64_t blocked_signals; /* bit n - 1 for signal n; 0 unless the kernel or rtdump wrote the core */
    int64_t system_call;      /* the one that it was stopped in, or -1 */
    struct dump_thread_activity activity;
};

/* The fatal signal, as far as the container records it. */
struct dump_signal {
    const struct dump_thread *thread; /* NULL when there was no signal, or no thread can be blamed */
    const char *name;                 /* SIGSEGV; NULL when there was no signal */
    bool has_fault_address;
    uint64_t fault_address;
    uint64_t sender;                    /* the other process that sent it, or 0 */
    struct windows_exception exception; /* what `name` stands for on Windows */
};

/* A failed assertion that the core's writer recorded. */
struct dump_assert {
    const char *expression, *file;
    uint32_t line;
    uint64_t os_id;
};

/* An image that the container names. */
struct dump_image {
    uint64_t address;  /* of its header */
    const char *path;  /* or NULL */
    struct bytes uuid; /* or none */
    /* Only a minidump gives these. */
    uint32_t size, timestamp;
    struct bytes code_view;
};

/* Where to start looking for images. Each is 0 when unknown. */
struct dump_loader {
    uint64_t program_headers, program_path, vdso, page_size; /* from Linux's auxiliary vector */
    uint64_t main_binary; /* dyld's header or its list of images, from a Mach-O note */
};

struct dump {
    const char *path;
    enum dump_format format;
    enum dump_producer producer;
    enum minidump_extent extent;
    bool of_windows;
    bool truncated;
    bool lists_all_mappings; /* if not, MEMORY_UNMAPPED may only mean that the producer skipped it */
    bool timed_out;          /* `rtdump run --timeout` wrote it */
    const struct arch *arch;
    uint64_t pid;        /* 0 when unknown */
    const char *command; /* or NULL */
    uint64_t file_size, expected_size;
    uint64_t code_address_mask; /* clears pointer authentication bits */
    uint64_t runtime_base;      /* from createdump's diagnostics header, or 0 */
    uint64_t time_limit_ms;     /* that ran out, or 0 when unknown */
    uint64_t watched_ms;        /* how long the threads were watched before the stop, or 0 */
    struct dump_signal signal;
    bool
        signal_unrecorded; /* the producer keeps no record, so `signal` is at most a guess from the processor's state */
    VECTOR(struct dump_thread) threads;   /* in the file's order; none when a cut took them */
    VECTOR(struct dump_segment) segments; /* sorted, disjoint */
    VECTOR(struct dump_mapping) mappings; /* sorted */
    VECTOR(struct dump_assert) asserts;
    VECTOR(struct dump_image) images; /* sorted, in a minidump */
    struct dump_loader loader;
    struct bytes file; /* unpacked */
    int descriptor;    /* of that file, or -1 */
    struct arena arena;
};

/* Whether a file that starts with these bytes is a dump, even of a kind that dump_open() refuses. */
bool starts_like_dump(struct bytes start);
/* `path` may be compressed, or "-" for standard input. The error names the cause but not the path. */
struct dump *dump_open(const char *path, struct error *error);
/* An empty one, to be filled by hand. */
struct dump *dump_create(const char *path);
void dump_close(struct dump *dump);

const char *dump_format_name(enum dump_format format);
const char *dump_producer_name(enum dump_producer producer);
const char *minidump_extent_name(enum minidump_extent extent);
const char *memory_status_name(enum memory_status status);
/* Stands for the name of a signal that a kernel core proves, and does not identify. */
#define UNKNOWN_SIGNAL "an unknown signal"
/* The name of a Linux signal number, or NULL. */
const char *linux_signal_name(int number);
const char *macos_signal_name(int number);
/* Whether an instruction can raise it. `name` may be NULL. */
bool signal_is_fault(const char *name);
/* The address that a Linux siginfo blames; false when the signal was sent, or names no address. */
bool linux_fault_address(struct bytes siginfo, uint64_t *address);
/* The process that sent the signal with kill(), or 0. */
uint64_t linux_signal_sender(struct bytes siginfo);

/*
 * How many steps a kind of walk may take in all, and never more than `most`. Sound structures each have bytes of their
 * own, so they stay well below it; damaged ones that share memory, or lie in none, do not.
 */
uint64_t dump_allowance(const struct dump *dump, uint64_t most);

const struct dump_segment *dump_segment_at(const struct dump *dump, uint64_t address);
const struct dump_mapping *dump_mapping_at(const struct dump *dump, uint64_t address);
/* The image that a minidump lists at exactly that address, or NULL. */
const struct dump_image *dump_image_at(const struct dump *dump, uint64_t address);
enum memory_status dump_status(const struct dump *dump, uint64_t address);
/* The saved bytes from `address` to the end of its segment, without copying; none when it is absent. */
struct bytes dump_view(const struct dump *dump, uint64_t address);
/* Reads across segments. False unless every byte is present. */
bool dump_read(const struct dump *dump, uint64_t address, void *buffer, size_t size);
/* Up to `size` bytes of a dump_view(), and their count. Mapping a page that is needed once costs five times as much. */
size_t dump_copy(const struct dump *dump, uint64_t address, void *buffer, size_t size);
/* 0 when it is absent. */
uint64_t dump_u64_or_zero(const struct dump *dump, uint64_t address);
/* The index of the first segment that ends above `address`, or the count of segments. */
size_t dump_segment_index(const struct dump *dump, uint64_t address);
