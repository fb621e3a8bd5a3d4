#include "layout/select.h"

#include <limits.h>
#include <stdio.h>

#include "base/text.h"
#include "image/symbols.h"
#include "layout/dac_table.h"
#include "layout/descriptor.h"
#include "layout/dwarf_layout.h"
#include "layout/file.h"
#include "layout/own_layout.h"

enum {
    STRING_FLAGS_MASK = (int)0x8000ffff,
    STRING_FLAGS = (int)0x80000002, /* it has components, of two bytes */
    /* Of the tests in score(). A damaged runtime can fail some; a wrong layout fails most. */
    PASSING_SCORE = 6,
    PERFECT_SCORE = 11,
    FEWEST_CORE_TYPES = 1000,
};

struct selection {
    struct process *process;
    dac_tables tables;
    struct descriptor *descriptor;
    struct layout best;
    unsigned best_score, best_disagreements;
};

static uint64_t member(struct process *process, const struct layout *layout, uint64_t base, enum layout_key key)
{
    uint64_t value;
    layout_read(layout, process, base, key, &value);
    return value;
}

static uint64_t global(struct process *process, const struct layout *layout, enum layout_key key)
{
    uint64_t value;
    process_read_u64(process, layout->value[key], &value);
    return value;
}

static bool is_a_thread(struct process *process, const struct layout *layout, uint64_t thread)
{
    uint64_t id = member(process, layout, thread, Thread_m_ThreadId);
    uint64_t os_id = member(process, layout, thread, Thread_m_OSThreadId);
    uint64_t base = member(process, layout, thread, Thread_m_CacheStackBase);
    uint64_t limit = member(process, layout, thread, Thread_m_CacheStackLimit);
    bool stack_fits = !layout->has[Thread_m_CacheStackBase] || (limit < base && base - limit < UINT64_C(1) << 40);
    return id && id <= UINT16_MAX && os_id && os_id < UINT64_C(1) << 40 && stack_fits &&
           member(process, layout, thread, Thread_m_fPreemptiveGCDisabled) <= 1;
}

/* Tells releases apart: two may lay out a Thread alike, but never a Module. */
static bool core_library_fits(struct process *process, const struct layout *layout, uint64_t string)
{
    uint64_t module = member(process, layout, string, MethodTable_m_pModule);
    uint64_t map = module + layout->value[Module_m_TypeDefToMethodTableMap];
    uint64_t types = member(process, layout, map, LookupMapBase_dwCount);
    /* Only Windows allocates below 4 GiB. */
    uint64_t lowest_table = process->system == SYSTEM_WINDOWS ? UINT16_MAX : UINT32_MAX;
    return module && types >= FEWEST_CORE_TYPES && types <= UINT16_MAX &&
           member(process, layout, map, LookupMapBase_pTable) > lowest_table;
}

/* Two points for each invariant that holds, and one to break ties. */
static unsigned score(struct process *process, const struct layout *layout)
{
    uint64_t store = global(process, layout, global_s_pThreadStore);
    if (!store)
        return 0;
    uint64_t list = store + layout->value[ThreadStore_m_ThreadList];
    uint64_t first = member(process, layout, store, ThreadStore_m_ThreadList) - layout_link_target(layout);
    uint64_t last = member(process, layout, list, SList_m_pTail) - layout_link_target(layout);
    uint64_t finalizer = global(process, layout, global_g_pFinalizerThread);
    uint64_t string = global(process, layout, global_g_pStringClass);
    uint32_t string_flags = (uint32_t)member(process, layout, string, MethodTable_m_dwFlags);
    uint64_t count = member(process, layout, store, ThreadStore_m_ThreadCount);
    bool list_fits = layout->has[SList_m_pHead] ? member(process, layout, list, SList_m_pHead) == list
                                                : is_a_thread(process, layout, first);
    bool threads_fit = is_a_thread(process, layout, first) || is_a_thread(process, layout, last);
    if (!list_fits && !threads_fit)
        return 0;
    unsigned invariants = (unsigned)list_fits + threads_fit + (count && count <= UINT16_MAX && threads_fit) +
                          is_a_thread(process, layout, finalizer) +
                          ((string_flags & (uint32_t)STRING_FLAGS_MASK) == (uint32_t)STRING_FLAGS);
    return 2 * invariants + core_library_fits(process, layout, string);
}

static void weigh(struct selection *selection, const struct layout *layout, unsigned disagreements)
{
    unsigned points = score(selection->process, layout);
    if (points > selection->best_score ||
        (points == selection->best_score && disagreements < selection->best_disagreements)) {
        selection->best = *layout;
        selection->best_score = points;
        selection->best_disagreements = disagreements;
    }
}

static void try_with_table(struct selection *selection, const struct layout *candidate, const address_list *table)
{
    struct layout layout = *candidate;
    dac_table_bind(table, selection->process, &layout);
    if (!selection->descriptor) {
        weigh(selection, &layout, 0);
        return;
    }
    unsigned disagreements = descriptor_disagreements(selection->descriptor, &layout);
    struct layout described = layout;
    descriptor_apply(selection->descriptor, &described);
    weigh(selection, &described, disagreements);
    /* The descriptor itself may be damaged, so the layout is also tried without it. */
    weigh(selection, &layout, UINT_MAX);
}

static bool settled(const struct selection *selection)
{
    return selection->best_score == PERFECT_SCORE && !selection->best_disagreements;
}

static void try_layout(struct selection *selection, const struct layout *candidate)
{
    vector_each (table, &selection->tables)
        if (!settled(selection))
            try_with_table(selection, candidate, table);
    if (!selection->tables.count)
        try_with_table(selection, candidate, &(address_list){0});
}

/* The platform's own layouts first; a rewrapped dump, or one whose system cannot be told, may need another's. */
static void try_builtin_layouts(struct selection *selection)
{
    const struct process *process = selection->process;
    char platform[48];
    snprintf(platform, sizeof platform, "-%s-%s", system_name(process->system), process->arch->name);
    for (int pass = 0; pass < 2 && (!pass || selection->best_score < PERFECT_SCORE); pass++) {
        for (const struct builtin_layout *builtin = builtin_layouts; builtin->name && !settled(selection); builtin++) {
            struct layout layout;
            struct error error;
            if (ends_with(builtin->name, platform) == (pass == 0) && builtin_may_fit(builtin, process) &&
                layout_load_builtin(&layout, builtin->name, &error))
                try_layout(selection, &layout);
        }
    }
}

static bool offsets_differ(const struct layout *one, const struct layout *other)
{
    for (enum layout_key key = 0; layout_keys[key].kind == KEY_MEMBER; key++)
        if (one->has[key] && other->has[key] && one->value[key] != other->value[key])
            return true;
    return false;
}

/* Damage to one of these types is the process's fault. When all three fail, it is the layout's. */
static bool misreads_types(struct process *process, const struct layout *layout)
{
    static const enum layout_key TYPES[] = {global_g_pObjectClass, global_g_pStringClass, global_g_pExceptionClass};
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        uint64_t table = global(process, layout, TYPES[i]), ee_class, back;
        if (!layout_read(layout, process, table, MethodTable_m_pEEClass, &ee_class) ||
            (layout_read(layout, process, ee_class, EEClass_m_pMethodTable, &back)
                 ? back == table
                 : ee_class && !process->dump->lists_all_mappings))
            return false;
    }
    return true;
}

/* A damaged runtime also fails some tests, so calibration must find other offsets, and pass more, to replace a layout.
 */
static void try_own_layout(struct selection *selection, struct image *image)
{
    struct process *process = selection->process;
    struct layout_sources sources = {process, image, &selection->tables, selection->descriptor, false};
    struct layout layout, calibrated;
    sources.reads_dwarf =
        settled(selection) ? dwarf_names_a_checked_build(process, image) : dwarf_names_a_runtime(process, image);
    bool shows_no_runtime = image->is_main && !selection->descriptor && !selection->best_score;
    if ((!sources.reads_dwarf && (settled(selection) || shows_no_runtime)) ||
        !layout_of_own_build(&sources, &layout, &calibrated))
        return;
    unsigned points = score(process, &layout);
    bool knows_more =
        layout.source == LAYOUT_DWARF || (selection->best_disagreements && calibrated.has[MethodTable_m_pEEClass]);
    if (knows_more ? points >= selection->best_score
                   : points > selection->best_score &&
                         (selection->best_score < PASSING_SCORE || offsets_differ(&calibrated, &selection->best))) {
        selection->best = layout;
        selection->best_score = points;
    }
    if (!calibrated.has[MethodTable_m_pEEClass] && misreads_types(process, &selection->best))
        layout_drop(&selection->best, MethodTable_m_pEEClass);
}

static void fit_to_process(struct layout *layout, const struct process *process)
{
    /* Some arm64 kernels have pages of 64 KiB, and a stub page is at least one page. */
    uint64_t page_size = process->dump->loader.page_size;
    if (layout->has[constant_stub_page_size] && page_size > layout->value[constant_stub_page_size])
        layout_set(layout, constant_stub_page_size, page_size);
    /* Without the threads' allocation contexts, the memory that they have yet to fill would look like damage. */
    if (!layout->has[Thread_m_alloc_context] && !layout->has[Thread_m_pRuntimeThreadLocals])
        layout_drop(layout, global_g_gcDacGlobals);
}

static enum layout_outcome select_for_image(struct process *process, const struct layout *preferred,
                                            struct image *image, struct layout *layout, struct error *error)
{
    struct selection selection = {
        .process = process,
        .tables = dac_tables_find(process, image),
        .descriptor = descriptor_read(process, image),
    };
    if (preferred)
        try_layout(&selection, preferred);
    if (!settled(&selection)) {
        if (selection.tables.count || selection.descriptor)
            try_builtin_layouts(&selection);
        try_own_layout(&selection, image);
    }
    *layout = selection.best;
    fit_to_process(layout, process);
    if (!selection.tables.count)
        fail(error, "the dump does not hold the runtime's table of globals, g_dacTable");
    else
        fail(error, "no layout fits the runtime's thread store");
    dac_tables_free(&selection.tables);
    descriptor_free(selection.descriptor);
    return selection.best_score >= PASSING_SCORE ? LAYOUT_FOUND : LAYOUT_UNUSABLE;
}

/* A single-file application has the runtime linked into its executable. */
static bool is_named_like_runtime(const struct image *image)
{
    return starts_with(image->name, "libcoreclr.") || strcasecmp(image->name, "coreclr.dll") == 0;
}

bool image_may_be_runtime(const struct process *process, const struct image *image)
{
    return is_named_like_runtime(image) || image->is_main || image->start == process->dump->runtime_base;
}

enum layout_outcome layout_select(struct process *process, const struct layout *preferred, struct image **image,
                                  struct layout *layout, struct error *error)
{
    if (!*image)
        *image = process_image_at(process, process->dump->runtime_base);
    if (*image && select_for_image(process, preferred, *image, layout, error) == LAYOUT_FOUND)
        return LAYOUT_FOUND;
    vector_each (entry, &process->images) {
        if (*entry == *image || !image_may_be_runtime(process, *entry))
            continue;
        struct error cause;
        if (select_for_image(process, preferred, *entry, layout, &cause) == LAYOUT_FOUND) {
            *image = *entry;
            return LAYOUT_FOUND;
        }
        if (!*image && (!(*entry)->is_main || image_symbol_address(process, *entry, "g_dacTable"))) {
            *image = *entry;
            *error = cause;
        }
    }
    return *image ? LAYOUT_UNUSABLE : LAYOUT_NO_RUNTIME;
}
