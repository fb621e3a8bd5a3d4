#include "target/memory/root_labels.h"

#include "target/memory/load_contexts.h"
#include "target/roots.h"
#include "target/stacks.h"

struct labelling {
    struct target *target;
    const struct object_set *objects;
    struct arena *arena;
    struct graph_links *links;
    label_list labels;
    struct map label_by_key; /* a key is a method, or the address of a constant name */
};

const char *label_kind_name(enum label_kind kind)
{
    static const char *const NAMES[] = {"root",    "static", "thread-static",  "handle",
                                        "runtime", "stack",  "finalizer-queue"};
    return NAMES[kind];
}

static void add_link(struct labelling *labelling, uint64_t from, uint64_t to, enum tier tier)
{
    vector_push(&labelling->links->all, (struct graph_link){from, to, tier});
}

static uint64_t add_label(struct labelling *labelling, struct root_label label)
{
    vector_push(&labelling->labels, label);
    return label_end((uint32_t)labelling->labels.count - 1);
}

static uint64_t label_with_key(struct labelling *labelling, uint64_t key, struct root_label label)
{
    uint64_t end = map_get_address(&labelling->label_by_key, key);
    if (!end) {
        end = add_label(labelling, label);
        map_put_address(&labelling->label_by_key, key, end);
        add_link(labelling, label_end(0), end, label.tier);
    }
    return end;
}

static uint64_t label_named(struct labelling *labelling, enum label_kind kind, const char *name)
{
    enum tier tier = kind == LABEL_FINALIZER_QUEUE ? TIER_FINALIZER : kind == LABEL_STACK ? TIER_STACKS : TIER_LASTING;
    return label_with_key(labelling, (uintptr_t)name, (struct root_label){kind, name, ORIGIN_NONE, tier});
}

/* A static's label takes the place of its slot in the runtime's array. A collectible type's is held only by that. */
static void link_statics(struct labelling *labelling, const static_slots *slots, bool of_application)
{
    struct heap *heap = labelling->target->heap;
    const char *previous = NULL;
    uint64_t label = 0;
    vector_each (slot, slots) {
        uint64_t array = object_set_holder(heap, labelling->objects, slot->address);
        if (!array || array == slot->address || (slot->field.origin == ORIGIN_APPLICATION) != of_application ||
            !map_add(&labelling->links->replaced_slots, slot->address))
            continue;
        if (slot->field.name != previous) {
            /* A ThreadLocal's values are better known by whoever holds the ThreadLocal. */
            enum tier tier =
                starts_with(slot->field.name, "System.Threading.ThreadLocal<") ? TIER_STACKS : TIER_LASTING;
            label = add_label(labelling, (struct root_label){slot->of_thread ? LABEL_THREAD_STATIC : LABEL_STATIC,
                                                             slot->field.name, slot->field.origin, tier});
            if (!slot->collectible)
                add_link(labelling, label_end(0), label, tier);
        }
        previous = slot->field.name;
        if (slot->collectible)
            add_link(labelling, array, label, TIER_LASTING);
        map_add(&labelling->links->replaced_slots, array);
        add_link(labelling, label, dump_u64_or_zero(labelling->target->dump, slot->address), TIER_LASTING);
    }
}

/* The runtime keeps its tables of objects in arrays on the pinned heap. */
static bool is_runtime_table(struct labelling *labelling, uint64_t address)
{
    struct heap *heap = labelling->target->heap;
    const struct heap_segment *segment = gc_heap_segment_at(heap_shape(heap), address);
    struct typed_object object;
    return segment && segment->generation == GENERATION_PINNED && typed_object_read(heap, address, &object) &&
           object.type->run_count;
}

static uint64_t label_of_handle(struct labelling *labelling, const struct root *root)
{
    if (is_runtime_table(labelling, root->value))
        return label_named(labelling, LABEL_RUNTIME, "the runtime's table of interned strings and statics");
    bool pinned = root->handle_kind == HANDLE_PINNED || root->handle_kind == HANDLE_ASYNC_PINNED;
    return label_named(labelling, LABEL_HANDLES,
                       pinned ? "the table of pinned handles" : "the table of strong handles");
}

static uint64_t label_of_frame(struct labelling *labelling, const struct frame *frame)
{
    if (!frame || !frame->method)
        return label_named(labelling, LABEL_STACK, "a native frame");
    struct root_label label = {LABEL_STACK, NULL, ORIGIN_NONE, TIER_STACKS};
    if (!map_has(&labelling->label_by_key, frame->method)) {
        const char *method = frame_place(labelling->target, frame, false).name;
        label.name = arena_format(labelling->arena, "a local of %s", method ? method : "?");
        label.origin = frame_origin(labelling->target, frame);
    }
    return label_with_key(labelling, frame->method, label);
}

/* Only the outermost frame that has an object counts as holding it, since the inner ones were passed it. */
static void link_stack_roots(struct labelling *labelling, const root_list *roots)
{
    struct map last_thread = {0};
    for (size_t i = roots->count; i-- > 0;) {
        const struct root *root = &roots->items[i];
        if (root->kind != ROOT_STACK && root->kind != ROOT_REGISTER)
            continue;
        uint64_t object = object_set_holder(labelling->target->heap, labelling->objects, root->value);
        if (!object || map_get(&last_thread, object) == root->thread)
            continue;
        map_put(&last_thread, object, root->thread);
        add_link(labelling, label_of_frame(labelling, root_frame(labelling->target, root)), object, TIER_STACKS);
    }
    map_free(&last_thread);
}

static void link_other_roots(struct labelling *labelling, const root_list *roots)
{
    vector_each (root, roots) {
        uint64_t label = 0;
        if (root->kind == ROOT_HANDLE)
            label = label_of_handle(labelling, root);
        else if (root->kind == ROOT_THREAD_STATICS)
            label = label_named(labelling, LABEL_RUNTIME, "the table of thread statics");
        else if (root->kind == ROOT_FINALIZER_QUEUE)
            label = label_named(labelling, LABEL_FINALIZER_QUEUE, "the finalizer queue");
        if (label && root->value % 8 == 0)
            add_link(labelling, label, root->value, TIER_LASTING);
    }
}

/* A method of a collectible type keeps its LoaderAllocator alive while it runs. */
static void link_running_code(struct labelling *labelling)
{
    struct target *target = labelling->target;
    vector_each (thread, &target->threads) {
        vector_each (frame, &thread_stack(target, thread)->frames) {
            uint64_t keeper = frame_keeper(target, &labelling->links->keeper_of_type, frame);
            if (keeper)
                add_link(labelling, label_of_frame(labelling, frame), keeper, TIER_STACKS);
        }
    }
}

label_list label_roots(struct target *target, const handle_list *handles, const struct object_set *objects,
                       struct arena *arena, struct graph_links *links)
{
    struct labelling labelling = {target, objects, arena, .links = links};
    add_label(&labelling, (struct root_label){LABEL_ROOT, "live objects", ORIGIN_NONE, TIER_LASTING});
    /* Of two paths of equal length, the one from the earlier root is shown. */
    static_slots slots = list_static_slots(target, arena);
    link_statics(&labelling, &slots, true);
    link_statics(&labelling, &slots, false);
    root_list roots = target_roots(target, handles, true);
    link_other_roots(&labelling, &roots);
    links->keeper_of_type = collectible_types(target, handles);
    if (links->keeper_of_type.count)
        link_running_code(&labelling);
    link_stack_roots(&labelling, &roots);
    vector_each (handle, handles)
        if (handle->kind == HANDLE_DEPENDENT && handle->object % 8 == 0 && handle->data % 8 == 0)
            add_link(&labelling, handle->object, handle->data, TIER_LASTING);
    links->label_count = (uint32_t)labelling.labels.count;
    vector_free(&slots);
    vector_free(&roots);
    map_free(&labelling.label_by_key);
    return labelling.labels;
}
