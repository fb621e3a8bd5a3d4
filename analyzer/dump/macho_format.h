/* Mach-O records, for cores and images alike. 64-bit and little-endian only. */
#pragma once

#include "arch/arch.h"
#include "base/cursor.h"

enum {
    MACHO_HEADER_SIZE = 32,
    MACHO_UUID_SIZE = 16,
    MACHO_NAME_SIZE = 16,
};

enum macho_file_type {
    MH_EXECUTE = 2,
    MH_CORE = 4,
    MH_DYLIB = 6,
    MH_DYLINKER = 7,
    MH_BUNDLE = 8,
    MH_DSYM = 10,
};

enum macho_command_type {
    LC_SYMTAB = 0x2,
    LC_THREAD = 0x4,
    LC_ID_DYLIB = 0xd,
    LC_ID_DYLINKER = 0xf,
    LC_SEGMENT_64 = 0x19,
    LC_UUID = 0x1b,
    LC_DYLD_INFO = 0x22,
    LC_FUNCTION_STARTS = 0x26,
    LC_NOTE = 0x31,
    LC_DYLD_CHAINED_FIXUPS = 0x34,
};

struct macho_header {
    const struct arch *arch; /* NULL for other processors */
    uint32_t file_type, commands_size;
    struct bytes commands; /* as many as are there */
};

struct macho_command {
    uint32_t type;     /* without the bit that tells dyld that it is required */
    struct bytes body; /* what follows the type and the size */
};

struct macho_segment {
    char name[MACHO_NAME_SIZE + 1];
    uint64_t address, size, file_offset, file_size;
    bool readable, writable, executable;
    struct bytes sections;
};

struct macho_section {
    uint64_t address, size, file_offset;
};

bool is_macho(struct bytes bytes);
bool macho_read_header(struct bytes file, struct macho_header *header);
bool macho_next_command(struct cursor *commands, struct macho_command *command);
/* The body of the first command of a type, or none. */
struct bytes macho_find_command(struct bytes commands, uint32_t type);
bool macho_next_segment(struct cursor *commands, struct macho_segment *segment);
bool macho_find_section(struct bytes commands, const char *name, struct macho_section *section);
/* Compares a name of 16 bytes, which need not end in NUL. */
bool macho_name_is(struct bytes field, const char *name);
/* The part of a fat file for one processor, or all of a thin file. Some have several: count `index` up from 0. */
struct bytes macho_slice(struct bytes file, const struct arch *arch, unsigned index);
/* Reads x86_THREAD_STATE64 or ARM_THREAD_STATE64, as in LC_THREAD and in a signal's context. */
bool macho_read_registers(const struct arch *arch, struct bytes state, struct registers *registers);
