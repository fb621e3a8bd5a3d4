/*
 * ELF records, for cores and images alike. libelf translates them one at a time, because its whole-file interface
 * gives up on cut files and cannot read an image that lies in a dump's memory.
 */
#pragma once

#include <elf.h>

#include "base/cursor.h"

bool is_elf(struct bytes bytes);
/* False unless it is 64-bit and little-endian. */
bool elf_read_header(struct bytes file, Elf64_Ehdr *header);
bool elf_read_segment(struct bytes table, uint64_t index, Elf64_Phdr *segment);
bool elf_read_section(struct bytes table, uint64_t index, Elf64_Shdr *section);

struct elf_note {
    uint32_t type;
    struct bytes owner; /* with its padding */
    struct bytes data;  /* the last note of a cut file may be short */
};

bool elf_next_note(struct cursor *notes, struct elf_note *note);
bool elf_note_is_from(const struct elf_note *note, const char *owner);
