#include "target/memory/holder_path.h"

#include "base/budgets.h"

enum {
    LONGEST_CYCLE = 4,
    COLLECTION_DEPTH = 2, /* objects between a library's collection and its items */
};

/* NULL unless the step goes through a field that means something to a reader. */
static const struct field_label *telling_field(struct ownership *ownership, struct step step)
{
    const struct field_label *field = step_field(ownership, step);
    bool telling = field->origin == ORIGIN_APPLICATION || !kind_facts(ownership, step.from)->is_container;
    return field->name && telling ? field : NULL;
}

static void cut_at_first_node(struct ownership *ownership, place_list *places)
{
    const uint32_t *kinds = ownership->heap.kinds;
    uint32_t kind = kinds[*vector_last(places)];
    if (kind_facts(ownership, kind)->is_container)
        return;
    size_t first = 0;
    while (kinds[places->items[first]] != kind)
        first++;
    places->count = first + 1;
}

/* The last fields of a path: indices into it, or the root's index where there is none. */
struct last_fields {
    size_t application, library;
};

static struct last_fields find_last_fields(struct ownership *ownership, struct holder_path *path)
{
    struct last_fields last = {0};
    for (size_t i = 0; i < path->places.count; i++) {
        struct step step = step_to(ownership, path->places.items[i]);
        const struct field_label *field = telling_field(ownership, step);
        if (kind_facts(ownership, step.kind)->label)
            path->root = last.application = last.library = i;
        else if (field && field->origin == ORIGIN_APPLICATION)
            last.application = last.library = i;
        else if (field)
            last.library = i;
    }
    return last;
}

static void append_part(struct text *name, const char *part)
{
    text_format(name, "%s%s", name->length ? " -> " : "", part);
}

/* Whether the fields after the application's last one only lead into the one collection that it holds. */
static bool ends_at_application(struct ownership *ownership, const struct holder_path *path, struct last_fields last,
                                uint64_t bytes)
{
    const struct retained_heap *heap = &ownership->heap;
    const uint32_t *places = path->places.items;
    size_t outer = last.application;
    if (last.library == outer)
        return true;
    if (outer == path->root && kind_facts(ownership, heap->kinds[places[outer]])->origin == ORIGIN_APPLICATION)
        outer++; /* the static's object may have other holders too */
    uint64_t inner = retained_size(heap, places[last.library]);
    return dominates(heap, places[outer], places[last.library]) &&
           (last.library - outer <= COLLECTION_DEPTH ||
            (inner > bytes ? inner : bytes) >= retained_size(heap, places[outer]) / 5 * 4);
}

/*
 * A name has up to three parts: the root, the application's last field, and a library's last field after that. The root
 * is left out where it is just one of the framework's many ways to the application's object.
 */
struct holder_path holder_path_to(struct ownership *ownership, uint32_t place, uint64_t bytes,
                                  const struct step *last_step)
{
    const struct retained_heap *heap = &ownership->heap;
    struct holder_path path = {.places = path_to(ownership, place)};
    const struct field_label *extra =
        last_step && last_step->from != last_step->kind ? telling_field(ownership, *last_step) : NULL;
    cut_at_first_node(ownership, &path.places);
    struct last_fields last = find_last_fields(ownership, &path);
    const uint32_t *places = path.places.items;
    path.field = ends_at_application(ownership, &path, last, bytes) ? last.application : last.library;
    const struct kind_facts *root = kind_facts(ownership, heap->kinds[places[path.root]]);
    struct text name = {0};
    if (root->origin == ORIGIN_APPLICATION ||
        (last.application == path.root && (path.field == path.root || dominates(heap, places[path.root], place))))
        append_part(&name, root->name);
    path.named_from_root = name.length;
    path.of_application = (root->origin == ORIGIN_APPLICATION && root->label->kind != LABEL_STACK) ||
                          last.application != path.root || (extra && extra->origin == ORIGIN_APPLICATION);
    if (last.application != path.root)
        append_part(&name, step_field(ownership, step_to(ownership, places[last.application]))->name);
    if (extra)
        append_part(&name, extra->name);
    else if (path.field != last.application)
        append_part(&name, step_field(ownership, step_to(ownership, places[path.field]))->name);
    path.name = text_finish(&name, &ownership->arena);
    return path;
}

/* An instance of a collectible type, or one of reflection's objects, which lead on to the LoaderAllocator. */
static bool belongs_to_context(struct ownership *ownership, uint32_t place)
{
    uint32_t kind = ownership->heap.kinds[place];
    const struct heap_type *type = type_of_kind(&ownership->heap, kind);
    const char *name = kind_facts(ownership, kind)->name;
    return type && (map_has(&ownership->heap.graph.links.keeper_of_type, type->method_table) ||
                    starts_with(name, "System.RuntimeType") || starts_with(name, "System.Reflection."));
}

struct holder_path holder_path_into(struct ownership *ownership, uint32_t allocator)
{
    place_list places = path_to(ownership, allocator);
    size_t inside = 0;
    while (inside + 1 < places.count && !belongs_to_context(ownership, places.items[inside]))
        inside++;
    struct holder_path path = holder_path_to(ownership, places.items[inside], 0, NULL);
    vector_free(&path.places);
    path.places = places;
    return path;
}

void list_step(struct ownership *ownership, struct step step, string_list *steps)
{
    const struct kind_facts *to = kind_facts(ownership, step.kind), *from = kind_facts(ownership, step.from);
    const struct field_label *field = telling_field(ownership, step);
    const char *name = to->label ? to->name : field ? field->name : NULL;
    if (!to->label && !field && !step.slot && !from->label && !from->is_array)
        name = strcmp(to->name, "System.Reflection.LoaderAllocator") == 0
                   ? arena_format(&ownership->arena, "%s, of a collectible type", from->name)
                   : arena_format(&ownership->arena, "a dependent handle of %s", from->name);
    for (size_t i = steps->count; name && i-- > 0 && steps->count - i <= LONGEST_CYCLE;)
        if (strcmp(steps->items[i], name) == 0)
            return;
    if (name && steps->count < MAX_HOLDER_PATH)
        vector_push(steps, name);
}

void holder_path_list(struct ownership *ownership, const struct holder_path *path, string_list *steps)
{
    vector_each (place, &path->places)
        list_step(ownership, step_to(ownership, *place), steps);
}
