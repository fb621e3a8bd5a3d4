#include "layout/dwarf_layout.h"

#include <stdio.h>

#include "base/budgets.h"
#include "base/contained.h"
#include "image/dwarf_types.h"
#include "image/symbols.h"
#include "layout/symbol_layout.h"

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
    {AppDomain_m_friendlyName, "AppDomain", "m_friendlyName.m_buffer"},
    {AppDomain_m_methodDescVersioningStateMap, "AppDomain", "m_codeVersionManager.m_methodDescVersioningStateMap"},
    {Module_m_pPEAssembly, "Module", "m_file"},
    {PEAssembly_m_PEImage, "PEAssembly", "m_identity"},
    {MethodTable_m_dwFlags2, "MethodTable", "m_wFlags2"},
    {MethodTable_m_pModule, "MethodTable", "m_pLoaderModule"},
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
    char outer[SYMBOL_NAME_SIZE];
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

static uint64_t global_address(struct image *image, struct type_reader *reader, enum layout_key global)
{
    char symbol[SYMBOL_NAME_SIZE];
    global_symbol(global, symbol);
    uint64_t address = debug_variable_address(reader, symbol);
    return address ? address + image_load_bias(image) : 0;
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
            value = global_address(image, reader, key);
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
    return dwarf->type_is_defined[ThreadStore_m_ThreadList];
}
