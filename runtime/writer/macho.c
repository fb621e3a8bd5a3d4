#include <stdio.h>
#include <string.h>

#include "writer/container.h"

#define MH_MAGIC_64 0xfeedfacfU

enum {
    MH_CORE = 4,
    LC_THREAD = 4,
    LC_SEGMENT_64 = 0x19,
    LC_NOTE = 0x31,
    LARGEST_NOTE_SEGMENT = 1024
};

struct mach_header {
    uint32_t magic, cpu_type, cpu_subtype, file_type, command_count, commands_size, flags, reserved;
};

struct segment_command {
    uint32_t command, size;
    char name[16];
    uint64_t address, memory_size, file_offset, file_size;
    int32_t maximum_protection, protection; /* VM_PROT_ bits equal PROT_ bits */
    uint32_t section_count, flags;
};

struct note_command {
    uint32_t command, size;
    char owner[16];
    uint64_t data_offset, data_size;
};

struct image_list_header {
    uint32_t version, count;
    uint64_t entries_offset;
    uint32_t entry_size, reserved;
};

struct image_entry {
    uint64_t path_offset;
    uint8_t uuid[16];
    uint64_t load_address, segments_offset;
    uint32_t segment_count, executing;
};

static bool read_exactly(const struct snapshot *snapshot, uint64_t address, void *buffer, size_t size)
{
    return memory_read_some(&snapshot->memory, address, buffer, size) == size;
}

static bool find_build_id(const char *notes, size_t size, uint8_t uuid[static 16])
{
    Elf64_Nhdr note;
    for (uint64_t at = 0; at + sizeof note <= size;) {
        memcpy(&note, notes + at, sizeof note);
        uint64_t data = at + sizeof note + round_up_to(note.n_namesz, 4);
        at = data + round_up_to(note.n_descsz, 4);
        if (note.n_type == NT_GNU_BUILD_ID && at <= size) {
            memcpy(uuid, notes + data, note.n_descsz < 16 ? note.n_descsz : 16);
            return true;
        }
    }
    return false;
}

/* False unless the mapping is the start of an ELF image. The UUID stays zero when there is no build id. */
static bool describe_image(const struct snapshot *snapshot, const struct mapping *mapping, struct image_entry *entry)
{
    Elf64_Ehdr header;
    if (!mapping_is_file(mapping) || mapping->file_offset != 0 || mapping->shared || mapping->excluded ||
        !read_exactly(snapshot, mapping->start, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    *entry = (struct image_entry){.load_address = mapping->start, .segments_offset = UINT64_MAX, .executing = 1};
    uint64_t bias = header.e_type == ET_EXEC ? 0 : mapping->start;
    for (uint64_t i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        char notes[LARGEST_NOTE_SEGMENT];
        if (!read_exactly(snapshot, mapping->start + header.e_phoff + i * sizeof segment, &segment, sizeof segment))
            break;
        if (segment.p_type == PT_NOTE && segment.p_filesz <= sizeof notes &&
            read_exactly(snapshot, bias + segment.p_vaddr, notes, segment.p_filesz) &&
            find_build_id(notes, segment.p_filesz, entry->uuid))
            break;
    }
    return true;
}

/* The note's offsets count from the start of the core, which is the start of `out`. */
static void append_image_list(const struct snapshot *snapshot, struct scratch *out)
{
    struct scratch entries = {0}, paths = {0};
    scratch_each (const struct mapping, mapping, &snapshot->memory.mappings) {
        struct image_entry entry;
        if (!describe_image(snapshot, mapping, &entry))
            continue;
        entry.path_offset = paths.size;
        scratch_append(&entries, &entry, sizeof entry);
        scratch_string(&paths, mapping->path);
    }
    struct image_list_header header = {
        .version = 1,
        .count = (uint32_t)scratch_count(&entries, struct image_entry),
        .entries_offset = out->size + sizeof header,
        .entry_size = sizeof(struct image_entry),
    };
    scratch_each (struct image_entry, entry, &entries)
        entry->path_offset += header.entries_offset + entries.size;
    scratch_append(out, &header, sizeof header);
    scratch_append(out, entries.data, entries.size);
    scratch_append(out, paths.data, paths.size);
    out->failed |= entries.failed || paths.failed;
    scratch_free(&entries);
    scratch_free(&paths);
}

static void append_text(struct scratch *out, const char *text)
{
    scratch_append(out, text, strlen(text));
}

static void append_thread_ids(const struct snapshot *snapshot, struct scratch *out)
{
    append_text(out, "{\"threads\":[");
    scratch_each (const struct tracee_thread, thread, &snapshot->tracee->threads) {
        char entry[32];
        snprintf(entry, sizeof entry, "%s{\"thread_id\":%d}", thread == snapshot_first_thread(snapshot) ? "" : ",",
                 thread->status.inner_tid);
        append_text(out, entry);
    }
    append_text(out, "]}");
}

static void append_auxv(const struct snapshot *snapshot, struct scratch *out)
{
    scratch_append(out, snapshot->auxv.data, snapshot->auxv.size);
}

static const struct {
    const char *owner;
    void (*append)(const struct snapshot *, struct scratch *);
} notes[] = {
    {"rtdump", note_append_rtdump},         {"process metadata", append_thread_ids},
    {"all image infos", append_image_list}, {"rtdump files", note_append_files},
    {"rtdump auxv", append_auxv},
};

enum {
    NOTE_COUNT = sizeof notes / sizeof notes[0]
};

static void append_thread_commands(const struct snapshot *snapshot, struct scratch *out)
{
    struct scratch state = {0};
    scratch_each (const struct tracee_thread, thread, &snapshot->tracee->threads) {
        state.size = 0;
        machine_append_macho_state(&state, &thread->machine, snapshot_fault_address(snapshot, thread));
        scratch_u32(out, LC_THREAD);
        scratch_u32(out, (uint32_t)(2 * sizeof(uint32_t) + state.size));
        scratch_append(out, state.data, state.size);
    }
    out->failed |= state.failed;
    scratch_free(&state);
}

static void append_segment_commands(const struct snapshot *snapshot, struct scratch *out)
{
    scratch_each (const struct segment, segment, &snapshot->segments) {
        struct segment_command command = {
            .command = LC_SEGMENT_64,
            .size = sizeof command,
            .address = segment->start,
            .memory_size = segment->end - segment->start,
            .file_offset = snapshot->memory_offset + segment->core_offset,
            .file_size = segment->saved_size,
            .maximum_protection = segment->protection,
            .protection = segment->protection,
        };
        scratch_append(out, &command, sizeof command);
    }
}

void container_build_macho(const struct snapshot *snapshot, struct scratch *out)
{
    struct {
        struct mach_header header;
        struct note_command notes[NOTE_COUNT];
    } start = {0};
    scratch_extend(out, sizeof start);
    append_thread_commands(snapshot, out);
    append_segment_commands(snapshot, out);
    start.header = (struct mach_header){
        .magic = MH_MAGIC_64,
        .cpu_type = MACHINE_MACHO,
        .cpu_subtype = MACHINE_MACHO_SUBTYPE,
        .file_type = MH_CORE,
        .command_count = (uint32_t)(NOTE_COUNT + scratch_count(&snapshot->tracee->threads, struct tracee_thread) +
                                    scratch_count(&snapshot->segments, struct segment)),
        .commands_size = (uint32_t)(out->size - sizeof start.header),
    };
    for (size_t i = 0; i < NOTE_COUNT; i++) {
        struct note_command *command = &start.notes[i];
        scratch_align(out, sizeof(uint64_t));
        *command = (struct note_command){.command = LC_NOTE, .size = sizeof *command, .data_offset = out->size};
        memcpy(command->owner, notes[i].owner, strlen(notes[i].owner));
        notes[i].append(snapshot, out);
        command->data_size = out->size - command->data_offset;
    }
    if (!out->failed)
        memcpy(out->data, &start, sizeof start);
}
