#include "layout/native_aot.h"

#include <stdio.h>

#include "base/budgets.h"
#include "base/text.h"
#include "layout/file.h"

static const struct aot_release RELEASES[] = {
    {
        .major = 8,
        .header_version = 3,
        .allocation_context = 0,
        .thread_flags = 56,
        .transition_frame = 64,
        .next_thread = 88,
        .exception_in_flight = 128,
        .has_references = 0x200000,
        .optional_fields = 0x1000000,
        .arity_in_flags = true,
        .handle_kind_bits = 8,
        .marks_metadata_handles = true,
    },
    {
        .major = 9,
        .header_version = 4,
        .allocation_context = 0,
        .thread_flags = 56,
        .transition_frame = 64,
        .next_thread = 88,
        .exception_in_flight = 128,
        .has_references = 0x1000000,
        .optional_fields = 0x200000,
        .handle_kind_bits = 8,
        .marks_metadata_handles = true,
    },
    {
        .major = 10,
        .header_version = 5,
        .allocation_context = 8,
        .thread_flags = 64,
        .transition_frame = 72,
        .next_thread = 96,
        .exception_in_flight = 120,
        .has_references = 0x1000000,
        .handle_kind_bits = 7,
    },
};

/* The same in every release. */
static const struct {
    enum layout_key key;
    uint64_t value;
} SHARED_OFFSETS[] = {
    {ExceptionTracker_m_pPrevNestedInfo, 0}, {ExceptionTracker_m_hThrowable, 16},   {constant_tracker_holds_object, 1},
    {ExceptionObject__message, 8},           {ExceptionObject__innerException, 24}, {ExceptionObject__stackTrace, 64},
    {ExceptionObject__HResult, 72},          {ThreadBaseObject_m_Name, 32},         {MethodTable_m_BaseSize, 4},
    {MethodTable_m_pPerInstInfo, 8}, /* an array's element type */
    {MethodTable_m_wNumVirtuals, 16},        {MethodTable_m_wNumInterfaces, 18},    {constant_thin_lock_owner_bits, 16},
};

/* How the names of the keys start that hold for both runtimes. */
static const char *const KEYS_OF_BOTH[] = {
    "GcDacVars.",
    "gc_",
    "generation",
    "heap_segment.",
    "oom_history.",
    "card_table_info.",
    "sizeof.card_table_info",
    "HandleTable",
    "TableSegment.",
    "constant.handle_",
    "StringObject.",
    "ArrayBase.",
    "sizeof.ArrayBase",
};

enum {
    HEADER_VERSION = 4,
    HEADER_FLAGS = 8,
    HEADER_GLOBALS = 24,
    HEADER_SIZE = 32,
    FLAGS_64_BITS_LITTLE_ENDIAN = 1,
    GLOBAL_SIZE = 16,
    INSTANCE_MODULE_BASE = 8,
};

/* Each global has a name, but the names are in the program's file. Their order is the same in every release. */
enum global_place {
    GLOBAL_CRASH_TEXT,
    GLOBAL_INSTANCE,
    GLOBAL_GC_VARIABLES,
    GLOBAL_FREE_TYPE,
};

static uint64_t global_value(struct process *process, uint64_t globals, enum global_place place)
{
    uint64_t value;
    process_read_u64(process, globals + (uint64_t)place * GLOBAL_SIZE + sizeof value, &value);
    return value;
}

static bool read_header(struct process *process, struct image *image, struct bytes header, struct aot_runtime *runtime)
{
    uint64_t globals = bytes_u64(header, HEADER_GLOBALS);
    *runtime = (struct aot_runtime){
        .image = image,
        .crash_text = global_value(process, globals, GLOBAL_CRASH_TEXT),
        .instance = global_value(process, globals, GLOBAL_INSTANCE),
        .gc_variables = global_value(process, globals, GLOBAL_GC_VARIABLES),
        .free_type = global_value(process, globals, GLOBAL_FREE_TYPE),
    };
    for (size_t i = 0; i < COUNT_OF(RELEASES); i++)
        if (RELEASES[i].header_version == bytes_u16(header, HEADER_VERSION))
            runtime->release = &RELEASES[i];
    return bytes_u32(header, HEADER_FLAGS) == FLAGS_64_BITS_LITTLE_ENDIAN && globals >= image->start &&
           globals < image->end;
}

/* The header is an export, but a core lacks the table of exports, and DebuggerSupport=false leaves it out. */
static bool search_segment(struct process *process, struct image *image, struct bytes data, struct aot_runtime *runtime)
{
    static const char MAGIC[] = "DNDH";
    while ((data = bytes_find(data, MAGIC)).size) {
        if (read_header(process, image, bytes_slice(data, 0, HEADER_SIZE), runtime))
            return true;
        data = bytes_from(data, 1);
    }
    return false;
}

static bool search_image(struct process *process, struct image *image, struct aot_runtime *runtime)
{
    const struct dump *dump = process->dump;
    for (size_t i = dump_segment_index(dump, image->start);
         i < dump->segments.count && dump->segments.items[i].start < image->end; i++) {
        struct bytes data = dump->segments.items[i].bytes;
        if (data.size > MAX_AOT_HEADER_SEARCH)
            data.size = MAX_AOT_HEADER_SEARCH;
        if (dump->segments.items[i].writable && search_segment(process, image, data, runtime))
            return true;
    }
    return false;
}

bool aot_runtime_find(struct process *process, struct aot_runtime *runtime)
{
    vector_each (image, &process->images)
        if ((*image)->is_main && search_image(process, *image, runtime))
            return true;
    vector_each (image, &process->images)
        if (!(*image)->is_main && search_image(process, *image, runtime))
            return true;
    return false;
}

static bool holds_for_both(enum layout_key key)
{
    for (size_t i = 0; i < COUNT_OF(KEYS_OF_BOTH); i++)
        if (starts_with(layout_keys[key].name, KEYS_OF_BOTH[i]))
            return true;
    return false;
}

bool aot_layout(const struct aot_release *release, struct layout *layout, struct error *error)
{
    char name[32];
    snprintf(name, sizeof name, "%u-linux-x64", release->major);
    if (!layout_load_builtin(layout, name, error))
        return false;
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++)
        if (!holds_for_both(key))
            layout_drop(layout, key);
    for (size_t i = 0; i < COUNT_OF(SHARED_OFFSETS); i++)
        layout_set(layout, SHARED_OFFSETS[i].key, SHARED_OFFSETS[i].value);
    layout_set(layout, Thread_m_pCurrentTracker, release->exception_in_flight);
    return true;
}
