/* The notes of an ELF core: threads, the signal, mapped files, and who wrote it. */
#pragma once

#include "dump/dump.h"

struct note_reader {
    struct dump *dump;
    size_t note_count;
    size_t signalled_count; /* threads that record a signal */
    size_t first_signalled; /* an index into the dump's threads */
    int signal;
    struct bytes siginfo; /* of the first signalled thread */
    struct bytes rtdump_note;
};

/* Fails on the notes of another operating system. */
bool read_elf_notes(struct note_reader *reader, struct bytes notes, struct error *error);
void finish_elf_notes(struct note_reader *reader);

/* NT_FILE and NT_AUXV, which our own Mach-O cores carry too. */
void read_mapped_files(struct dump *dump, struct bytes note);
void read_auxiliary_vector(struct dump_loader *loader, struct bytes vector);
