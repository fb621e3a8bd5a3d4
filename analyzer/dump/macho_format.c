#include "dump/macho_format.h"

enum {
    CPU_X64 = 0x01000007,
    CPU_ARM64 = 0x0100000c,
    SECTION_SIZE = 80,
    MAX_SLICES = 16,
};

static const struct arch *arch_of(uint32_t cpu)
{
    return cpu == CPU_X64 ? arch_get(ARCH_X64) : cpu == CPU_ARM64 ? arch_get(ARCH_ARM64) : NULL;
}

bool is_macho(struct bytes bytes)
{
    return bytes_start_with(bytes, "\xcf\xfa\xed\xfe", 4);
}

bool macho_read_header(struct bytes file, struct macho_header *header)
{
    *header = (struct macho_header){
        .arch = arch_of(bytes_u32(file, 4)),
        .file_type = bytes_u32(file, 12),
        .commands_size = bytes_u32(file, 20),
        .commands = bytes_from(file, MACHO_HEADER_SIZE),
    };
    if (header->commands.size > header->commands_size)
        header->commands.size = header->commands_size;
    return is_macho(file) && file.size >= MACHO_HEADER_SIZE;
}

bool macho_next_command(struct cursor *commands, struct macho_command *command)
{
    command->type = cursor_u32(commands) & INT32_MAX;
    command->body = cursor_bytes(commands, (uint64_t)cursor_u32(commands) - 8);
    return !commands->failed;
}

struct bytes macho_find_command(struct bytes commands, uint32_t type)
{
    struct macho_command command;
    for (struct cursor cursor = cursor_at(commands, 0); macho_next_command(&cursor, &command);)
        if (command.type == type)
            return command.body;
    return (struct bytes){0};
}

bool macho_next_segment(struct cursor *commands, struct macho_segment *segment)
{
    struct macho_command command;
    while (macho_next_command(commands, &command)) {
        if (command.type != LC_SEGMENT_64 || command.body.size < 64)
            continue;
        uint32_t protection = bytes_u32(command.body, 52);
        *segment = (struct macho_segment){
            .address = bytes_u64(command.body, 16),
            .size = bytes_u64(command.body, 24),
            .file_offset = bytes_u64(command.body, 32),
            .file_size = bytes_u64(command.body, 40),
            .readable = protection & 1,
            .writable = protection & 2,
            .executable = protection & 4,
            .sections = bytes_from(command.body, 64),
        };
        memcpy(segment->name, command.body.data, MACHO_NAME_SIZE);
        return true;
    }
    return false;
}

bool macho_name_is(struct bytes field, const char *name)
{
    return field.size >= MACHO_NAME_SIZE && strncmp((const char *)field.data, name, MACHO_NAME_SIZE) == 0;
}

bool macho_find_section(struct bytes commands, const char *name, struct macho_section *section)
{
    struct macho_segment segment;
    for (struct cursor cursor = cursor_at(commands, 0); macho_next_segment(&cursor, &segment);) {
        for (struct bytes rest = segment.sections; rest.size >= SECTION_SIZE; rest = bytes_from(rest, SECTION_SIZE)) {
            if (macho_name_is(rest, name)) {
                *section = (struct macho_section){bytes_u64(rest, 32), bytes_u64(rest, 40), bytes_u32(rest, 48)};
                return true;
            }
        }
    }
    return false;
}

static uint64_t big_endian(struct cursor *cursor, bool wide)
{
    return wide ? __builtin_bswap64(cursor_u64(cursor)) : __builtin_bswap32(cursor_u32(cursor));
}

struct bytes macho_slice(struct bytes file, const struct arch *arch, unsigned index)
{
    bool wide = bytes_start_with(file, "\xca\xfe\xba\xbf", 4);
    if (!wide && !bytes_start_with(file, "\xca\xfe\xba\xbe", 4))
        return index ? (struct bytes){0} : file;
    struct cursor cursor = cursor_at(file, 4);
    uint64_t count = big_endian(&cursor, false);
    for (uint64_t i = 0; i < count && i < MAX_SLICES; i++) {
        uint32_t cpu = (uint32_t)big_endian(&cursor, false);
        cursor_skip(&cursor, 4);
        uint64_t offset = big_endian(&cursor, wide);
        uint64_t size = big_endian(&cursor, wide);
        cursor_skip(&cursor, wide ? 8 : 4);
        if (arch_of(cpu) == arch && index-- == 0)
            return bytes_slice(file, offset, size);
    }
    return (struct bytes){0};
}

bool macho_read_registers(const struct arch *arch, struct bytes state, struct registers *registers)
{
    static const uint8_t x64_order[] = {X64_RAX, X64_RBX, X64_RCX, X64_RDX, X64_RDI, X64_RSI, X64_RBP, X64_RSP};
    if (state.size < (arch->register_count + 1) * sizeof(uint64_t))
        return false;
    struct cursor slots = cursor_at(state, 0);
    for (unsigned i = 0; i < arch->register_count; i++)
        register_set(registers, arch->id == ARCH_X64 && i < sizeof x64_order ? x64_order[i] : i, cursor_u64(&slots));
    registers->pc = cursor_u64(&slots);
    return true;
}
