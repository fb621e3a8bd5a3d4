#include "layout/dwarf_layout.h"

#include <stdio.h>

#include "base/budgets.h"
#include "base/contained.h"
#include "image/dwarf_types.h"
#include "image/symbols.h"
#include "layout/file.h"

enum {
    NAME_SIZE = 128,
    VTABLE_HEADER_SIZE = 16, /* an object points past the offset to top and the type info */
};

/*
 * Keys whose member has another name or lies deeper. The first alias that exists is taken, else the key's own name.
 * `type` may be a member of another type, which is how a template's instance is reached.
 */
static const struct alias {
    enum layout_key key;
    const char *type, *path;
} ALIASES[] = {
    /* The keys of CrstBase are offsets in the thread store, of the members of its lock. */
    {CrstBase_m_recursion, "ThreadStore", "m_Crst.m_lock._impl.__data.__count"},
    {CrstBase_m_recursion, "ThreadStore", "m_Crst.m_criticalsection.RecursionCount"},
    {CrstBase_m_ownerThreadId, "ThreadStore", "m_Crst.m_lock._impl.__data.__owner"},
    {CrstBase_m_ownerThreadId, "ThreadStore", "m_Crst.m_criticalsection.OwningThread"},
    {IdDispenser_m_highest_id, "IdDispenser", "m_highestId"},
    {SList_m_pHead, "ThreadStore.m_ThreadList", "m_pHead"},
    {SList_m_pTail, "ThreadStore.m_ThreadList", "m_pTail"},
    {Thread_m_pCurrentTracker, "Thread", "m_ExceptionState.m_pCurrentTracker"},
    {RuntimeThreadLocals_alloc_context, "RuntimeThreadLocals", "alloc_context.m_GCAllocContext"},
    {ExceptionTracker_m_hThrowable, "ExInfo", "m_hThrowable"},
    {ExceptionTracker_m_pPrevNestedInfo, "ExInfo", "m_pPrevNestedInfo"},
    {PEImage_m_path, "PEImage", "m_path.m_buffer"},
    {PEImage_m_pFlatLayout, "PEImage", "m_pLayouts"},
    {FieldDesc_m_dword1, "FieldDesc", "m_mb"},
    {FieldDesc_m_dword2, "FieldDesc", "m_dwOffset"},
    {RangeSection_begin, "RangeSection", "_range.begin"},
    {RangeSection_end, "RangeSection", "_range.end"},
    {RangeSectionFragment_begin, "RangeSectionFragment", "_range.begin"},
    {RangeSectionFragment_end, "RangeSectionFragment", "_range.end"},
};

/* Several templates nest a type of this name, each with offsets of its own. */
static const char AMBIGUOUS_TYPE[] = "VolatileEntry";

bool dwarf_names_a_runtime(struct process *process, struct image *image)
{
    return image_debug_names_hold(process, image, "s_pThreadStore");
}

bool dwarf_names_a_checked_build(struct process *process, struct image *image)
{
    return image_debug_names_hold(process, image, "m_pszDebugMethodName");
}

static bool find_offset(struct type_reader *reader, const char *type, const char *path, uint64_t *offset)
{
    char outer[NAME_SIZE];
    size_t length = strcspn(type, ".");
    snprintf(outer, sizeof outer, "%.*s", (int)length, type);
    struct debug_member holder, member = {0};
    bool found =
        debug_type_member(reader, debug_type_named(reader, outer), type + length + (type[length] == '.'), &holder) &&
        debug_type_member(reader, holder.type, path, &member);
    *offset = member.offset;
    return found;
}

static void read_member(struct type_reader *reader, enum layout_key key, struct dwarf_layout *dwarf)
{
    const struct layout_key_info *info = &layout_keys[key];
    if (strcmp(info->subject, AMBIGUOUS_TYPE) == 0)
        return;
    dwarf->type_is_defined[key] = debug_type_named(reader, info->subject);
    uint64_t offset;
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(ALIASES) && !found; i++)
        found = ALIASES[i].key == key && find_offset(reader, ALIASES[i].type, ALIASES[i].path, &offset);
    if (found || find_offset(reader, info->subject, strchr(info->name, '.') + 1, &offset))
        layout_set(&dwarf->found, key, offset);
}

/* A static member goes by its mangled name. */
static uint64_t global_address(struct process *process, struct image *image, struct type_reader *reader,
                               const char *name)
{
    char mangled[NAME_SIZE];
    const char *colons = strstr(name, "::");
    if (colons)
        snprintf(mangled, sizeof mangled, "_ZN%d%.*s%zu%sE", (int)(colons - name), (int)(colons - name), name,
                 strlen(colons + 2), colons + 2);
    const char *symbol = colons ? mangled : name;
    uint64_t address = debug_variable_address(reader, symbol);
    return address ? address + image_load_bias(image) : image_symbol_address(process, image, symbol);
}

static uint64_t vtable_address(struct process *process, struct image *image, const char *type)
{
    char symbol[NAME_SIZE];
    snprintf(symbol, sizeof symbol, "_ZTV%zu%s", strlen(type), type);
    uint64_t address = image_symbol_address(process, image, symbol);
    return address ? address + VTABLE_HEADER_SIZE : 0;
}

static void read_keys(struct process *process, struct image *image, struct dwarf_layout *dwarf)
{
    struct type_reader *reader = image_open_types(process, image);
    if (!reader)
        return;
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++) {
        const struct layout_key_info *info = &layout_keys[key];
        uint64_t value = 0;
        if (info->kind == KEY_MEMBER)
            read_member(reader, key, dwarf);
        else if (info->kind == KEY_SIZE)
            value = debug_type_size(reader, debug_type_named(reader, info->subject));
        else if (info->kind == KEY_GLOBAL)
            value = global_address(process, image, reader, info->subject);
        else if (info->kind == KEY_FRAME)
            value = vtable_address(process, image, info->subject);
        if (value)
            layout_set(&dwarf->found, key, value);
    }
    /* The flat and the loaded layout are neighbours in the array m_pLayouts. */
    if (dwarf->found.has[PEImage_m_pFlatLayout] && !dwarf->found.has[PEImage_m_pLoadedLayout])
        layout_set(&dwarf->found, PEImage_m_pLoadedLayout, dwarf->found.value[PEImage_m_pFlatLayout] + 8);
    type_reader_destroy(reader);
}

struct request {
    struct process *process;
    struct image *image;
};

static void send_keys(void *context, struct text *answer)
{
    const struct request *request = context;
    struct dwarf_layout dwarf = {0};
    read_keys(request->process, request->image, &dwarf);
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++) {
        const uint64_t fields[] = {dwarf.type_is_defined[key], dwarf.found.has[key], dwarf.found.value[key]};
        text_append_bytes(answer, fields, sizeof fields);
    }
}

/* libdwarf crashes on some damaged units. */
bool dwarf_layout_read(struct process *process, struct image *image, struct dwarf_layout *dwarf)
{
    struct text answer = {0};
    *dwarf = (struct dwarf_layout){0};
    run_contained(send_keys, &(struct request){process, image}, MAX_DWARF_TYPE_SECONDS, &answer);
    struct cursor fields = cursor_at(text_bytes(&answer), 0);
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++) {
        dwarf->type_is_defined[key] = cursor_u64(&fields);
        dwarf->found.has[key] = cursor_u64(&fields);
        dwarf->found.value[key] = cursor_u64(&fields);
    }
    text_free(&answer);
    return dwarf->found.has[global_s_pThreadStore];
}

static unsigned members_in_common(const struct dwarf_layout *dwarf, const struct layout *layout)
{
    unsigned count = 0;
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++)
        count += dwarf->found.has[key] && layout->has[key];
    return count;
}

bool dwarf_layout_closest_builtin(const struct dwarf_layout *dwarf, const struct process *process, struct layout *base)
{
    char platform[48];
    snprintf(platform, sizeof platform, "-%s-%s", system_name(process->system), process->arch->name);
    uint64_t best = 0;
    for (const struct builtin_layout *builtin = builtin_layouts; builtin->name; builtin++) {
        struct layout layout;
        if (!ends_with(builtin->name, process->arch->name) || !layout_load_builtin(&layout, builtin->name, NULL))
            continue;
        /* Ties go to the newer release, and then to the dump's own system. */
        uint64_t rank =
            (uint64_t)members_in_common(dwarf, &layout) << 16 | layout.major << 1 | ends_with(builtin->name, platform);
        if (rank > best) {
            best = rank;
            *base = layout;
        }
    }
    return best;
}

static bool type_has_changed(const struct dwarf_layout *dwarf, const struct layout *layout, const char *type)
{
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++)
        if (layout_keys[key].kind == KEY_MEMBER && dwarf->found.has[key] &&
            strcmp(layout_keys[key].subject, type) == 0 &&
            (!layout->has[key] || layout->value[key] != dwarf->found.value[key]))
            return true;
    return false;
}

void dwarf_layout_drop_stale(const struct dwarf_layout *dwarf, struct layout *layout)
{
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++)
        if (dwarf->type_is_defined[key] && !dwarf->found.has[key] &&
            type_has_changed(dwarf, layout, layout_keys[key].subject))
            layout_drop(layout, key);
}

void dwarf_layout_apply(const struct dwarf_layout *dwarf, struct layout *layout)
{
    layout->source = LAYOUT_DWARF;
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++)
        if (dwarf->found.has[key] &&
            (layout_keys[key].kind != KEY_FRAME || layout->value[constant_frames_have_vtables]))
            layout_set(layout, key, dwarf->found.value[key]);
}
