#include "target/memory/ownership.h"

static bool heap_is_readable(struct target *target, struct error *error)
{
    if (!target->heap)
        return fail(error, "%s", target->runtime_image ? target->runtime_problem.message : "no .NET runtime was found");
    const struct gc_heap *shape = heap_shape(target->heap);
    if (!shape->saved)
        return fail(error, "%s", shape->problem);
    return !shape->moving_objects || fail(error, "a GC was moving objects, so references cannot be followed");
}

static bool build_tree(struct ownership *ownership)
{
    struct object_set objects = object_set_create(ownership->scan, ALL_OBJECTS);
    struct graph_links links = {0};
    ownership->has_handles = heap_handles(ownership->target->heap, &ownership->handles);
    ownership->labels = label_roots(ownership->target, &ownership->handles, &objects, &ownership->arena, &links);
    return heap_graph_init(&ownership->heap.graph, ownership->scan, objects, links) &&
           retained_heap_compute(&ownership->heap);
}

struct ownership *ownership_create(struct target *target, const struct ownership_options *options, struct error *error)
{
    if (!heap_is_readable(target, error))
        return NULL;
    struct ownership *ownership = allocate(1, sizeof *ownership);
    ownership->target = target;
    ownership->scan = heap_scan_create(target->heap, options->progress);
    ownership->heap.store.budget = options->memory_budget ? options->memory_budget : big_default_budget();
    if (!build_tree(ownership)) {
        fail(error, "the work was stopped, or the heap has more than four billion objects or references");
        ownership_free(ownership);
        return NULL;
    }
    ownership->kinds = allocate(ownership->labels.count + ownership->heap.types.count, sizeof *ownership->kinds);
    return ownership;
}

void ownership_free(struct ownership *ownership)
{
    if (!ownership)
        return;
    retained_heap_free(&ownership->heap);
    heap_scan_free(ownership->scan);
    vector_free(&ownership->handles);
    vector_free(&ownership->labels);
    arena_free(&ownership->arena);
    map_free(&ownership->fields);
    free(ownership->kinds);
    free(ownership);
}

const struct kind_facts *kind_facts(struct ownership *ownership, uint32_t kind)
{
    struct kind_facts *facts = &ownership->kinds[kind];
    if (facts->name)
        return facts;
    if (kind < ownership->labels.count) {
        const struct root_label *label = &ownership->labels.items[kind];
        *facts = (struct kind_facts){label->name, label, .origin = label->origin};
        return facts;
    }
    const struct heap_type *type = type_of_kind(&ownership->heap, kind);
    struct type_label label = label_type(ownership->target, type ? type->method_table : 0);
    *facts = (struct kind_facts){
        .name = label.name,
        .origin = label.origin,
        .state_machine = label.state_machine,
        .is_array = label.is_array,
        .is_delegate = label.is_delegate,
        .is_container = label.is_array || label.is_delegate || starts_with(label.name, "System.Collections."),
    };
    return facts;
}

struct step step_to(const struct ownership *ownership, uint32_t place)
{
    const struct retained_heap *heap = &ownership->heap;
    return (struct step){heap->kinds[heap->tree.referrer[place]], heap->kinds[place], heap->entries[place].slot};
}

const struct field_label *step_field(struct ownership *ownership, struct step step)
{
    static const struct field_label NONE;
    const struct heap_type *type = type_of_kind(&ownership->heap, step.from);
    if (!type || !step.slot || step.slot == MOST_SLOTS)
        return &NONE;
    uint64_t key = (uint64_t)step.from << 16 | step.slot;
    struct field_label *label = map_get(&ownership->fields, key);
    if (!label) {
        label = arena_new(&ownership->arena, struct field_label);
        *label = label_field(ownership->target, type->method_table, 8 * (uint64_t)step.slot, &ownership->arena);
        map_put(&ownership->fields, key, label);
    }
    return label;
}

place_list path_to(const struct ownership *ownership, uint32_t place)
{
    const uint32_t *referrer = ownership->heap.tree.referrer;
    place_list path = {0};
    for (uint32_t at = place; at; at = referrer[at])
        path.count++;
    path.items = allocate(path.capacity = path.count, sizeof *path.items);
    for (size_t i = path.count; i-- > 0; place = referrer[place])
        path.items[i] = place;
    return path;
}

uint8_t *root_tiers(const struct ownership *ownership)
{
    const struct dominator_tree *tree = &ownership->heap.tree;
    uint8_t *tiers = memset(allocate(tree->count, sizeof *tiers), ROOT_TIERS, tree->count);
    tiers[0] = TIER_LASTING;
    for (uint32_t place = 1; place < tree->count; place++) {
        uint32_t known = place;
        while (tiers[known] == ROOT_TIERS && tree->referrer[known])
            known = tree->referrer[known];
        if (tiers[known] == ROOT_TIERS)
            tiers[known] = (uint8_t)ownership->labels.items[ownership->heap.kinds[known]].tier;
        for (uint32_t at = place; at != known; at = tree->referrer[at])
            tiers[at] = tiers[known];
    }
    return tiers;
}

/* Every dominator lies on every path, so also on the shortest. */
place_list dominators_of(const struct ownership *ownership, uint32_t place)
{
    place_list dominators = {0};
    for (uint32_t at = place; at; at = ownership->heap.tree.referrer[at])
        if (dominates(&ownership->heap, at, place))
            vector_push(&dominators, at);
    vector_push(&dominators, 0);
    return dominators;
}

static int compare_retained(const void *left, const void *right, void *heap)
{
    uint32_t one = *(const uint32_t *)left, other = *(const uint32_t *)right;
    int order = compare_u64(retained_size(heap, other), retained_size(heap, one));
    return order ? order : compare_u64(one, other);
}

place_list children_of(const struct ownership *ownership, uint32_t place)
{
    const uint32_t *end = ownership->heap.tree.end;
    place_list children = {0};
    for (uint32_t child = place + 1; child < end[place]; child = end[child])
        vector_push(&children, child);
    if (children.count)
        qsort_r(children.items, children.count, sizeof *children.items, compare_retained, (void *)&ownership->heap);
    return children;
}
