#include "dump/dump.h"

#include <unistd.h>

#include "base/budgets.h"
#include "base/file.h"
#include "dump/reader.h"
#include "dump/unpack.h"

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
    static const char *const names[] = {[DUMP_ELF] = "elf", [DUMP_MACHO] = "macho", [DUMP_MINIDUMP] = "minidump"};
    return names[format];
}

const char *dump_producer_name(enum dump_producer producer)
{
    static const char *const names[] = {
        [PRODUCER_UNKNOWN] = "unknown",       [PRODUCER_KERNEL] = "kernel",     [PRODUCER_GCORE] = "gcore",
        [PRODUCER_CREATEDUMP] = "createdump", [PRODUCER_LLDB] = "lldb",         [PRODUCER_RTDUMP] = "rtdump",
        [PRODUCER_DBGHELP] = "dbghelp",       [PRODUCER_BREAKPAD] = "breakpad", [PRODUCER_CRASHPAD] = "crashpad",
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
