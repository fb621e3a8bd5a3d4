/* What the readers of containers share. Each fills a dump from `dump->file`. */
#pragma once

#include "dump/dump.h"

/* Picks the reader by the file's first bytes. The error for any other file says what it is. */
bool read_container(struct dump *dump, struct error *error);
bool read_elf_core(struct dump *dump, struct error *error);
bool read_macho_core(struct dump *dump, struct error *error);
bool read_minidump(struct dump *dump, struct error *error);
/* See docs/core-note.md. Call it when all threads are read. False when `note` is not one. */
bool read_rtdump_note(struct dump *dump, struct bytes note);
/* Gives ids and names to the threads of a macOS process, from libpthread's structures. */
void identify_pthreads(struct dump *dump);

/* Adds a segment whose `saved_size` bytes lie at `file_offset`, as far as the file reaches. */
void dump_add_segment(struct dump *dump, struct dump_segment segment, uint64_t file_offset);
/* The part of a range of the file that is there. A range beyond the end marks the dump as truncated. */
struct bytes dump_file_range(struct dump *dump, uint64_t offset, uint64_t size);
/* Makes lookups work; call it when all segments and mappings are added. */
void dump_sort_memory(struct dump *dump);
/* Fails when nothing is left to analyse. */
bool dump_has_contents(const struct dump *dump, struct error *error);
/* A copy of text that ends at a NUL or with its bytes. */
char *dump_copy_text(struct dump *dump, struct bytes text);
