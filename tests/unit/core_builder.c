#include "core_builder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "dump/dump.h"

struct built_segment {
    uint64_t address, size, offset, saved, flags;
};

static size_t capacity_for(size_t size)
{
    size_t capacity = 64;
    while (capacity < size)
        capacity *= 2;
    return capacity;
}

void put_bytes(struct buffer *buffer, size_t offset, const void *data, size_t size)
{
    if (!buffer->data || offset + size > capacity_for(buffer->size))
        buffer->data = reallocate(buffer->data, capacity_for(offset + size), 1);
    if (offset + size > buffer->size) {
        memset(buffer->data + buffer->size, 0, offset + size - buffer->size);
        buffer->size = offset + size;
    }
    if (size)
        memcpy(buffer->data + offset, data, size);
}

void put_integer(struct buffer *buffer, size_t offset, uint64_t value, size_t size)
{
    put_bytes(buffer, offset, &value, size);
}

void add_integer(struct buffer *buffer, uint64_t value, size_t size)
{
    put_integer(buffer, buffer->size, value, size);
}

void add_bytes(struct buffer *buffer, const void *data, size_t size)
{
    put_bytes(buffer, buffer->size, data, size);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

static void move_to_end(struct buffer *target, struct buffer *source)
{
    add_bytes(target, source->data, source->size);
    buffer_free(source);
}

void build_note(struct core_builder *core, const char owner[static 8], uint32_t type, struct buffer *data)
{
    add_integer(&core->notes, strlen(owner) + 1, 4);
    add_integer(&core->notes, data->size, 4);
    add_integer(&core->notes, type, 4);
    add_bytes(&core->notes, owner, 8);
    move_to_end(&core->notes, data);
    add_integer(&core->notes, 0, -core->notes.size % 4);
}

void build_process(struct core_builder *core, const char *tag, uint32_t pid)
{
    char owner[9] = "CORE";
    snprintf(owner + 5, 4, "%s", tag);
    struct buffer data = {0};
    put_integer(&data, 24, pid, 4);
    put_integer(&data, 128, 0, 8);
    build_note(core, owner, 3, &data);
}

void build_thread(struct core_builder *core, uint32_t id, uint16_t signal, uint64_t pc, uint64_t sp)
{
    bool x64 = core->machine == BUILT_X64;
    struct buffer data = {0};
    put_integer(&data, 12, signal, 2);
    put_integer(&data, 32, id, 4);
    put_integer(&data, x64 ? 240 : 368, pc, 8);
    put_integer(&data, x64 ? 264 : 360, sp, 8);
    put_integer(&data, x64 ? 328 : 384, 0, 8);
    build_note(core, "CORE\0\0\0", 1, &data);
}

void build_siginfo(struct core_builder *core, uint32_t signal, uint32_t code, uint64_t address)
{
    struct buffer data = {0};
    put_integer(&data, 0, signal, 4);
    put_integer(&data, 8, code, 4);
    put_integer(&data, 16, address, 8);
    put_integer(&data, 120, 0, 8);
    build_note(core, "CORE\0\0\0", 0x53494749, &data);
}

void build_segment(struct core_builder *core, uint64_t address, uint64_t size, uint32_t flags, struct buffer *saved)
{
    struct built_segment segment = {address, size, core->memory.size, saved ? saved->size : 0, flags};
    add_bytes(&core->segments, &segment, sizeof segment);
    if (saved)
        move_to_end(&core->memory, saved);
}

static struct built_segment segment_at(const struct core_builder *core, size_t index)
{
    struct built_segment segment;
    memcpy(&segment, core->segments.data + index * sizeof segment, sizeof segment);
    return segment;
}

static void add_words(struct buffer *file, const uint64_t *words, size_t count)
{
    add_bytes(file, words, count * sizeof *words);
}

struct buffer build_elf_core(struct core_builder *core)
{
    size_t count = core->segments.size / sizeof(struct built_segment), notes = 64 + (count + 1) * 56;
    struct buffer file = {0};
    add_bytes(&file, "\177ELF\2\1\1", 7);
    put_integer(&file, 16, 4, 2);
    put_integer(&file, 18, core->machine, 2);
    put_integer(&file, 32, 64, 8);
    put_integer(&file, 54, 56, 2);
    put_integer(&file, 56, count + 1 < 0xffff ? count + 1 : 0xffff, 8);
    add_words(&file, (uint64_t[]){4, notes, 0, 0, core->notes.size, 0, 0}, 7);
    for (size_t i = 0; i < count; i++) {
        struct built_segment segment = segment_at(core, i);
        add_words(&file,
                  (uint64_t[]){1 | segment.flags << 32, notes + core->notes.size + segment.offset, segment.address, 0,
                               segment.saved, segment.size, 0},
                  7);
    }
    move_to_end(&file, &core->notes);
    move_to_end(&file, &core->memory);
    if (count + 1 >= 0xffff) { /* the true count goes last, as the kernel has it */
        size_t section = file.size;
        put_integer(&file, 40, section, 8);
        put_integer(&file, section + 44, count + 1, 4);
        put_integer(&file, section + 56, 0, 8);
    }
    buffer_free(&core->segments);
    return file;
}

uint64_t macho_protection(uint64_t flags)
{
    return flags >> 2 | (flags & 2) | (flags & 1) << 2;
}

struct buffer build_macho_kernel_core(struct core_builder *core, const struct built_registers *threads,
                                      size_t thread_count)
{
    size_t count = core->segments.size / sizeof(struct built_segment), commands = count * 72 + thread_count * 184;
    struct buffer file = {0};
    add_words(&file, (uint64_t[]){0x01000007feedfacf, 0x400000003, (count + thread_count) | commands << 32, 0}, 4);
    for (size_t i = 0; i < count; i++) {
        struct built_segment segment = segment_at(core, i);
        add_words(&file,
                  (uint64_t[]){0x4800000019, 0, 0, segment.address, segment.size, 32 + commands + segment.offset,
                               segment.saved, macho_protection(segment.flags) * 0x100000001, 0},
                  9);
    }
    for (size_t i = 0; i < thread_count; i++)
        add_words(&file,
                  (uint64_t[23]){0xb800000004, 0x2a00000004, [6] = threads[i].first_argument, [8] = threads[i].fp,
                                 threads[i].sp, [18] = threads[i].pc},
                  23);
    move_to_end(&file, &core->memory);
    buffer_free(&core->segments);
    return file;
}

struct buffer build_macho_core(struct core_builder *core, const uint64_t *sps, size_t thread_count)
{
    struct built_registers *threads = allocate(thread_count, sizeof *threads);
    for (size_t i = 0; i < thread_count; i++)
        threads[i].sp = sps[i];
    struct buffer file = build_macho_kernel_core(core, threads, thread_count);
    free(threads);
    return file;
}

struct dump *open_built(struct buffer file, size_t size, struct error *error)
{
    int descriptor = memfd_create("core", MFD_CLOEXEC);
    if (descriptor < 0 || write(descriptor, file.data, size) != (ssize_t)size)
        abort();
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    struct dump *dump = dump_open(path, error);
    close(descriptor);
    return dump;
}
