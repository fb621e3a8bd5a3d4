#include "target/memory/holders.h"

#include "base/budgets.h"
#include "clr/objects/field.h"
#include "target/memory/holder_kinds.h"
#include "target/memory/other_holders.h"

enum {
    MANY = 8,          /* members, from which on a branch counts as a collection's items */
    LEAST_SHARE = 200, /* a holder retains at least one part in so many of the live heap */
    ITEM_SEARCH_DEPTH = 8,
    STEPS_SHOWN = 4,
};

struct search {
    struct ownership *ownership;
    const struct branch *branches;
    uint64_t least;
    place_list piles;
    holder_list holders;
};

static const char TIMER_QUEUE[] = "System.Threading.TimerQueue";

/* Any one timer leads to all others through the queue's list, so the path to them says nothing about their holder. */
static bool is_timer_list(struct search *search, uint32_t pile)
{
    struct step step = search->branches[pile].step;
    return search->branches[pile].count > 1 &&
           starts_with(kind_facts(search->ownership, step.from)->name, TIMER_QUEUE) &&
           strcmp(kind_facts(search->ownership, step.kind)->name, "System.Threading.TimerQueueTimer") == 0;
}

/* Any one registration with a cancellation token leads to all others too. They belong to the token's source. */
static uint32_t token_source_of(struct search *search, uint32_t pile)
{
    const struct retained_heap *heap = &search->ownership->heap;
    const struct branch *branch = &search->branches[pile];
    struct clr *clr = search->ownership->target->clr;
    if (branch->count < MANY || strcmp(kind_facts(search->ownership, branch->step.kind)->name,
                                       "System.Threading.CancellationTokenSource+CallbackNode") != 0)
        return NO_PLACE;
    struct value registrations = object_field(clr, object_at_place(heap, branch->example), "Registrations");
    return place_of_object(heap, value_or_zero(clr, value_field(clr, registrations, "Source")));
}

/* A hundred tenants with a million orders each are no pile of tenants. */
static bool has_larger_pile(const struct branch *branches, const struct branch *branch)
{
    for (const struct branch *below = branch; below->first_child;) {
        below = &branches[below->first_child];
        if (below->retained < branch->retained / 2)
            break;
        if (below->count / branch->count > branch->count)
            return true;
    }
    return false;
}

/* Descends to where the memory spreads over many objects, or stays in a few large ones. */
static void find_piles(struct search *search, uint32_t index)
{
    const struct branch *branches = search->branches, *branch = &branches[index];
    uint64_t in_large_children = 0;
    uint32_t child = branch->first_child;
    for (; child && branches[child].retained >= search->least; child = branches[child].next_sibling)
        in_large_children += branches[child].retained;
    if (index &&
        (in_large_children < branch->retained / 2 || (branch->count >= MANY && !has_larger_pile(branches, branch)))) {
        vector_push(&search->piles, index);
        return;
    }
    for (uint32_t large = branch->first_child; large != child; large = branches[large].next_sibling)
        find_piles(search, large);
}

/* The first branch at or below `index` with about as many members as the pile, and a type of that origin. Or 0. */
static uint32_t find_items(struct search *search, uint32_t index, const struct branch *pile, enum code_origin origin)
{
    const struct branch *branch = &search->branches[index];
    const struct kind_facts *facts = kind_facts(search->ownership, branch->step.kind);
    if (branch->depth > pile->depth + ITEM_SEARCH_DEPTH || branch->retained < pile->retained / 10)
        return 0;
    if (branch->count >= pile->count / 2 && facts->origin >= origin && !facts->is_container &&
        (origin == ORIGIN_APPLICATION || !ends_with(facts->name, "Node")))
        return index;
    uint32_t found = 0;
    for (uint32_t child = branch->first_child; child && !found; child = search->branches[child].next_sibling)
        found = find_items(search, child, pile, origin);
    return found;
}

static uint32_t choose_items(struct search *search, uint32_t pile)
{
    const struct branch *branches = search->branches;
    uint32_t items = find_items(search, pile, &branches[pile], ORIGIN_APPLICATION);
    items = items ? items : find_items(search, pile, &branches[pile], ORIGIN_NONE);
    if (items)
        return items;
    for (items = pile; branches[items].first_child && branches[items].bytes < branches[items].retained / 2;)
        items = branches[items].first_child;
    return items;
}

static const char *count_of(struct ownership *ownership, uint64_t count, const char *type)
{
    struct text text = {0};
    if (count > 1) {
        text_append_count(&text, count);
        text_append(&text, " ");
    }
    text_append(&text, type);
    return text_finish(&text, &ownership->arena);
}

/* Where the path passes through one of several objects of the application, it says how many there are. */
static void list_path_to_pile(struct search *search, const struct holder_path *path, uint32_t pile, string_list *steps)
{
    struct ownership *ownership = search->ownership;
    const struct branch *branches = search->branches;
    vector_each (place, &path->places) {
        struct step step = step_to(ownership, *place);
        const struct kind_facts *facts = kind_facts(ownership, step.kind);
        list_step(ownership, step, steps);
        if (facts->origin != ORIGIN_APPLICATION || facts->is_container)
            continue;
        for (uint32_t above = branches[pile].parent; above; above = branches[above].parent)
            if (same_step(branches[above].step, step) && branches[above].count > 1 &&
                dominates(&ownership->heap, *place, branches[pile].example) && steps->count < MAX_HOLDER_PATH)
                vector_push(steps, count_of(ownership, branches[above].count, facts->name));
    }
}

static void list_path_to_items(struct search *search, uint32_t pile, uint32_t index, string_list *path)
{
    if (index == pile)
        return;
    list_path_to_items(search, pile, search->branches[index].parent, path);
    list_step(search->ownership, search->branches[index].step, path);
}

/* The segments of a queue can lie in several branches. */
static uint64_t count_alike(const struct branch *branches, uint32_t index, struct step step)
{
    uint64_t count = same_step(branches[index].step, step) ? branches[index].count : 0;
    for (uint32_t child = branches[index].first_child; child; child = branches[child].next_sibling)
        count += count_alike(branches, child, step);
    return count;
}

static void describe(struct search *search, struct holder *holder, const struct holder_path *path)
{
    struct ownership *ownership = search->ownership;
    uint32_t index = choose_items(search, holder->pile);
    const struct branch *items = &search->branches[index];
    if (holder->off_path)
        vector_push(&holder->path, holder->name);
    else
        list_path_to_pile(search, path, holder->pile, &holder->path);
    list_path_to_items(search, holder->pile, index, &holder->path);
    const struct kind_facts *item = kind_facts(ownership, items->step.kind);
    holder->item_type = item->state_machine ? item->state_machine : item->name;
    vector_each (top, &holder->branches)
        holder->item_count += count_alike(search->branches, *top, items->step);
    if (!item->label)
        vector_push(&holder->path, count_of(ownership, holder->item_count, holder->item_type));
    holder->named_from_root = path->named_from_root && !holder->off_path;
    holder->others_named = strcmp(holder->name, path->name) != 0;
    /* That the framework also knows one collection does not make it shared. */
    holder->shared &= holder->others_named || search->branches[holder->branches.items[0]].count >= MANY;
    holder->example = object_at_place(&ownership->heap, items->example);
    holder->root_kind = kind_facts(ownership, ownership->heap.kinds[path->places.items[path->root]])->label->kind;
    holder->kind = classify_holder(ownership, search->branches, path, holder->pile, index);
}

/* The branch above the pile that the named field leads to. If the objects are shared, the first one after that. */
static uint32_t find_anchor(const struct search *search, const struct holder_path *path, uint32_t pile, bool *shared)
{
    const struct branch *branches = search->branches;
    for (size_t i = path->field; i < path->places.count; i++) {
        if (!dominates(&search->ownership->heap, path->places.items[i], branches[pile].example))
            continue;
        struct step step = step_to(search->ownership, path->places.items[i]);
        for (uint32_t above = pile; above; above = branches[above].parent) {
            if (same_step(branches[above].step, step)) {
                *shared = i != path->field || (branches[above].shared && i != path->root);
                return above;
            }
        }
    }
    *shared = branches[pile].shared;
    return pile;
}

static bool lies_below(const struct branch *branches, uint32_t index, uint32_t above)
{
    while (index > above)
        index = branches[index].parent;
    return index == above;
}

/* Keeps the holder's branches disjoint. */
static void add_branch(const struct branch *branches, struct holder *holder, uint32_t index)
{
    size_t kept = 0;
    vector_each (known, &holder->branches)
        if (lies_below(branches, index, *known))
            return;
    vector_each (known, &holder->branches)
        if (!lies_below(branches, *known, index))
            holder->branches.items[kept++] = *known;
    holder->branches.count = kept;
    vector_push(&holder->branches, index);
}

static struct holder *holder_named(holder_list *holders, const char *name, bool shared)
{
    vector_each (holder, holders)
        if (strcmp(holder->name, name) == 0 && holder->shared == shared)
            return holder;
    vector_push(holders, (struct holder){.name = name, .shared = shared});
    return vector_last(holders);
}

/* Piles of the same name are one holder, which the largest of them describes. */
static void gather_piles(struct search *search, size_t count, const struct shared_object *piles,
                         const uint32_t *anchors)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t pile = search->piles.items[i];
        struct holder *holder = holder_named(&search->holders, piles[i].name, piles[i].place && !piles[i].by_owner);
        holder->off_path |= piles[i].by_owner || piles[i].name == TIMER_QUEUE;
        add_branch(search->branches, holder, anchors[i]);
        if (holder->pile && search->branches[holder->pile].retained >= search->branches[pile].retained)
            continue;
        holder->pile = pile;
    }
}

static void name_piles(struct search *search)
{
    size_t count = search->piles.count;
    struct shared_object *piles = allocate(count, sizeof *piles);
    uint32_t *anchors = allocate(count, sizeof *anchors);
    for (size_t i = 0; i < count; i++) {
        uint32_t pile = search->piles.items[i];
        struct holder_path path =
            holder_path_to(search->ownership, search->branches[pile].example, search->branches[pile].retained, NULL);
        bool shared;
        anchors[i] = find_anchor(search, &path, pile, &shared);
        const struct branch *anchor = &search->branches[anchors[i]];
        piles[i] = (struct shared_object){shared ? anchor->example : 0, path.name, anchor->retained,
                                          .only_application = anchor->count < MANY};
        if (is_timer_list(search, pile)) {
            piles[i] = (struct shared_object){.name = TIMER_QUEUE};
            anchors[i] = pile;
        }
        uint32_t source = shared ? token_source_of(search, pile) : NO_PLACE;
        if (source != NO_PLACE)
            piles[i] = (struct shared_object){source, path.name, anchor->retained, .by_owner = true};
        vector_free(&path.places);
    }
    name_other_holders(search->ownership, piles, count);
    gather_piles(search, count, piles, anchors);
    free(piles);
    free(anchors);
}

static int compare_types(const void *left, const void *right)
{
    const struct held_type *one = left, *other = right;
    return one->bytes != other->bytes ? compare_u64(other->bytes, one->bytes) : strcmp(one->name, other->name);
}

static void count_types(struct search *search, uint32_t index, struct holder *holder, struct map *place_of_kind)
{
    const struct branch *branch = &search->branches[index];
    const struct kind_facts *facts = kind_facts(search->ownership, branch->step.kind);
    if (!facts->label && branch->bytes) {
        if (!map_has(place_of_kind, branch->step.kind)) {
            map_put_address(place_of_kind, branch->step.kind, holder->types.count);
            vector_push(&holder->types, (struct held_type){.name = facts->name});
        }
        struct held_type *type = &holder->types.items[map_get_address(place_of_kind, branch->step.kind)];
        type->count += branch->count;
        type->bytes += branch->bytes;
    }
    for (uint32_t child = branch->first_child; child; child = search->branches[child].next_sibling)
        count_types(search, child, holder, place_of_kind);
}

static void measure(struct search *search, struct holder *holder)
{
    struct map place_of_kind = {0};
    vector_each (index, &holder->branches) {
        holder->retained += search->branches[*index].retained;
        holder->objects += search->branches[*index].objects;
        count_types(search, *index, holder, &place_of_kind);
    }
    map_free(&place_of_kind);
    vector_sort(&holder->types, compare_types);
    holder->types.count = holder->types.count < MAX_HELD_TYPES ? holder->types.count : MAX_HELD_TYPES;
}

static int compare_holders(const void *left, const void *right)
{
    const struct holder *one = left, *other = right;
    return one->retained != other->retained ? compare_u64(other->retained, one->retained)
                                            : strcmp(one->name, other->name);
}

static bool lies_within(const struct branch *branches, const struct holder *inner, const struct holder *outer)
{
    vector_each (top, &outer->branches)
        if (lies_below(branches, inner->branches.items[0], *top))
            return true;
    return false;
}

static void holder_free(struct holder *holder)
{
    vector_free(&holder->path);
    vector_free(&holder->types);
    vector_free(&holder->branches);
}

/* No byte counts twice. A holder within another replaces it if it is most of it, and is dropped otherwise. */
static void drop_nested(struct search *search)
{
    holder_list *holders = &search->holders;
    vector_each (outer, holders) {
        uint64_t inside = 0;
        for (struct holder *inner = outer + 1; inner <= vector_last(holders) && outer->retained; inner++)
            inside += lies_within(search->branches, inner, outer) ? inner->retained : 0;
        if (inside > outer->retained / 2)
            outer->retained = 0;
        for (struct holder *inner = outer + 1; inner <= vector_last(holders) && outer->retained; inner++)
            inner->retained = lies_within(search->branches, inner, outer) ? 0 : inner->retained;
    }
    vector_sort(holders, compare_holders);
    for (; holders->count && !vector_last(holders)->retained; holders->count--)
        holder_free(vector_last(holders));
}

holder_list find_holders(struct ownership *ownership, const branch_tree *tree)
{
    struct search search = {.ownership = ownership, .branches = tree->items};
    for (uint32_t child = tree->items->first_child; child; child = tree->items[child].next_sibling)
        search.least += tree->items[child].retained;
    search.least = search.least / LEAST_SHARE + 1;
    find_piles(&search, 0);
    name_piles(&search);
    vector_each (holder, &search.holders) {
        struct holder_path path =
            holder_path_to(ownership, tree->items[holder->pile].example, tree->items[holder->pile].retained, NULL);
        describe(&search, holder, &path);
        measure(&search, holder);
        vector_free(&path.places);
    }
    vector_free(&search.piles);
    vector_sort(&search.holders, compare_holders);
    drop_nested(&search);
    return search.holders;
}

void holders_free(holder_list *holders)
{
    vector_each (holder, holders)
        holder_free(holder);
    vector_free(holders);
}

void append_short_path(const string_list *path, struct text *text)
{
    for (size_t i = 0; i < path->count; i++) {
        bool left_out = i && path->count > STEPS_SHOWN + 2 && path->count - i > STEPS_SHOWN;
        if (!left_out || i == 1)
            text_format(text, "%s%s", i ? " -> " : "", left_out ? "..." : path->items[i]);
    }
}
