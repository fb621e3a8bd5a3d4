/* Mach-O cores, as the macOS kernel, lldb, createdump and rtdump write them. */
#include <jansson.h>

#include "base/budgets.h"
#include "base/text.h"
#include "dump/elf_notes.h"
#include "dump/macho_format.h"
#include "dump/macho_traps.h"
#include "dump/reader.h"

enum {
    X64_THREAD_STATE = 4,
    X64_FLOAT_STATE = 5,
    X64_EXCEPTION_STATE = 6,
    X64_WRAPPED_THREAD_STATE = 7,
    X64_WRAPPED_EXCEPTION_STATE = 9,
    ARM64_EXCEPTION_STATE = 7,
    ARM64_THREAD_STATE = 6,
    ARM64_NEON_STATE = 17,
    ARM64_WRAPPED_THREAD_STATE = 1,
    DEFAULT_ADDRESS_BITS = 47,
    IMAGE_ENTRY_SIZE = 48,
    THREAD_INFO_PID = 16,
    THREAD_INFO_COUNT = 20,
    THREAD_INFO_ENTRIES = 24,
    THREAD_INFO_ENTRY_SIZE = 16,
};

struct macho_reader {
    struct dump *dump;
    macho_traps traps;
    bool saves_float_state, segment_came_first;
    struct bytes metadata, rtdump_note, files, image_list;
};

static void read_thread(struct macho_reader *reader, struct bytes states)
{
    struct dump *dump = reader->dump;
    bool x64 = dump->arch->id == ARCH_X64;
    struct dump_thread thread = {.system_call = -1};
    for (struct cursor cursor = cursor_at(states, 0); cursor_left(&cursor);) {
        uint32_t flavor = cursor_u32(&cursor);
        struct bytes state = cursor_bytes(&cursor, cursor_u32(&cursor) * sizeof(uint32_t));
        if (x64 ? flavor == X64_WRAPPED_THREAD_STATE || flavor == X64_WRAPPED_EXCEPTION_STATE
                : flavor == ARM64_WRAPPED_THREAD_STATE) {
            flavor = bytes_u32(state, 0);
            state = bytes_from(state, 8);
        }
        if (flavor == (x64 ? X64_THREAD_STATE : ARM64_THREAD_STATE))
            macho_read_registers(dump->arch, state, &thread.registers);
        else if (flavor == (x64 ? X64_EXCEPTION_STATE : ARM64_EXCEPTION_STATE))
            vector_push(&reader->traps, (struct macho_trap){dump->threads.count, state});
        else if (flavor == (x64 ? X64_FLOAT_STATE : ARM64_NEON_STATE))
            reader->saves_float_state = true;
    }
    vector_push(&dump->threads, thread);
}

static void add_image(struct dump *dump, uint64_t address, const char *path, struct bytes uuid)
{
    if (address != UINT64_MAX && dump->images.count < MAX_IMAGES) {
        bool known = bytes_u64(uuid, 0) || bytes_u64(uuid, 8);
        vector_push(&dump->images, (struct dump_image){.address = address,
                                                       .path = path && *path ? path : NULL,
                                                       .uuid = known ? uuid : (struct bytes){0}});
    }
}

/* lldb may leave out an image's address and give only those of its segments. */
static uint64_t listed_address(struct bytes file, struct bytes entry)
{
    const uint64_t segment_size = MACHO_NAME_SIZE + 2 * sizeof(uint64_t);
    uint64_t address = bytes_u64(entry, 24);
    struct bytes segments = bytes_from(file, bytes_u64(entry, 32));
    for (uint64_t i = 0; address == UINT64_MAX && i < bytes_u32(entry, 40) && i < MAX_IMAGE_SEGMENTS; i++)
        if (macho_name_is(bytes_from(segments, i * segment_size), "__TEXT"))
            address = bytes_u64(segments, i * segment_size + MACHO_NAME_SIZE);
    return address;
}

static const char *listed_path(struct bytes file, uint64_t offset)
{
    struct bytes rest = bytes_from(file, offset);
    return bytes_string(rest.size > MAX_PATH_LENGTH ? bytes_slice(rest, 0, MAX_PATH_LENGTH) : rest, 0);
}

static void read_image_list(struct dump *dump, struct bytes note)
{
    uint32_t entry_size = bytes_u32(note, 16);
    struct cursor entries = cursor_at(dump->file, bytes_u64(note, 8));
    for (uint32_t i = 0; i < bytes_u32(note, 4) && i < MAX_IMAGES && entry_size >= IMAGE_ENTRY_SIZE; i++) {
        struct bytes entry = cursor_bytes(&entries, entry_size);
        if (entry.data)
            add_image(dump, listed_address(dump->file, entry), listed_path(dump->file, bytes_u64(entry, 0)),
                      bytes_slice(entry, 8, MACHO_UUID_SIZE));
    }
}

static void set_address_bits(struct dump *dump, uint32_t bits)
{
    if (dump->arch->id == ARCH_ARM64 && bits >= 32 && bits < 64)
        dump->code_address_mask = (UINT64_C(1) << bits) - 1;
}

static void read_note(struct macho_reader *reader, struct bytes command)
{
    struct dump *dump = reader->dump;
    struct bytes note = dump_file_range(dump, bytes_u64(command, 16), bytes_u64(command, 24));
    if (macho_name_is(command, "addrable bits"))
        set_address_bits(dump, bytes_u32(note, 4));
    else if (macho_name_is(command, "main bin spec"))
        dump->loader.main_binary = bytes_u64(note, 8);
    else if (macho_name_is(command, "load binary") && note.size > 36)
        add_image(dump, bytes_u64(note, 20), listed_path(note, 36), bytes_slice(note, 4, MACHO_UUID_SIZE));
    else if (macho_name_is(command, "all image infos"))
        reader->image_list = note;
    else if (macho_name_is(command, "process metadata"))
        reader->metadata = note;
    else if (macho_name_is(command, "rtdump"))
        reader->rtdump_note = note;
    else if (macho_name_is(command, "rtdump files"))
        reader->files = note;
    else if (macho_name_is(command, "rtdump auxv") && note.size <= MAX_PATH_LENGTH)
        read_auxiliary_vector(&dump->loader, note);
}

static void read_segments(struct dump *dump, struct bytes commands)
{
    struct macho_segment command;
    for (struct cursor cursor = cursor_at(commands, 0); macho_next_segment(&cursor, &command);) {
        struct dump_segment segment = {
            .start = command.address,
            .end = command.address + command.size,
            .saved_size = command.file_size,
            .readable = command.readable,
            .writable = command.writable,
            .executable = command.executable,
        };
        dump_add_segment(dump, segment, command.file_offset);
    }
}

static void record_id(struct dump_thread *thread, uint64_t id)
{
    if (id) {
        thread->os_id = id;
        thread->id_source = "recorded";
    }
}

static void read_process_metadata(struct dump *dump, struct bytes note)
{
    if (!note.data)
        return;
    json_t *root = json_loadb((const char *)note.data, note.size, JSON_DISABLE_EOF_CHECK, NULL);
    const json_t *threads = json_object_get(root, "threads");
    for (size_t i = 0; json_array_size(threads) == dump->threads.count && i < dump->threads.count; i++)
        record_id(&dump->threads.items[i],
                  (uint64_t)json_integer_value(json_object_get(json_array_get(threads, i), "thread_id")));
    json_decref(root);
}

/* createdump's made-up segment. Its ids are cut to 32 bits. */
static bool read_thread_info(struct dump *dump)
{
    static const uint64_t addresses[] = {0x7fffffff00000000, 0x00007ffffff00000};
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        struct bytes info = dump_view(dump, addresses[i]);
        if (!bytes_start_with(info, "THREADINFO", sizeof "THREADINFO"))
            continue;
        dump->pid = bytes_u32(info, THREAD_INFO_PID);
        for (size_t n = 0; n < bytes_u32(info, THREAD_INFO_COUNT) && n < dump->threads.count; n++)
            record_id(&dump->threads.items[n], bytes_u32(info, THREAD_INFO_ENTRIES + n * THREAD_INFO_ENTRY_SIZE));
        return true;
    }
    return false;
}

/* The kernel records the pid only in the name that it gives the file. */
static uint64_t pid_in_name(const char *path)
{
    const char *name = path_name(path);
    if (!starts_with(name, "core.") || name[5] < '1' || name[5] > '9')
        return 0;
    char *end;
    uint64_t pid = strtoull(name + 5, &end, 10);
    return pid <= INT32_MAX && (!*end || *end == '.') ? pid : 0;
}

static void finish(struct macho_reader *reader)
{
    struct dump *dump = reader->dump;
    if (read_thread_info(dump) || (reader->saves_float_state && !reader->segment_came_first))
        dump->producer = PRODUCER_CREATEDUMP;
    else if (reader->image_list.data)
        dump->producer = PRODUCER_LLDB;
    else if (reader->segment_came_first)
        dump->producer = PRODUCER_KERNEL;
    read_process_metadata(dump, reader->metadata);
    dump->signal_unrecorded = !read_rtdump_note(dump, reader->rtdump_note);
    if (dump->signal_unrecorded)
        identify_pthreads(dump);
    if (dump->producer == PRODUCER_KERNEL) {
        dump->pid = pid_in_name(dump->path);
        dump->lists_all_mappings = true;
        dump->signal = signal_of_traps(dump, &reader->traps);
    }
    vector_each (thread, &dump->threads)
        thread->registers.pc &= dump->code_address_mask;
}

bool read_macho_core(struct dump *dump, struct error *error)
{
    struct macho_header header;
    if (!macho_read_header(dump->file, &header))
        return fail(error, "the file is cut inside its Mach-O header, after %zu bytes", dump->file.size);
    if (header.file_type != MH_CORE)
        return fail(error, "it is a Mach-O executable or library, not a core dump");
    if (!header.arch)
        return fail(error, "it is a Mach-O core of an unknown processor; rtdump reads x64 and arm64 cores");
    dump->format = DUMP_MACHO;
    dump->arch = header.arch;
    set_address_bits(dump, DEFAULT_ADDRESS_BITS);
    dump_file_range(dump, MACHO_HEADER_SIZE, header.commands_size);

    struct macho_reader reader = {.dump = dump, .segment_came_first = bytes_u32(header.commands, 0) == LC_SEGMENT_64};
    struct macho_command command;
    for (struct cursor cursor = cursor_at(header.commands, 0); macho_next_command(&cursor, &command);) {
        if (command.type == LC_THREAD)
            read_thread(&reader, command.body);
        else if (command.type == LC_NOTE)
            read_note(&reader, command.body);
    }
    read_segments(dump, header.commands);
    read_mapped_files(dump, reader.files);
    read_image_list(dump, reader.image_list);
    dump_sort_memory(dump);
    finish(&reader);
    vector_free(&reader.traps);
    return dump_has_contents(dump, error);
}
