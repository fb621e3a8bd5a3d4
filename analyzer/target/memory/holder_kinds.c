#include "target/memory/holder_kinds.h"

#include "clr/objects/field.h"

enum {
    MANY_ITEMS = 1000,
    NEAR_STEPS = 8, /* how far before a pile the type that manages it may stand */
};

/* The types of a pile's members, by the start of their names. */
static const struct {
    const char *prefix;
    enum holder_kind kind;
} MEMBERS[] = {
    {"System.Threading.TimerQueueTimer", HOLDER_TIMERS},
    {"System.Threading.CancellationTokenSource+CallbackNode", HOLDER_REGISTRATIONS},
    {"System.Threading.SemaphoreSlim+TaskNode", HOLDER_TASKS},
    {"System.Runtime.CompilerServices.AsyncTaskMethodBuilder<", HOLDER_TASKS},
    {"System.Threading.Tasks.", HOLDER_TASKS},
};

static const char *const POOLS[] = {
    "System.Buffers.ArrayPool<",
    "System.Buffers.SharedArrayPool<",
    "System.Buffers.TlsOverPerCoreLockedStacksArrayPool<",
    "System.Buffers.ConfigurableArrayPool<",
    "System.Buffers.PinnedBlockMemoryPool",
    "Microsoft.AspNetCore.PinnedBlockMemoryPool",
    "Microsoft.Extensions.ObjectPool.",
    "Microsoft.IO.RecyclableMemoryStreamManager",
};

static const char *const BOUNDED[] = {"System.Threading.Channels.BoundedChannel<", "System.Collections.Frozen."};

const char *holder_kind_name(enum holder_kind kind)
{
    static const char *const NAMES[] = {"collection", "cache",   "event-handlers",  "timers", "token-registrations",
                                        "tasks",      "handles", "finalizer-queue", "pool",   "bounded"};
    return NAMES[kind];
}

static bool starts_with_any(const char *name, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (starts_with(name, prefixes[i]))
            return true;
    return false;
}

static bool has_size_limit(struct ownership *ownership, uint32_t cache)
{
    struct clr *clr = ownership->target->clr;
    struct value options = object_field(clr, object_at_place(&ownership->heap, cache), "_options");
    uint64_t limit;
    return value_read(clr, value_field(clr, options, "_sizeLimit"), &limit) && (int64_t)limit >= 0;
}

/* By the last few objects before the pile, back to the last one of the application's own. */
static enum holder_kind kind_of_manager(struct ownership *ownership, const struct holder_path *path)
{
    const place_list *places = &path->places;
    for (size_t i = places->count; i-- > 0 && places->count - i <= NEAR_STEPS;) {
        struct step step = step_to(ownership, places->items[i]);
        const char *name = kind_facts(ownership, step.kind)->name, *field = step_field(ownership, step)->name;
        if (starts_with_any(name, POOLS, COUNT_OF(POOLS)) || (field && starts_with_any(field, POOLS, COUNT_OF(POOLS))))
            return HOLDER_POOL;
        if (starts_with_any(name, BOUNDED, COUNT_OF(BOUNDED)))
            return HOLDER_BOUNDED;
        if (strcmp(name, "Microsoft.Extensions.Caching.Memory.MemoryCache") == 0)
            return has_size_limit(ownership, places->items[i]) ? HOLDER_BOUNDED : HOLDER_CACHE;
        if (step_field(ownership, step)->origin == ORIGIN_APPLICATION)
            break;
    }
    return strcasestr(path->name, "cache") ? HOLDER_CACHE : HOLDER_COLLECTION;
}

/* An array that the application holds itself has had its length from the start, unlike the one inside a List. */
static bool is_plain_array(struct ownership *ownership, const struct holder_path *path, const struct branch *pile)
{
    const place_list *places = &path->places;
    bool at_root = path->field == path->root;
    struct step step = step_to(ownership, places->items[path->field]);
    enum code_origin origin = at_root ? kind_facts(ownership, step.kind)->origin : step_field(ownership, step)->origin;
    size_t array = path->field + at_root;
    struct array read;
    /* With many items in a field's array, it is likelier to be a collection of the application's own. */
    return origin == ORIGIN_APPLICATION && array < places->count && places->count - array <= 2 &&
           (at_root || pile->count < MANY_ITEMS) &&
           array_read(ownership->target->clr, object_at_place(&ownership->heap, places->items[array]), &read) &&
           pile->count <= read.count;
}

enum holder_kind classify_holder(struct ownership *ownership, const struct branch *branches,
                                 const struct holder_path *path, uint32_t pile, uint32_t items)
{
    const place_list *places = &path->places;
    enum label_kind root = ownership->labels.items[ownership->heap.kinds[places->items[path->root]]].kind;
    if (root == LABEL_FINALIZER_QUEUE)
        return HOLDER_FINALIZER;
    if (root == LABEL_HANDLES && places->count <= 2 && branches[pile].count > 1)
        return HOLDER_HANDLES;
    const struct kind_facts *member = kind_facts(ownership, branches[pile].step.kind);
    for (size_t i = 0; i < COUNT_OF(MEMBERS) && branches[pile].count > 1; i++)
        if (starts_with(member->name, MEMBERS[i].prefix))
            return MEMBERS[i].kind;
    if (member->is_delegate && places->count > 2 &&
        kind_facts(ownership, ownership->heap.kinds[places->items[places->count - 3]])->is_delegate)
        return HOLDER_EVENT;
    enum holder_kind kind = kind_of_manager(ownership, path);
    /* What a pooled buffer still refers to is no idle memory: it was returned without being cleared. */
    const struct kind_facts *item = kind_facts(ownership, branches[items].step.kind);
    if (kind == HOLDER_POOL && !item->is_array && item->origin == ORIGIN_APPLICATION &&
        kind_facts(ownership, branches[items].step.from)->is_array && branches[items].count >= MANY_ITEMS)
        return HOLDER_COLLECTION;
    return kind != HOLDER_POOL && is_plain_array(ownership, path, &branches[pile]) ? HOLDER_BOUNDED : kind;
}
