#include "clr/salvage.h"

#include <stdio.h>

#include "base/budgets.h"
#include "clr/code/code_range.h"
#include "layout/file.h"

enum {
    FIRST_BLOCK_SIZE = 5, /* of an ArrayList */
    FEWEST_CORE_TYPES = 1000,
    LARGEST_RANGE_FLAGS = 0xff,
    MOST_STORE_CANDIDATES = 4096,
};

/* `bytes` holds the candidate and what follows it. True ends the search. */
typedef bool shape_test(void *context, uint64_t address, struct bytes bytes);

static bool search(const struct process *process, shape_test *test, void *context)
{
    uint64_t budget = MAX_SALVAGE_SEARCH;
    vector_each (segment, &process->dump->segments) {
        if (!segment->writable || segment->start % 8)
            continue;
        for (size_t offset = 0; offset < segment->bytes.size && budget; offset += 8, budget -= 8)
            if (test(context, segment->start + offset,
                     (struct bytes){segment->bytes.data + offset, segment->bytes.size - offset}))
                return true;
    }
    return false;
}

static uint64_t peek(const struct clr *clr, struct bytes bytes, enum layout_key member)
{
    return layout_keys[member].size == 8 ? bytes_u64(bytes, clr_value_or_zero(clr, member))
                                         : bytes_u32(bytes, clr_value_or_zero(clr, member));
}

static bool keep(struct clr *clr, enum layout_key global, uint64_t value)
{
    map_put_address(&clr->found_globals, global, value);
    return true;
}

/* The list's head points to the list itself. So do those of other lists, which hold no Threads. */
static bool is_thread_list(struct clr *clr, uint64_t list, const struct dump *dump)
{
    uint64_t store = list - clr_value_or_zero(clr, ThreadStore_m_ThreadList);
    uint64_t count = clr_read_or_zero(clr, store, ThreadStore_m_ThreadCount);
    uint64_t first = clr_pointer_or_zero(clr, list) - layout_link_target(&clr->layout);
    uint64_t os_id = clr_read_or_zero(clr, first, Thread_m_OSThreadId),
             id = clr_read_or_zero(clr, first, Thread_m_ThreadId);
    bool is_running = false;
    for (size_t i = 0; os_id && id && id <= MAX_MANAGED_THREADS && i < dump->threads.count; i++)
        is_running |= dump->threads.items[i].os_id == os_id;
    return is_running && count && count <= MAX_MANAGED_THREADS && keep(clr, global_s_pThreadStore, store);
}

static bool note_list(void *context, uint64_t address, struct bytes bytes)
{
    address_list *lists = context;
    if (bytes_u64(bytes, 8) == address && bytes_u64(bytes, 0) && bytes_u64(bytes, 0) != address)
        vector_push(lists, address);
    return lists->count >= MOST_STORE_CANDIDATES;
}

/* A list that links the Threads themselves does not point to itself, so it must have the length that its store says. */
static bool is_plain_thread_list(void *context, uint64_t address, struct bytes bytes)
{
    struct clr *clr = context;
    uint64_t count = peek(clr, bytes, ThreadStore_m_ThreadCount), thread = peek(clr, bytes, ThreadStore_m_ThreadList);
    uint64_t background = peek(clr, bytes, ThreadStore_m_BackgroundThreadCount), length = 0;
    if (!thread || thread % 8 || !background || background > count || count > MAX_MANAGED_THREADS)
        return false;
    for (; thread && length <= count && clr_may_search(clr, length); length++)
        if (!clr_read(clr, thread, Thread_m_Link, &thread))
            return false;
    return length > 1 && length + 1 >= count && !thread &&
           is_thread_list(clr, address + clr_value_or_zero(clr, ThreadStore_m_ThreadList), clr->process->dump);
}

/* The first assembly is the core library, and no other has so many types. */
static bool is_assembly_list(void *context, uint64_t address, struct bytes bytes)
{
    struct clr *clr = context;
    struct bytes block = bytes_from(bytes, clr_value_or_zero(clr, ArrayListBase_m_firstBlock));
    if (peek(clr, block, ArrayListBlock_m_blockSize) != FIRST_BLOCK_SIZE || !peek(clr, bytes, ArrayListBase_m_count))
        return false;
    struct module first = {.address = module_of_list_element(clr, peek(clr, block, ArrayListBlock_m_array))};
    uint64_t vtable = clr_pointer_or_zero(clr, first.address);
    return process_image_at(clr->process, vtable) == clr->image &&
           module_map_rows(clr, &first, Module_m_TypeDefToMethodTableMap) >= FEWEST_CORE_TYPES &&
           keep(clr, global_m_pTheAppDomain, address - clr_value_or_zero(clr, AppDomain_m_Assemblies));
}

static bool is_dispenser(void *context, uint64_t address, struct bytes bytes)
{
    struct clr *clr = context;
    uint64_t highest = peek(clr, bytes, IdDispenser_m_highest_id), table = peek(clr, bytes, IdDispenser_m_idToThread);
    if (!highest || highest > MAX_MANAGED_THREADS || !table || table % 8)
        return false;
    uint64_t store = clr_global_or_zero(clr, global_s_pThreadStore),
             link = clr_read_or_zero(clr, store, ThreadStore_m_ThreadList);
    uint64_t first = link - layout_link_target(&clr->layout), id = clr_read_or_zero(clr, first, Thread_m_ThreadId);
    return id <= highest && clr_pointer_or_zero(clr, table + 8 * id) == first &&
           highest >= clr_read_or_zero(clr, store, ThreadStore_m_ThreadCount) &&
           keep(clr, global_g_pThinLockThreadIdDispenser, address);
}

static bool note_range_section(void *context, uint64_t address, struct bytes bytes)
{
    struct clr *clr = context;
    uint64_t begin = peek(clr, bytes, RangeSection_begin), end = peek(clr, bytes, RangeSection_end);
    struct code_range range;
    if (!begin || end <= begin || end - begin > UINT32_MAX ||
        peek(clr, bytes, RangeSection__flags) > LARGEST_RANGE_FLAGS || !code_range_read(clr, address, &range))
        return false;
    uint64_t heap_start = clr_read_or_zero(clr, range.code_heap, HeapList_startAddress);
    const struct module *module = map_get(&clr->module_at, range.module);
    if ((module && module->base == begin) ||
        (heap_start >= begin && heap_start < end &&
         clr_read_or_zero(clr, range.code_heap, HeapList_mapBase) <= heap_start &&
         clr_read_or_zero(clr, range.code_heap, HeapList_endAddress) - heap_start <= end - heap_start &&
         clr_read_or_zero(clr, range.code_heap, HeapList_pHdrMap)))
        vector_push(&clr->found_sections, address);
    return clr->found_sections.count >= MAX_LIST_LENGTH;
}

static void find_core_types(struct clr *clr)
{
    static const struct {
        enum layout_key global;
        const char *name;
    } TYPES[] = {
        {global_g_pObjectClass, "System.Object"},
        {global_g_pStringClass, "System.String"},
        {global_g_pExceptionClass, "System.Exception"},
    };
    struct module *core = clr_modules(clr)->count ? clr_modules(clr)->items[0] : NULL;
    struct metadata *metadata = module_metadata(clr, core);
    for (size_t i = 0; metadata && i < COUNT_OF(TYPES); i++)
        keep(
            clr, TYPES[i].global,
            module_map_entry(clr, core, Module_m_TypeDefToMethodTableMap, metadata_find_type(metadata, TYPES[i].name)));
}

static bool fits(struct clr *clr, const address_list *lists)
{
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++)
        if (layout_keys[key].kind == KEY_GLOBAL ||
            (layout_keys[key].kind == KEY_FRAME && clr_value_or_zero(clr, constant_frames_have_vtables)))
            layout_drop(&clr->layout, key);
    bool has_store =
        clr_value_or_zero(clr, constant_links_point_to_threads) && search(clr->process, is_plain_thread_list, clr);
    vector_each (list, lists)
        has_store = has_store || is_thread_list(clr, *list, clr->process->dump);
    /* Neighbouring releases can have equal Threads, but no two have equal Modules. */
    return has_store && search(clr->process, is_assembly_list, clr);
}

/* The folder's name is the only hint, for a dump cut so early that it holds Threads but no Module. */
static bool is_of_that_release(const struct clr *clr)
{
    struct arena scratch = {0};
    const char *version = runtime_image_version(clr->image, &scratch);
    bool same = version && strtoul(version, NULL, 10) == clr->layout.major;
    arena_free(&scratch);
    return same && clr->found_globals.count;
}

struct clr *clr_salvage(struct process *process, struct image *image)
{
    struct clr *found = NULL;
    address_list lists = {0};
    search(process, note_list, &lists);
    char platform[48];
    snprintf(platform, sizeof platform, "-%s-%s", system_name(process->system), process->arch->name);
    for (const struct builtin_layout *builtin = builtin_layouts; builtin->name && !found; builtin++) {
        struct layout layout;
        struct error error;
        if (!ends_with(builtin->name, platform) || !layout_load_builtin(&layout, builtin->name, &error))
            continue;
        struct clr *clr = clr_create(process, image, &layout);
        if (fits(clr, &lists) || is_of_that_release(clr))
            found = clr;
        else
            clr_close(clr);
    }
    vector_free(&lists);
    if (!found)
        return NULL;
    search(process, is_dispenser, found);
    find_core_types(found);
    search(process, note_range_section, found);
    return found;
}
