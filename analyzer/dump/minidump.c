/* Minidumps, as Windows writes them, and as Breakpad and Crashpad do on Linux. See docs/formats.md. */
#include "dump/minidump.h"

#include "base/budgets.h"
#include "base/map.h"
#include "base/text.h"

enum {
    HEADER_VERSION = 4,
    HEADER_STREAM_COUNT = 8,
    HEADER_DIRECTORY = 12,
    HEADER_TYPE = 24,
    HEADER_SIZE = 32,
    VERSION = 0xa793,
    DIRECTORY_ENTRY_SIZE = 12,
    TYPE_WITH_FULL_MEMORY = 0x2,
    TYPE_WITH_PRIVATE_MEMORY = 0x200,
};

enum {
    SYSTEM_PLATFORM = 20,
    PLATFORM_WINDOWS = 2,
    PLATFORM_LINUX = 0x8201,
    PROCESSOR_X64 = 9,
    MISCELLANY_FLAGS = 4,
    MISCELLANY_PID = 8,
    HAS_PID = 1,
};

enum {
    THREAD_TEB = 16,
    THREAD_CONTEXT = 40,
    THREAD_NAME_SIZE = 12,
    LONGEST_THREAD_NAME = 256,
    MODULE_SIZE = 108,
    MODULE_IMAGE_SIZE = 8,
    MODULE_TIMESTAMP = 16,
    MODULE_PATH = 20,
    MODULE_CODE_VIEW = 76,
    EXCEPTION_RECORD = 8,
    EXCEPTION_CONTEXT = 160,
    RECORD_FLAGS = 4,
    LINUX_KERNEL_CODE = 0x80,
};

const char *minidump_extent_name(enum minidump_extent extent)
{
    static const char *const names[] = {
        [MINIDUMP_SMALL] = "minidump", [MINIDUMP_WITH_HEAP] = "minidump with heap", [MINIDUMP_FULL] = "full minidump"};
    return names[extent];
}

struct bytes minidump_list(struct bytes stream, size_t entry_size)
{
    uint64_t size = (uint64_t)bytes_u32(stream, 0) * entry_size;
    /* Some writers pad the count to eight bytes. */
    struct bytes entries = bytes_from(stream, stream.size == size + 8 ? 8 : 4);
    return bytes_slice(entries, 0, size < entries.size ? size : entries.size / entry_size * entry_size);
}

/* What a size and an offset in the file, of four bytes each, lead to. */
static struct bytes located(struct dump *dump, struct bytes record, uint64_t offset)
{
    return dump_file_range(dump, bytes_u32(record, offset + 4), bytes_u32(record, offset));
}

/* NULL when it is empty, absent or longer than `most` characters. */
static const char *read_string(struct dump *dump, uint64_t offset, size_t most)
{
    uint32_t size = bytes_u32(dump->file, offset);
    struct bytes units = offset && size <= 2 * most ? bytes_slice(dump->file, offset + 4, size) : (struct bytes){0};
    if (!units.size)
        return NULL;
    struct text text = {0};
    text_append_utf16(&text, units);
    return text_finish(&text, &dump->arena);
}

static struct bytes *stream_of_type(struct minidump *minidump, uint32_t type)
{
    const struct {
        uint32_t type;
        struct bytes *stream;
    } streams[] = {
        {3, &minidump->threads},
        {4, &minidump->modules},
        {5, &minidump->memory},
        {6, &minidump->exception},
        {7, &minidump->system},
        {9, &minidump->memory64},
        {15, &minidump->miscellany},
        {16, &minidump->regions},
        {24, &minidump->thread_names},
        {0x47670001, &minidump->breakpad},
        {0x47670004, &minidump->linux_status},
        {0x43500001, &minidump->crashpad},
    };
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        if (streams[i].type == type)
            return streams[i].stream;
    return NULL;
}

static bool read_directory(struct minidump *minidump, struct error *error)
{
    struct dump *dump = minidump->dump;
    struct bytes directory = bytes_slice(dump->file, bytes_u32(dump->file, HEADER_DIRECTORY),
                                         (uint64_t)bytes_u32(dump->file, HEADER_STREAM_COUNT) * DIRECTORY_ENTRY_SIZE);
    if (dump->file.size < HEADER_SIZE || !directory.data)
        return fail(error, "the minidump is cut before its list of streams, after %zu bytes", dump->file.size);
    if (bytes_u16(dump->file, HEADER_VERSION) != VERSION)
        return fail(error, "it is a minidump of an unknown version");
    for (size_t offset = 0; offset < directory.size; offset += DIRECTORY_ENTRY_SIZE) {
        struct bytes *stream = stream_of_type(minidump, bytes_u32(directory, offset));
        if (stream && !stream->data)
            *stream = located(dump, directory, offset + 4);
    }
    return true;
}

static const char *processor_name(uint16_t processor)
{
    switch (processor) {
    case 0:
    case 10:
        return "a 32-bit x86 process";
    case 5:
        return "a 32-bit Arm process";
    case 12:
    case 0x8003:
        return "an arm64 process";
    default:
        return "a process of another processor";
    }
}

static bool read_system(const struct minidump *minidump, struct error *error)
{
    struct dump *dump = minidump->dump;
    if (minidump->system.size < SYSTEM_PLATFORM + sizeof(uint32_t))
        return fail(error, dump->truncated ? "the minidump is cut before it names its system"
                                           : "the minidump names no system; its writer may have been interrupted");
    uint16_t processor = bytes_u16(minidump->system, 0);
    uint32_t platform = bytes_u32(minidump->system, SYSTEM_PLATFORM);
    if (processor != PROCESSOR_X64)
        return fail(error, "it is a minidump of %s; rtdump reads minidumps of x64 only", processor_name(processor));
    if (platform != PLATFORM_WINDOWS && platform != PLATFORM_LINUX)
        return fail(error,
                    "it is a minidump from macOS, Android or another system; rtdump reads those of Windows and Linux");
    dump->format = DUMP_MINIDUMP;
    dump->of_windows = platform == PLATFORM_WINDOWS;
    dump->arch = dump->of_windows ? arch_get_windows_x64() : arch_get(ARCH_X64);
    dump->producer = minidump->crashpad.data                        ? PRODUCER_CRASHPAD
                     : minidump->breakpad.data || !dump->of_windows ? PRODUCER_BREAKPAD
                                                                    : PRODUCER_DBGHELP;
    uint32_t type = bytes_u32(dump->file, HEADER_TYPE);
    dump->extent = type & TYPE_WITH_FULL_MEMORY      ? MINIDUMP_FULL
                   : type & TYPE_WITH_PRIVATE_MEMORY ? MINIDUMP_WITH_HEAP
                                                     : MINIDUMP_SMALL;
    return true;
}

static uint64_t read_pid(const struct minidump *minidump)
{
    if (bytes_u32(minidump->miscellany, MISCELLANY_FLAGS) & HAS_PID)
        return bytes_u32(minidump->miscellany, MISCELLANY_PID);
    const char *line = strstr(dump_copy_text(minidump->dump, minidump->linux_status), "\nTgid:");
    return line ? strtoull(line + strlen("\nTgid:"), NULL, 10) : 0;
}

static void read_threads(const struct minidump *minidump)
{
    struct dump *dump = minidump->dump;
    struct map name_offsets = {0};
    struct bytes names = minidump_list(minidump->thread_names, THREAD_NAME_SIZE);
    for (size_t offset = 0; offset < names.size; offset += THREAD_NAME_SIZE)
        map_put_address(&name_offsets, bytes_u32(names, offset), bytes_u64(names, offset + 4));
    struct bytes list = minidump_list(minidump->threads, MINIDUMP_THREAD_SIZE);
    for (; list.size; list = bytes_from(list, MINIDUMP_THREAD_SIZE)) {
        struct dump_thread thread = {.os_id = bytes_u32(list, 0), .id_source = "recorded", .system_call = -1};
        thread.thread_pointer = dump->of_windows ? bytes_u64(list, THREAD_TEB) : 0;
        thread.name = read_string(dump, map_get_address(&name_offsets, thread.os_id), LONGEST_THREAD_NAME);
        read_x64_context(located(dump, list, THREAD_CONTEXT), &thread.registers);
        vector_push(&dump->threads, thread);
    }
    map_free(&name_offsets);
}

static int compare_images(const void *left, const void *right)
{
    return compare_u64(((const struct dump_image *)left)->address, ((const struct dump_image *)right)->address);
}

const struct dump_image *dump_image_at(const struct dump *dump, uint64_t address)
{
    size_t index = vector_lower_bound(&dump->images, address, address);
    bool found =
        dump->format == DUMP_MINIDUMP && index < dump->images.count && dump->images.items[index].address == address;
    return found ? &dump->images.items[index] : NULL;
}

static void read_modules(const struct minidump *minidump)
{
    struct dump *dump = minidump->dump;
    struct bytes list = minidump_list(minidump->modules, MODULE_SIZE);
    for (; list.size && dump->images.count < MAX_IMAGES; list = bytes_from(list, MODULE_SIZE)) {
        struct bytes code_view = located(dump, list, MODULE_CODE_VIEW);
        struct dump_image image = {
            .address = bytes_u64(list, 0),
            .path = read_string(dump, bytes_u32(list, MODULE_PATH), MAX_PATH_LENGTH),
            .uuid = bytes_start_with(code_view, "LEpB", 4) ? bytes_from(code_view, 4) : (struct bytes){0},
            .size = bytes_u32(list, MODULE_IMAGE_SIZE),
            .timestamp = bytes_u32(list, MODULE_TIMESTAMP),
            .code_view = code_view,
        };
        if (!image.path || image.address + image.size <= image.address)
            continue;
        vector_push(&dump->images, image);
        if (dump->of_windows)
            vector_push(&dump->mappings,
                        (struct dump_mapping){image.address, image.address + image.size, 0, image.path, false});
    }
    vector_sort(&dump->images, compare_images);
}

/* A debugger stops a healthy process by running a breakpoint of ntdll's in it. */
static bool is_break_in(const struct dump *dump, const struct windows_exception *exception)
{
    const struct dump_mapping *mapping = dump_mapping_at(dump, exception->address);
    return exception->code == EXCEPTION_BREAKPOINT && mapping && !strcasecmp(path_name(mapping->path), "ntdll.dll");
}

static struct dump_signal signal_of_record(const struct dump *dump, struct bytes record)
{
    struct windows_exception exception = read_exception_record(record);
    struct dump_signal signal = {0};
    if (!dump->of_windows) {
        /* The record's code is the signal, and its flags are the siginfo's code. */
        uint32_t cause = bytes_u32(record, RECORD_FLAGS);
        signal.name = linux_signal_name((int)exception.code);
        signal.has_fault_address =
            signal_is_fault(signal.name) && cause < LINUX_KERNEL_CODE && (cause || exception.address);
        signal.fault_address = signal.has_fault_address ? exception.address : 0;
    } else if (!is_break_in(dump, &exception)) {
        signal.name = windows_exception_signal(exception.code);
        signal.has_fault_address = windows_fault_address(&exception, &signal.fault_address);
        signal.exception = exception;
    }
    return signal;
}

static void read_exception(const struct minidump *minidump)
{
    struct dump *dump = minidump->dump;
    dump->signal = signal_of_record(dump, bytes_from(minidump->exception, EXCEPTION_RECORD));
    /* createdump writes no exception stream. */
    dump->signal_unrecorded = dump->of_windows && !minidump->exception.data;
    vector_each (thread, &dump->threads) {
        if (!minidump->exception.data || thread->os_id != bytes_u32(minidump->exception, 0))
            continue;
        /* The list of threads often shows this one waiting for the dump's writer. */
        read_x64_context(located(dump, minidump->exception, EXCEPTION_CONTEXT), &thread->registers);
        dump->signal.thread = dump->signal.name ? thread : NULL;
        break;
    }
}

bool read_minidump(struct dump *dump, struct error *error)
{
    struct minidump minidump = {.dump = dump};
    if (!read_directory(&minidump, error) || !read_system(&minidump, error))
        return false;
    dump->pid = read_pid(&minidump);
    read_threads(&minidump);
    read_modules(&minidump);
    read_minidump_memory(&minidump);
    read_exception(&minidump);
    return dump_has_contents(dump, error);
}
