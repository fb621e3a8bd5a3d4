#include "image/macho_image.h"

#include "base/budgets.h"
#include "image/symbols.h"

struct bytes macho_link_edit(struct process *process, struct image *image, uint64_t offset, uint64_t size)
{
    struct macho_segment segment;
    for (struct cursor commands = cursor_at(image->state->headers, 0); macho_next_segment(&commands, &segment);)
        if (size && strcmp(segment.name, "__LINKEDIT") == 0)
            return image_bytes(process, image, image->state->bias + segment.address + offset - segment.file_offset,
                               size);
    return (struct bytes){0};
}

static bool read_image_header(struct process *process, struct bytes start, struct macho_header *header)
{
    return macho_read_header(start, header) && header->arch == process->arch && header->file_type != MH_CORE &&
           header->commands_size && header->commands_size <= MAX_IMAGE_HEADER_SIZE;
}

static struct bytes saved_headers(struct process *process, uint64_t address)
{
    struct macho_header header;
    if (!read_image_header(process, dump_view(process->dump, address), &header))
        return (struct bytes){0};
    return saved_bytes(process, address + MACHO_HEADER_SIZE, header.commands_size);
}

static struct bytes file_headers(struct process *process, struct bytes file)
{
    struct macho_header header;
    return read_image_header(process, file, &header) ? header.commands : (struct bytes){0};
}

static void place(struct image *image)
{
    struct image_state *state = image->state;
    struct macho_segment command;
    struct cursor commands = cursor_at(state->headers, 0);
    while (state->segments.count < MAX_IMAGE_SEGMENTS && macho_next_segment(&commands, &command)) {
        if (strcmp(command.name, "__PAGEZERO") == 0)
            continue;
        if (!state->segments.count)
            state->bias = image->start - command.address;
        struct image_segment segment = {
            .start = state->bias + command.address,
            .size = command.size,
            .file_offset = command.file_offset,
            .file_size = command.file_size,
            .writable = command.writable,
            .executable = command.executable,
        };
        vector_push(&state->segments, segment);
    }
}

static struct bytes uuid_in(struct bytes commands)
{
    return bytes_slice(macho_find_command(commands, LC_UUID), 0, MACHO_UUID_SIZE);
}

static struct bytes saved_identity(struct process *process, struct image *image)
{
    (void)process;
    return uuid_in(image->state->headers);
}

static void identify_file(struct process *process, struct bytes file, char identity[static IDENTITY_SIZE])
{
    format_identity(uuid_in(file_headers(process, file)), identity);
}

static bool has_code(struct bytes file)
{
    struct macho_header header;
    return macho_read_header(file, &header) && header.file_type != MH_DSYM;
}

static const char *own_name(struct process *process, struct image *image)
{
    (void)process;
    struct bytes command = macho_find_command(image->state->headers, LC_ID_DYLIB);
    if (!command.data)
        command = macho_find_command(image->state->headers, LC_ID_DYLINKER);
    /* The offset counts the command's type and size. */
    return bytes_string(command, (uint64_t)bytes_u32(command, 0) - 8);
}

const struct image_format macho_image_format = {FILE_KIND_MACHO, saved_headers, file_headers, place,
                                                saved_identity,  identify_file, has_code,     own_name};
