/* ELF images, in memory and as files. */
#pragma once

#include "dump/elf_format.h"
#include "image/state.h"

bool elf_find_segment(struct bytes headers, uint32_t type, Elf64_Phdr *segment);
bool elf_section_at(struct bytes file, uint64_t index, Elf64_Shdr *section);
bool elf_find_section(struct bytes file, const char *name, Elf64_Shdr *section);
/* None for a section that takes no room in the file. */
struct bytes elf_section_bytes(struct bytes file, const Elf64_Shdr *section);
/* A value of the dynamic section, or 0. */
uint64_t elf_dynamic_value(struct process *process, struct image *image, uint64_t tag);
/* The same as a run-time address. */
uint64_t elf_dynamic_address(struct process *process, struct image *image, uint64_t tag);
