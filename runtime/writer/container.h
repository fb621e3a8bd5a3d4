/* What the ELF and Mach-O containers are built from, and the notes that both carry. */
#pragma once

#include "writer/selection.h"
#include "writer/writer.h"

struct snapshot {
    const struct core_request *request;
    const struct tracee *tracee;
    struct memory memory;
    struct scratch segments; /* struct segment */
    struct scratch auxv, command_line;
    uint64_t memory_offset; /* where the saved memory begins in the core */
};

/* Each appends all that precedes the saved memory. Its size does not depend on any offset or saved size. */
void container_build_elf(const struct snapshot *snapshot, struct scratch *out);
void container_build_macho(const struct snapshot *snapshot, struct scratch *out);

/* The data of the note in docs/core-note.md. */
void note_append_rtdump(const struct snapshot *snapshot, struct scratch *out);
/* The data of NT_FILE. */
void note_append_files(const struct snapshot *snapshot, struct scratch *out);

/* 0 unless the thread crashed at a known address. */
uint64_t snapshot_fault_address(const struct snapshot *snapshot, const struct tracee_thread *thread);

static inline const struct tracee_thread *snapshot_first_thread(const struct snapshot *snapshot)
{
    return (const struct tracee_thread *)snapshot->tracee->threads.data;
}
