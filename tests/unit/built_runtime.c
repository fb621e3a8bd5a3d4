/* The built process's memory, its library and its core file. */
#include "built_runtime.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "target/target.h"

enum {
    FIRST_FUNCTION = 0x1000,
    FUNCTION_SIZE = 0x80,
    GLOBAL_COUNT = 128,
    GLOBAL_SIZE = 0x800,
    FIRST_GLOBAL = 0x1000, /* g_dacTable lies before it */
    SYMBOL_TABLE = 0x100,  /* the starts of functions lie before it */
    SYMBOL_NAMES = 0x1000,
    SEGMENT_COMMAND_SIZE = 72,
    FIRST_SAVED_SIZE = 80, /* of the first segment, in the core */
    NANO_REGION_SIZE = 512 << 20,
};

static const uint64_t NANO_REGION = 0x600000000000;

static const struct {
    uint64_t start, size;
    uint32_t protection;
} AREAS[AREA_COUNT] = {
    [AREA_TEXT] = {0x108000000, 0x10000, BUILT_READ_EXECUTE},
    [AREA_DATA] = {0x108010000, 0x42000, BUILT_READ_WRITE},
    [AREA_SYMBOLS] = {0x108052000, 0x2000, BUILT_READ},
    [AREA_SYSTEM] = {0x7fff20000000, 0x2000, BUILT_READ_EXECUTE},
    [AREA_LOADER] = {0x110000000, 0x80000, BUILT_READ_WRITE},
    [AREA_CODE] = {0x110100000, 0x10000, BUILT_READ_EXECUTE},
    [AREA_STUBS] = {0x110200000, 0x4000, BUILT_READ_EXECUTE},
    [AREA_STUB_DATA] = {0x110204000, 0x4000, BUILT_READ_WRITE},
    [AREA_GC] = {0x180000000, 0x10000, BUILT_READ_WRITE},
    [AREA_STACKS] = {0x700000000000, 0x40000, BUILT_READ_WRITE},
    [AREA_MALLOC] = {0x7f8000000000, 0x20000, BUILT_READ_WRITE},
};

uint64_t take_memory(struct built_runtime *runtime, enum built_area area, uint64_t size)
{
    uint64_t address = runtime->areas[area].start + runtime->areas[area].used;
    runtime->areas[area].used += (size + 7) / 8 * 8;
    if (runtime->areas[area].used > AREAS[area].size)
        abort();
    return address;
}

static uint8_t *bytes_at(struct built_runtime *runtime, uint64_t address, size_t size)
{
    for (enum built_area area = 0; area < AREA_COUNT; area++)
        if (address - AREAS[area].start <= AREAS[area].size - size)
            return runtime->areas[area].bytes.data + (address - AREAS[area].start);
    abort();
}

void poke_bytes(struct built_runtime *runtime, uint64_t address, const void *data, size_t size)
{
    memcpy(bytes_at(runtime, address, size), data, size);
}

void poke(struct built_runtime *runtime, uint64_t address, uint64_t value, size_t size)
{
    poke_bytes(runtime, address, &value, size);
}

void set_member(struct built_runtime *runtime, uint64_t base, int offset, uint64_t value, size_t size)
{
    if (offset != ABSENT)
        poke(runtime, base + (uint64_t)offset, value, size);
}

uint64_t peek_word(struct built_runtime *runtime, uint64_t address)
{
    uint64_t value;
    memcpy(&value, bytes_at(runtime, address, sizeof value), sizeof value);
    return value;
}

uint64_t place_text(struct built_runtime *runtime, const char *text)
{
    uint64_t address = take_memory(runtime, AREA_MALLOC, strlen(text) + 1);
    poke_bytes(runtime, address, text, strlen(text));
    return address;
}

uint64_t global_at(const struct built_runtime *runtime, int index)
{
    uint64_t place = (uint64_t)(index < 0 ? GLOBAL_COUNT + index : index);
    return runtime->areas[AREA_DATA].start + FIRST_GLOBAL + place * GLOBAL_SIZE;
}

static void add_symbol(struct built_runtime *runtime, const char *name, uint64_t address)
{
    add_integer(&runtime->symbols, runtime->symbol_names.size | UINT64_C(0x010f) << 32, 8);
    add_integer(&runtime->symbols, address - AREAS[AREA_TEXT].start, 8);
    add_bytes(&runtime->symbol_names, "_", 1);
    add_bytes(&runtime->symbol_names, name, strlen(name) + 1);
}

uint64_t add_function(struct built_runtime *runtime, const char *symbol)
{
    uint64_t start = AREAS[AREA_TEXT].start + FIRST_FUNCTION + (uint64_t)runtime->function_count++ * FUNCTION_SIZE;
    poke_bytes(runtime, start, "\x55\x48\x89\xe5\xff\xd0\x5d\xc3", 8); /* push rbp; mov rbp, rsp; call rax; pop; ret */
    add_symbol(runtime, symbol, start);
    return start + 6;
}

/* Up to .NET 6 its entries are offsets in the library. */
static void write_table_of_globals(struct built_runtime *runtime)
{
    uint64_t table = AREAS[AREA_DATA].start;
    for (int index = 0; index < GLOBAL_COUNT; index++) {
        if (runtime->shape.major <= 6)
            set_member(runtime, table, 4 * index, global_at(runtime, index) - AREAS[AREA_TEXT].start, 4);
        else
            set_member(runtime, table, 8 * index, global_at(runtime, index), 8);
    }
    add_symbol(runtime, "g_dacTable", table);
}

static void name_globals(struct built_runtime *runtime)
{
    const struct runtime_shape *shape = &runtime->shape;
    const struct {
        const char *symbol;
        int index;
    } globals[] = {
        {shape->range.next == ABSENT ? "_ZN16ExecutionManager14g_codeRangeMapE"
                                     : "_ZN16ExecutionManager15m_CodeRangeListE",
         shape->global.code_ranges},
        {"_ZN11ThreadStore14s_pThreadStoreE", shape->global.store},
        {"g_pFinalizerThread", shape->global.finalizer},
        {"g_heap_type", shape->global.heap_type},
        {"g_gcDacGlobals", shape->global.gc},
        {"_ZN9AppDomain15m_pTheAppDomainE", shape->global.domain},
        {"g_pThinLockThreadIdDispenser", shape->global.dispenser},
        {"g_pObjectClass", shape->global.object},
        {"g_pStringClass", shape->global.string},
        {"g_pExceptionClass", shape->global.exception},
        {"g_pFreeObjectMethodTable", shape->global.free_object},
    };
    for (size_t i = 0; i < COUNT_OF(globals); i++)
        add_symbol(runtime, globals[i].symbol, global_at(runtime, globals[i].index));
    /* An object points past the first two words of its vtable. */
    if (shape->global.call_frame != ABSENT)
        add_symbol(runtime, "_ZTV16InlinedCallFrame", global_at(runtime, -shape->global.call_frame) - 16);
}

struct built_runtime *runtime_start(const struct runtime_shape *shape)
{
    struct built_runtime *runtime = allocate(1, sizeof *runtime);
    runtime->shape = *shape;
    for (enum built_area area = 0; area < AREA_COUNT; area++) {
        runtime->areas[area].start = AREAS[area].start;
        put_integer(&runtime->areas[area].bytes, AREAS[area].size - 1, 0, 1);
    }
    add_bytes(&runtime->symbol_names, "", 1);
    write_table_of_globals(runtime);
    if (shape->has_symbols)
        name_globals(runtime);
    start_code(runtime);
    start_types(runtime);
    start_heap(runtime);
    start_threads(runtime);
    return runtime;
}

static void add_name(struct buffer *commands, const char *name, size_t size)
{
    put_integer(commands, commands->size + size - 1, 0, 1);
    put_bytes(commands, commands->size - size, name, strlen(name));
}

static void add_segment_command(struct buffer *commands, const char *name, enum built_area area, uint64_t text_size)
{
    uint64_t offset = AREAS[area].start - AREAS[AREA_TEXT].start, protection = macho_protection(AREAS[area].protection);
    add_integer(commands, 0x19 | (text_size ? UINT64_C(152) : 72) << 32, 8);
    add_name(commands, name, 16);
    add_bytes(
        commands,
        (uint64_t[]){offset, AREAS[area].size, offset, AREAS[area].size, protection | protection << 32, text_size != 0},
        48);
    if (text_size) {
        add_name(commands, "__text", 16);
        add_name(commands, name, 16);
        add_bytes(commands, (uint64_t[6]){FIRST_FUNCTION, text_size, FIRST_FUNCTION}, 48);
    }
}

static void write_library_headers(struct built_runtime *runtime)
{
    uint64_t symbols = AREAS[AREA_SYMBOLS].start;
    uint32_t offset = (uint32_t)(symbols - AREAS[AREA_TEXT].start);
    for (int i = 0; i < (int)runtime->function_count; i++)
        set_member(runtime, symbols, 2 * i, i ? 0x0180 : 0x2080, 2); /* each step, in LEB128 */
    poke_bytes(runtime, symbols + SYMBOL_TABLE, runtime->symbols.data, runtime->symbols.size);
    poke_bytes(runtime, symbols + SYMBOL_NAMES, runtime->symbol_names.data, runtime->symbol_names.size);

    struct buffer commands = {0};
    add_segment_command(&commands, "__TEXT", AREA_TEXT, (uint64_t)runtime->function_count * FUNCTION_SIZE);
    add_segment_command(&commands, "__DATA", AREA_DATA, 0);
    add_segment_command(&commands, "__LINKEDIT", AREA_SYMBOLS, 0);
    add_bytes(&commands, (uint32_t[6]){0x0d, 56, 24}, 24);
    add_name(&commands, "/app/libcoreclr.dylib", 32);
    add_bytes(&commands, (uint32_t[]){0x26, 16, offset, SYMBOL_TABLE}, 16);
    add_bytes(&commands,
              (uint32_t[]){0x02, 24, offset + SYMBOL_TABLE, (uint32_t)runtime->symbols.size / 16, offset + SYMBOL_NAMES,
                           (uint32_t)runtime->symbol_names.size},
              24);
    poke_bytes(runtime, AREAS[AREA_TEXT].start, (uint32_t[8]){0xfeedfacf, 0x1000007, 3, 6, 6, (uint32_t)commands.size},
               32);
    poke_bytes(runtime, AREAS[AREA_TEXT].start + 32, commands.data, commands.size);
    buffer_free(&commands);
}

struct target *runtime_open(struct built_runtime *runtime)
{
    write_library_headers(runtime);
    struct core_builder core = {.machine = BUILT_X64};
    for (enum built_area area = 0; area < AREA_COUNT; area++) {
        struct buffer copy = {0};
        add_bytes(&copy, runtime->areas[area].bytes.data, AREAS[area].size);
        build_segment(&core, AREAS[area].start, AREAS[area].size, AREAS[area].protection, &copy);
    }
    if (runtime->has_nano_region)
        build_segment(&core, NANO_REGION, NANO_REGION_SIZE, BUILT_READ_WRITE, NULL);
    struct built_registers threads[MOST_BUILT_THREADS];
    for (unsigned i = 0; i < runtime->thread_count; i++)
        threads[i] = runtime->threads[i].registers;
    struct buffer file = build_macho_kernel_core(&core, threads, runtime->thread_count);

    /* The nano region is the last segment, and a hole in the file. */
    uint64_t hole = runtime->has_nano_region ? NANO_REGION_SIZE : 0;
    if (hole)
        put_integer(&file, FIRST_SAVED_SIZE + AREA_COUNT * SEGMENT_COMMAND_SIZE, hole, 8);
    int descriptor = memfd_create("core", MFD_CLOEXEC);
    if (descriptor < 0 || write(descriptor, file.data, file.size) != (ssize_t)file.size ||
        ftruncate(descriptor, (off_t)(file.size + hole)))
        abort();
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    target_close(runtime->target);
    runtime->target = target_open(path, &(struct target_options){.files.no_files = true}, &(struct error){0});
    close(descriptor);
    buffer_free(&file);
    return runtime->target;
}

void runtime_free(struct built_runtime *runtime)
{
    target_close(runtime->target);
    for (enum built_area area = 0; area < AREA_COUNT; area++)
        buffer_free(&runtime->areas[area].bytes);
    buffer_free(&runtime->symbols);
    buffer_free(&runtime->symbol_names);
    free(runtime);
}
