#include "layout/blend.h"

#include <stdio.h>

#include "base/text.h"
#include "layout/dac_table.h"
#include "layout/file.h"

enum {
    DEBUG_POINTER_SIZE = 8,
    STATED_RELEASE_WEIGHT = 1 << 16,
    CONSTANT_WEIGHT = 16,
};

/*
 * No build puts anything between a key and its anchor, so the two move alike. An anchor may itself be a key of an
 * earlier row. The list of threads follows one lock, and so shows how much a lock has grown.
 */
static const struct follower {
    enum layout_key key, anchor;
} FOLLOWERS[] = {
    {ThreadStore_m_UnstartedThreadCount, ThreadStore_m_ThreadCount},
    {ThreadStore_m_BackgroundThreadCount, ThreadStore_m_ThreadCount},
    {ThreadStore_m_PendingThreadCount, ThreadStore_m_ThreadCount},
    {ThreadStore_m_DeadThreadCount, ThreadStore_m_ThreadCount},
    {ThreadStore_m_HoldingThread, ThreadStore_m_ThreadCount},
    {ThreadStore_m_holderthreadid, ThreadStore_m_ThreadCount},
    {IdDispenser_m_idToThread, ThreadStore_m_ThreadList},
    {SyncBlockCache_m_FreeSyncTableIndex, ThreadStore_m_ThreadList},
    {ReadyToRunInfo_m_entryPointToMethodDescMap, ThreadStore_m_ThreadList},
    {HandleTable_pSegmentList, ThreadStore_m_ThreadList},
    {Thread_m_ExposedObject, Thread_m_OSThreadId},
    {Thread_m_LastThrownObjectHandle, Thread_m_OSThreadId},
    {Thread_m_pCurrentTracker, Thread_m_OSThreadId},
    {HelperMethodFrame_m_CaptureFp, HelperMethodFrame_m_FCallEntry},
    {HelperMethodFrame_m_CaptureIp, HelperMethodFrame_m_FCallEntry},
    {HelperMethodFrame_m_CaptureSp, HelperMethodFrame_m_FCallEntry},
    {Module_m_pSimpleName, Module_m_pPEAssembly},
    {Module_m_pAssembly, Module_m_pPEAssembly},
    {Module_m_loaderAllocator, Module_m_pPEAssembly},
    {Module_m_MethodDefToDescMap, Module_m_TypeDefToMethodTableMap},
    {Module_m_FieldDefToDescMap, Module_m_TypeDefToMethodTableMap},
    {Module_m_pReadyToRunInfo, Module_m_pInstMethodHashTable},
    {Module_m_ModuleID, Module_m_pInstMethodHashTable},
    {Module_m_pDynamicMetadata, Module_m_pInstMethodHashTable},
    {MethodTable_m_wNumVirtuals, MethodTable_m_dwFlags2},
    {MethodTable_m_wNumInterfaces, MethodTable_m_dwFlags2},
    {MethodTable_m_pPerInstInfo, MethodTable_m_pEEClass},
    {MethodTable_m_pInterfaceMap, MethodTable_m_pEEClass},
    {sizeof_MethodTable, MethodTable_m_pEEClass},
    {EEClass_m_dwAttrClass, EEClass_m_pChunks},
    {EEClass_m_cbFixedEEClassFields, EEClass_m_NormType},
    {EEClass_m_NumInstanceFields, EEClass_m_NormType},
    {EEClass_m_NumStaticFields, EEClass_m_NormType},
    {sizeof_FCallMethodDesc, sizeof_MethodDesc},
    {sizeof_NDirectMethodDesc, sizeof_MethodDesc},
    {sizeof_EEImplMethodDesc, sizeof_MethodDesc},
    {sizeof_ArrayMethodDesc, sizeof_MethodDesc},
    {sizeof_InstantiatedMethodDesc, sizeof_MethodDesc},
    {sizeof_CLRToCOMCallMethodDesc, sizeof_MethodDesc},
    {sizeof_DynamicMethodDesc, sizeof_MethodDesc},
    {InstantiatedMethodDesc_m_pPerInstInfo, sizeof_MethodDesc},
    {InstantiatedMethodDesc_m_wFlags2, sizeof_MethodDesc},
    {InstantiatedMethodDesc_m_wNumGenericArgs, sizeof_MethodDesc},
    {StoredSigMethodDesc_m_pSig, sizeof_MethodDesc},
    {StoredSigMethodDesc_m_cSig, sizeof_MethodDesc},
    {DynamicMethodDesc_m_pszMethodName, sizeof_MethodDesc},
};

/* In a checked build, one debug member precedes each of these. */
static const enum layout_key BEHIND_A_DEBUG_MEMBER[] = {HelperMethodFrame_m_FCallEntry, HashMap_m_rgBuckets};

/* These hold locks or debug members. Once anything has moved, none of their offsets is taken on trust. */
static const char *const TYPES_THAT_GROW[] = {
    "Thread",     "ThreadStore", "AppDomain", "LoaderAllocator", "AssemblyBinder", "BinderAssembly", "Module",
    "PEAssembly", "PEImage",     "EEClass",   "MethodTable",     "MethodDesc",     "FieldDesc",
};

struct blend {
    const struct layout *base;
    struct layout known; /* globals are indices in g_dacTable, as in `base` */
    struct layout *result;
    bool anything_moved, is_checked;
};

static bool in_both(const struct layout *one, const struct layout *other, enum layout_key key)
{
    return one->has[key] && other->has[key];
}

static int64_t shift_of(const struct layout *base, const struct layout *known, enum layout_key key)
{
    return (int64_t)(known->value[key] - base->value[key]);
}

/* All globals count as the members of one type, g_dacTable. */
static bool are_neighbours(enum layout_key key, enum layout_key other)
{
    const struct layout_key_info *one = &layout_keys[key], *two = &layout_keys[other];
    return one->kind == two->kind &&
           (one->kind == KEY_GLOBAL || (one->kind == KEY_MEMBER && strcmp(one->subject, two->subject) == 0));
}

/* Debug members move whole runs of members, so the distances between neighbours count as well as their offsets. */
static int64_t likeness(const struct layout_facts *facts, const struct layout *known, const struct layout *base)
{
    int64_t points = known->major == base->major ? STATED_RELEASE_WEIGHT : 0;
    enum layout_key previous = LAYOUT_KEY_COUNT;
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++) {
        if (layout_keys[key].kind == KEY_CONSTANT && known->has[key])
            points += base->has[key] && !shift_of(base, known, key) ? CONSTANT_WEIGHT : -CONSTANT_WEIGHT;
        points += base->has[key] * (2 * facts->known.has[key] - facts->denied[key]);
        if (!in_both(known, base, key))
            continue;
        points += !shift_of(base, known, key);
        points += previous != LAYOUT_KEY_COUNT && are_neighbours(key, previous) &&
                  shift_of(base, known, key) == shift_of(base, known, previous);
        previous = key;
    }
    return points;
}

static bool choose_base(const struct layout_facts *facts, const struct layout *known, const struct process *process,
                        struct layout *base)
{
    char platform[48];
    snprintf(platform, sizeof platform, "-%s-%s", system_name(process->system), process->arch->name);
    int64_t best = INT64_MIN;
    for (const struct builtin_layout *builtin = builtin_layouts; builtin->name; builtin++) {
        struct layout layout;
        if (!builtin_may_fit(builtin, process) || !layout_load_builtin(&layout, builtin->name, NULL))
            continue;
        /* Ties go to the dump's own system, and then to the newer release. */
        int64_t rank = (likeness(facts, known, &layout) * 2 + ends_with(builtin->name, platform)) * 256 + layout.major;
        if (rank > best) {
            best = rank;
            *base = layout;
        }
    }
    return best != INT64_MIN;
}

static bool type_grows(enum layout_key key)
{
    for (size_t i = 0; i < COUNT_OF(TYPES_THAT_GROW); i++)
        if (strcmp(layout_keys[key].subject, TYPES_THAT_GROW[i]) == 0)
            return true;
    return false;
}

/* Of the known neighbours of a key. */
struct surroundings {
    enum layout_key below, above; /* the nearest, or LAYOUT_KEY_COUNT */
    bool some_moved;
};

static struct surroundings surroundings_of(const struct blend *blend, enum layout_key key)
{
    struct surroundings near = {LAYOUT_KEY_COUNT, LAYOUT_KEY_COUNT, false};
    const int64_t *offsets = (const int64_t *)blend->base->value;
    for (enum layout_key other = 0; other < LAYOUT_KEY_COUNT; other++) {
        if (!in_both(blend->base, &blend->known, other) || !are_neighbours(key, other))
            continue;
        near.some_moved |= shift_of(blend->base, &blend->known, other) != 0;
        if (offsets[other] <= offsets[key] && (near.below == LAYOUT_KEY_COUNT || offsets[other] > offsets[near.below]))
            near.below = other;
        if (offsets[other] >= offsets[key] && (near.above == LAYOUT_KEY_COUNT || offsets[other] < offsets[near.above]))
            near.above = other;
    }
    return near;
}

/* False when the neighbours do not tell how far the key has moved. */
static bool shift_by_neighbours(const struct blend *blend, enum layout_key key, int64_t *shift)
{
    struct surroundings near = surroundings_of(blend, key);
    bool has_below = near.below != LAYOUT_KEY_COUNT, has_above = near.above != LAYOUT_KEY_COUNT;
    *shift = has_below ? shift_of(blend->base, &blend->known, near.below) : 0;
    if (layout_keys[key].kind == KEY_GLOBAL && !blend->base->value[key])
        return true; /* no build inserts an entry before the first */
    if (has_above)
        /* A Module starts with maps that no build moves. */
        return *shift == shift_of(blend->base, &blend->known, near.above) ||
               (!has_below && strcmp(layout_keys[key].subject, "Module") == 0);
    /* dac_table_bind() verifies the globals near the table's end by itself. */
    if (layout_keys[key].kind == KEY_GLOBAL)
        return has_below;
    return !near.some_moved && !(blend->anything_moved && type_grows(key));
}

static void place_by_neighbours(struct blend *blend, enum layout_key key)
{
    enum layout_key_kind kind = layout_keys[key].kind;
    int64_t shift = 0;
    /* The size of a Thread is only an upper bound. */
    bool placed = kind == KEY_MEMBER || kind == KEY_GLOBAL ? shift_by_neighbours(blend, key, &shift)
                  : kind == KEY_SIZE ? key == sizeof_Thread || !(blend->anything_moved && type_grows(key))
                                     : true;
    /* Frames' vtables are counted from the table's end, where a checked build has one more. */
    if (kind == KEY_FRAME && blend->base->value[constant_frames_have_vtables] && blend->is_checked)
        shift = -1;
    if (placed)
        blend->result->value[key] += (uint64_t)shift;
    else
        layout_drop(blend->result, key);
}

static void place_follower(struct blend *blend, const struct follower *follower)
{
    const struct layout *base = blend->base;
    enum layout_key key = follower->key;
    bool is_count = key == EEClass_m_NumInstanceFields || key == EEClass_m_NumStaticFields;
    /* Up to .NET 8 the counts of fields lie behind the class, and not in it. Later, a handle table's lock comes last.
     */
    bool stays = (is_count && base->has[EEClass_m_cbFixedEEClassFields]) ||
                 (key == HandleTable_pSegmentList && base->value[key] < base->value[ThreadStore_m_ThreadList]);
    if (!base->has[key] || blend->known.has[key])
        return;
    if (!in_both(base, blend->result, follower->anchor))
        layout_drop(blend->result, key);
    else
        layout_set(blend->result, key,
                   base->value[key] + (stays ? 0 : (uint64_t)shift_of(base, blend->result, follower->anchor)));
}

static void place_members(struct blend *blend)
{
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++)
        blend->anything_moved |= layout_keys[key].kind == KEY_MEMBER && in_both(blend->base, &blend->known, key) &&
                                 shift_of(blend->base, &blend->known, key);
    blend->is_checked = blend->anything_moved && (blend->known.has[EEClass_m_szDebugClassName] ||
                                                  blend->known.has[MethodDesc_m_pszDebugMethodName]);
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++) {
        if (blend->known.has[key] && layout_keys[key].kind != KEY_FRAME)
            layout_set(blend->result, key, blend->known.value[key]);
        else if (blend->base->has[key])
            place_by_neighbours(blend, key);
    }
    for (size_t i = 0; blend->is_checked && i < COUNT_OF(BEHIND_A_DEBUG_MEMBER); i++) {
        enum layout_key key = BEHIND_A_DEBUG_MEMBER[i];
        if (blend->result->has[key] && !blend->known.has[key])
            blend->result->value[key] += DEBUG_POINTER_SIZE;
    }
    for (size_t i = 0; i < COUNT_OF(FOLLOWERS); i++)
        place_follower(blend, &FOLLOWERS[i]);
}

static void set_addresses(const struct layout *known, struct layout *layout)
{
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++) {
        enum layout_key_kind kind = layout_keys[key].kind;
        /* Where Frames have identifiers, a symbol's vtable is not what a Frame starts with. */
        bool fits = (known->value[key] > UINT16_MAX) == (layout->value[constant_frames_have_vtables] != 0);
        if (known->has[key] && (kind == KEY_GLOBAL || (kind == KEY_FRAME && fits)))
            layout_set(layout, key, known->value[key]);
    }
}

bool layout_blend(const struct layout_facts *facts, struct process *process, struct layout *layout)
{
    struct layout base;
    struct blend blend = {.base = &base, .known = dac_table_unbind(facts->dac_table, &facts->known), .result = layout};
    if (!choose_base(facts, &blend.known, process, &base))
        return false;
    *layout = base;
    place_members(&blend);
    /* A wrong offset here would look like a lost lock, and releases differ in it. */
    if (facts->known.major != base.major && !facts->known.has[ThreadStore_m_HoldingThread]) {
        layout_drop(layout, ThreadStore_m_HoldingThread);
        layout_drop(layout, ThreadStore_m_holderthreadid);
    }
    dac_table_bind(facts->dac_table, process, layout);
    set_addresses(&facts->known, layout);
    layout->major = facts->known.major;
    return true;
}
