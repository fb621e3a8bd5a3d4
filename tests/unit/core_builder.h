/* Builds cores byte by byte. It shares no definition with the parser, so that one mistake cannot be in both. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A zeroed one is empty. */
struct buffer {
    uint8_t *data;
    size_t size;
};

/* These grow the buffer with zeros as needed. */
void put_bytes(struct buffer *buffer, size_t offset, const void *data, size_t size);
void put_integer(struct buffer *buffer, size_t offset, uint64_t value, size_t size);
void add_integer(struct buffer *buffer, uint64_t value, size_t size);
void add_bytes(struct buffer *buffer, const void *data, size_t size);
void buffer_free(struct buffer *buffer);

enum {
    BUILT_X64 = 62,
    BUILT_ARM64 = 183,
    BUILT_READ = 4,
    BUILT_READ_WRITE = 6,
    BUILT_READ_EXECUTE = 5,
};

/* Zero all but `machine`. Notes come out in the order in which they are added. */
struct core_builder {
    uint16_t machine;
    struct buffer notes, segments, memory;
};

void build_note(struct core_builder *core, const char owner[static 8], uint32_t type, struct buffer *data);
/* `tag` is the three letters that createdump leaves after the owner's name, or "". */
void build_process(struct core_builder *core, const char *tag, uint32_t pid);
void build_thread(struct core_builder *core, uint32_t id, uint16_t signal, uint64_t pc, uint64_t sp);
void build_siginfo(struct core_builder *core, uint32_t signal, uint32_t code, uint64_t address);
/* `saved` may be shorter than `size`, or NULL; it is freed. */
void build_segment(struct core_builder *core, uint64_t address, uint64_t size, uint32_t flags, struct buffer *saved);
/* Each frees the builder. The Mach-O core has only the segments, and an x64 thread for each of `sps`. */
struct buffer build_elf_core(struct core_builder *core);
struct buffer build_macho_core(struct core_builder *core, const uint64_t *sps, size_t thread_count);

struct built_registers {
    uint64_t pc, sp, fp, first_argument;
};

struct buffer build_macho_kernel_core(struct core_builder *core, const struct built_registers *threads,
                                      size_t thread_count);
/* Mach-O's bits for one of the BUILT_ protections. */
uint64_t macho_protection(uint64_t flags);

struct dump;
struct error;

/* Opens the first `size` bytes through a file that has no name. */
struct dump *open_built(struct buffer file, size_t size, struct error *error);
