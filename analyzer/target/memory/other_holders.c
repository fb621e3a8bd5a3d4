#include "target/memory/other_holders.h"

#include "target/memory/holder_path.h"

enum {
    LEAST_SHARE = 50, /* one part in so many of the live heap */
    MOST_REFERRERS = 16,
    MOST_NAMES = 3,
};

struct referrer {
    uint32_t place;
    struct step step;
};

struct referrers {
    struct referrer items[MOST_REFERRERS];
    size_t count;
    bool by_owner;
};

/* A static, or a plain field outside the core library. */
static bool is_owner(struct ownership *ownership, struct step step)
{
    const struct kind_facts *from = kind_facts(ownership, step.from);
    const struct field_label *field = step_field(ownership, step);
    if (from->label)
        return from->label->kind == LABEL_STATIC;
    return field->name && !field->is_struct && !from->is_container && from->origin != ORIGIN_CORE_LIBRARY;
}

static void note_edges(struct ownership *ownership, const struct map *wanted, struct edge_walk *walk, uint32_t node,
                       const struct typed_object *object)
{
    const struct retained_heap *heap = &ownership->heap;
    uint32_t from = heap->tree.place[node];
    if (from == NO_PLACE)
        return;
    for (edge_walk_start(&heap->graph, walk, node, object); edge_walk_next(&heap->graph, walk);) {
        struct referrers *found = map_get(wanted, walk->to);
        uint32_t to = found ? heap->tree.place[walk->to] : 0;
        if (!found || found->count == MOST_REFERRERS || dominates(heap, to, from))
            continue;
        bool in_field = object && !object->type->component_size && walk->offset / 8 < MOST_SLOTS;
        struct step step = {heap->kinds[from], heap->kinds[to], in_field ? (uint16_t)(walk->offset / 8) : 0};
        if (found->by_owner ? is_owner(ownership, step) : from != heap->tree.referrer[to])
            found->items[found->count++] = (struct referrer){from, step};
    }
}

static void find_referrers(struct ownership *ownership, const struct map *wanted)
{
    struct heap_scan *scan = ownership->scan;
    struct edge_walk walk = {0};
    uint32_t node;
    for (node = 1; node < ownership->labels.count; node++)
        note_edges(ownership, wanted, &walk, node, NULL);
    for (size_t i = 0; i < scan->pieces.count && !heap_scan_interrupted(scan, i, scan->pieces.count); i++)
        for (struct heap_cursor *cursor = heap_scan_revisit(scan, i); heap_cursor_next(cursor);)
            vector_each (object, cursor)
                if (heap_graph_node(&ownership->heap.graph, object->address, &node))
                    note_edges(ownership, wanted, &walk, node, object);
}

static bool is_passing_root(struct ownership *ownership, const place_list *path)
{
    return ownership->labels.items[ownership->heap.kinds[path->items[0]]].tier != TIER_LASTING;
}

static bool passes_through(const struct ownership *ownership, uint32_t place, uint32_t through)
{
    while (place && place != through)
        place = ownership->heap.tree.referrer[place];
    return place;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Whether one name is the other, or the other with further fields. */
static bool continues(const char *name, const char *start)
{
    return starts_with(name, start) && (!name[strlen(start)] || name[strlen(start)] == ' ');
}

/* The length of the steps with which both names start, up to their last common arrow. */
static size_t common_steps(const char *one, const char *other)
{
    size_t length = 0;
    for (size_t i = 0; one[i] && one[i] == other[i]; i++)
        if (i >= strlen(" ->") && starts_with(one + i - strlen(" ->"), " -> "))
            length = i + 1;
    return length;
}

/* The names are sorted, so that two piles with the same holders get the same name whichever is nearer. */
static const char *join_names(struct ownership *ownership, const struct shared_object *object,
                              const struct referrers *referrers)
{
    place_list own = path_to(ownership, object->place);
    string_list names = {0};
    vector_push(&names, object->name);
    vector_each (referrer, referrers) {
        struct holder_path path = holder_path_to(ownership, referrer->place, 0, &referrer->step);
        bool wanted = names.count < MOST_NAMES && (path.of_application || !object->only_application) &&
                      !passes_through(ownership, referrer->place, object->place) &&
                      (is_passing_root(ownership, &own) || !is_passing_root(ownership, &path.places));
        vector_each (name, &names)
            wanted = wanted && !continues(*name, path.name) && !continues(path.name, *name);
        if (wanted)
            vector_push(&names, path.name);
        vector_free(&path.places);
    }
    vector_sort(&names, compare_names);
    struct text joined = {0};
    vector_each (name, &names)
        text_format(&joined, "%s%s", joined.length ? " and " : "",
                    *name + (joined.length ? common_steps(name[-1], *name) : 0));
    vector_free(&names);
    vector_free(&own);
    return text_finish(&joined, &ownership->arena);
}

static const char *name_owner(struct ownership *ownership, const struct shared_object *object,
                              const struct referrers *owners)
{
    if (!owners->count)
        return object->name;
    const char *field = step_field(ownership, owners->items->step)->name;
    return field ? field : kind_facts(ownership, owners->items->step.from)->name;
}

void name_other_holders(struct ownership *ownership, struct shared_object *objects, size_t count)
{
    const struct retained_heap *heap = &ownership->heap;
    struct referrers *referrers = allocate(count, sizeof *referrers);
    struct map wanted = {0}; /* by node */
    for (size_t i = 0; i < count; i++) {
        referrers[i].by_owner = objects[i].by_owner;
        if (objects[i].place && objects[i].retained >= heap->total.live / LEAST_SHARE)
            map_put(&wanted, heap->tree.node[objects[i].place], &referrers[i]);
    }
    if (wanted.count)
        find_referrers(ownership, &wanted);
    for (size_t i = 0; i < count; i++) {
        const struct referrers *found = map_get(&wanted, heap->tree.node[objects[i].place]);
        if (found)
            objects[i].name = (objects[i].by_owner ? name_owner : join_names)(ownership, &objects[i], found);
    }
    map_free(&wanted);
    free(referrers);
}
