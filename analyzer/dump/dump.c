#include "dump/dump.h"

#include <unistd.h>

#include "base/budgets.h"
#include "base/file.h"
#include "dump/elf_format.h"
#include "dump/macho_format.h"
#include "dump/reader.h"
#include "dump/unpack.h"

static bool looks_like_text(struct bytes file)
{
    for (size_t i = 0; i < file.size && i < 512; i++)
        if (file.data[i] < ' ' && !(file.data[i] >= '\t' && file.data[i] <= '\r') && file.data[i] != '\033')
            return false;
    return true;
}

static bool refuse_foreign_file(struct bytes file, struct error *error)
{
    static const struct {
        const char *magic, *description;
    } kinds[] = {
        {"MDMP", "a Windows minidump, which rtdump cannot read; open it with WinDbg or dotnet-dump"},
        {"PAGEDU", "a Windows kernel dump, which rtdump cannot read"},
        {"KDUMP", "a Linux kernel dump, not the core of a process"},
        {"MZ", "a Windows executable or a .NET assembly, not a core dump"},
        {"\xce\xfa\xed\xfe", "a 32-bit Mach-O file; rtdump reads 64-bit cores only"},
        {"\xca\xfe\xba\xbe", "a universal Mach-O executable or library, not a core dump"},
        {"PK\x03\x04", "a zip archive; unpack it first, or give it to rtdump triage"},
        {"BZh", "packed with bzip2; pipe it through bzcat and give - as the dump"},
        {"ProblemType:", "an apport report; apport-unpack takes the core out of it"},
    };
    if (!file.size)
        return fail(error, "the file is empty");
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (bytes_start_with(file, kinds[i].magic, strlen(kinds[i].magic)))
            return fail(error, "it is %s", kinds[i].description);
    if (file.size >= 32 && !bytes_u64(file, 0) && !bytes_u64(file, 8))
        return fail(error, "it starts with zeros, not a core's header; its writer may have been interrupted");
    if (looks_like_text(file))
        return fail(error, "it is a text file, not a core dump");
    return fail(error, "it is not an ELF or Mach-O core dump");
}

/* createdump adds a made-up segment, whose address depends on the system and the release. */
static void read_diagnostics_header(struct dump *dump)
{
    static const uint64_t addresses[] = {0x00007ffffff10000, 0x7fffffff10000000};
    enum {
        VERSION = 16,
        RUNTIME_BASE = 32,
    };
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        struct bytes header = dump_view(dump, addresses[i]);
        if (bytes_start_with(header, "DIAGINFOHEADER", sizeof "DIAGINFOHEADER") && bytes_u32(header, VERSION) >= 2)
            dump->runtime_base = bytes_u64(header, RUNTIME_BASE);
    }
}

bool dump_has_contents(const struct dump *dump, struct error *error)
{
    if (dump->threads.count)
        return true;
    if (!dump->truncated)
        return fail(error, "the core records no threads");
    vector_each (segment, &dump->segments)
        if (segment->bytes.size)
            return true;
    return fail(error, "the file is cut before its first thread, after %zu bytes", dump->file.size);
}

char *dump_copy_text(struct dump *dump, struct bytes text)
{
    return arena_format(&dump->arena, "%.*s", (int)(text.size & INT32_MAX), text.data ? (const char *)text.data : "");
}

static bool read_container(struct dump *dump, struct error *error)
{
    dump->file_size = dump->expected_size = dump->file.size;
    if (is_elf(dump->file))
        return read_elf_core(dump, error);
    if (is_macho(dump->file))
        return read_macho_core(dump, error);
    return refuse_foreign_file(dump->file, error);
}

struct dump *dump_create(const char *path)
{
    struct dump *dump = allocate(1, sizeof *dump);
    dump->path = arena_string(&dump->arena, path);
    dump->code_address_mask = UINT64_MAX;
    dump->descriptor = -1;
    return dump;
}

struct dump *dump_open(const char *path, struct error *error)
{
    struct dump *dump = dump_create(path);
    dump->descriptor = map_unpacked(path, &dump->file, error);
    if (dump->descriptor < 0 || !read_container(dump, error)) {
        dump_close(dump);
        return NULL;
    }
    read_diagnostics_header(dump);
    return dump;
}

void dump_close(struct dump *dump)
{
    if (!dump)
        return;
    vector_free(&dump->threads);
    vector_free(&dump->segments);
    vector_free(&dump->mappings);
    vector_free(&dump->asserts);
    vector_free(&dump->images);
    file_unmap(&dump->file);
    if (dump->descriptor >= 0)
        close(dump->descriptor);
    arena_free(&dump->arena);
    free(dump);
}

uint64_t dump_allowance(const struct dump *dump, uint64_t most)
{
    uint64_t steps = LEAST_ALLOWANCE + dump->file.size / BYTES_PER_STEP;
    return steps < most ? steps : most;
}

const char *dump_format_name(enum dump_format format)
{
    return format == DUMP_ELF ? "elf" : "macho";
}

const char *dump_producer_name(enum dump_producer producer)
{
    static const char *const names[] = {
        [PRODUCER_UNKNOWN] = "unknown",       [PRODUCER_KERNEL] = "kernel", [PRODUCER_GCORE] = "gcore",
        [PRODUCER_CREATEDUMP] = "createdump", [PRODUCER_LLDB] = "lldb",     [PRODUCER_RTDUMP] = "rtdump",
    };
    return names[producer];
}

const char *memory_status_name(enum memory_status status)
{
    static const char *const names[] = {
        [MEMORY_PRESENT] = "present", [MEMORY_FROM_FILE] = "taken from a file", [MEMORY_NOT_SAVED] = "not saved",
        [MEMORY_CUT_OFF] = "cut off", [MEMORY_UNMAPPED] = "unmapped",
    };
    return names[status];
}
