#include "target/memory/holder_kinds.h"

#include "clr/objects/field.h"

enum {
    MANY_ITEMS = 1000,
    LEAST_LIMIT = 10,
    ENDS_OF_A_LIST = 2, /* which can lie in other branches than its middle */
    NEAR_STEPS = 8,     /* how far before a pile the type that manages it may stand */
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
static bool is_plain_array(struct ownership *ownership, const struct holder_path *path, const struct branch *pile,
                           const struct branch *above)
{
    const place_list *places = &path->places;
    bool at_root = path->field == path->root;
    struct step step = step_to(ownership, places->items[path->field]);
    enum code_origin origin = at_root ? kind_facts(ownership, step.kind)->origin : step_field(ownership, step)->origin;
    size_t array = path->field + at_root;
    struct array read;
    /* With many items in a field's array, it is likelier to be a collection of the application's own. */
    return origin == ORIGIN_APPLICATION && array < places->count && places->count - array <= 2 &&
           (places->count - array == 1 ? pile : above)->count == 1 && (at_root || pile->count < MANY_ITEMS) &&
           array_read(ownership->target->clr, object_at_place(&ownership->heap, places->items[array]), &read) &&
           pile->count <= read.count;
}

static bool names_a_limit(const struct field *field)
{
    return field->storage != FIELD_THREAD_STATIC && field->name &&
           (field->element == ELEMENT_I4 || field->element == ELEMENT_I8) &&
           (strcasestr(field->name, "capacity") || strcasestr(field->name, "max") || strcasestr(field->name, "limit"));
}

/* The application's own cache is full if it has a field such as `capacity` that equals the number of its items. */
static bool is_at_its_limit(struct ownership *ownership, const struct holder_path *path, uint64_t count)
{
    struct clr *clr = ownership->target->clr;
    uint32_t place = path->places.items[path->field];
    if (count < LEAST_LIMIT || step_field(ownership, step_to(ownership, place))->origin != ORIGIN_APPLICATION)
        return false;
    uint64_t owner = object_at_place(&ownership->heap, ownership->heap.tree.referrer[place]), limit;
    vector_each (field, clr_fields(clr, object_method_table(clr, owner)))
        if (names_a_limit(field) && value_read(clr, field_value(clr, field, object_data(owner)), &limit) &&
            limit - count <= ENDS_OF_A_LIST)
            return true;
    return false;
}

/* Buffers in a collection that the application itself calls a pool. */
static bool is_own_pool(struct ownership *ownership, const struct holder_path *path, const struct branch *items)
{
    const struct heap_type *type = type_of_kind(&ownership->heap, items->step.kind);
    return path->of_application && strcasestr(path->name, "pool") &&
           kind_facts(ownership, items->step.kind)->is_array && type && !type->run_count;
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
    if (kind == HOLDER_POOL || is_own_pool(ownership, path, &branches[items]))
        return HOLDER_POOL;
    return is_plain_array(ownership, path, &branches[pile], &branches[branches[pile].parent]) ||
                   is_at_its_limit(ownership, path, branches[pile].count)
               ? HOLDER_BOUNDED
               : kind;
}
