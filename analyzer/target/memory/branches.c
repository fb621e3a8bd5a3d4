#include "target/memory/branches.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/budgets.h"

enum {
    STEPS_BETWEEN_REPORTS = 1 << 20,
};

/* A subtree that the walk is inside of. */
struct open_subtree {
    uint32_t end, branch;
};

struct growing {
    struct ownership *ownership;
    branch_tree tree;
    struct map branch_by_key; /* to indices, counted from 1 */
};

/* A node below one of its own type joins it. A longer cycle joins on its third round, which rules out chance. */
static uint32_t branch_to_join(struct growing *growing, uint32_t parent, struct step step)
{
    const struct branch *branches = growing->tree.items;
    const struct heap_type *type = type_of_kind(&growing->ownership->heap, step.kind);
    if (type && !type->component_size && branches[parent].step.kind == step.kind)
        return parent;
    uint32_t nearest = 0;
    for (uint32_t above = parent; above; above = branches[above].parent) {
        if (!same_step(branches[above].step, step))
            continue;
        if (nearest)
            return nearest;
        nearest = above;
    }
    return 0;
}

static uint32_t branch_for(struct growing *growing, uint32_t parent, uint32_t place, bool shared)
{
    const struct retained_heap *heap = &growing->ownership->heap;
    struct step step = step_to(growing->ownership, place);
    if (growing->tree.items[parent].depth >= MAX_BRANCH_DEPTH)
        parent = growing->tree.items[parent].parent;
    /* Half of a doubly linked list is nearer to its tail, and is reached through another field. */
    uint32_t slot = shared && step.from == step.kind ? 0 : step.slot;
    const uint32_t parts[] = {parent, step.from, step.kind, slot << 1 | shared};
    uint64_t key = XXH3_64bits(parts, sizeof parts), known = map_get_address(&growing->branch_by_key, key);
    if (known)
        return (uint32_t)known - 1;
    if (growing->branch_by_key.count >= MAX_BRANCHES &&
        retained_size(heap, place) < heap->total.live / MAX_BRANCHES * 16)
        return parent;
    uint32_t index = branch_to_join(growing, parent, step);
    if (!index) {
        index = (uint32_t)growing->tree.count;
        vector_push(&growing->tree, (struct branch){.parent = parent,
                                                    .depth = growing->tree.items[parent].depth + 1,
                                                    .step = step,
                                                    .example = place,
                                                    .shared = shared});
    }
    map_put_address(&growing->branch_by_key, key, (uint64_t)index + 1);
    return index;
}

static void add_member(const struct retained_heap *heap, struct branch *branch, uint32_t place)
{
    branch->bytes += own_size(heap, place);
    branch->objects += heap->kinds[place] >= heap->graph.links.label_count;
    if (branch->step.kind != heap->kinds[place])
        return;
    branch->count++;
    if (retained_size(heap, place) > retained_size(heap, branch->example))
        branch->example = place;
}

struct ranked_branch {
    uint64_t retained;
    uint32_t index;
};

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked_branch *one = left, *other = right;
    return one->retained != other->retained ? compare_u64(one->retained, other->retained)
                                            : compare_u64(other->index, one->index);
}

static void link_children(branch_tree *tree)
{
    VECTOR(struct ranked_branch) ranked = {0};
    for (uint32_t index = 0; index < tree->count; index++) {
        tree->items[index].first_child = 0;
        if (index)
            vector_push(&ranked, (struct ranked_branch){tree->items[index].retained, index});
    }
    vector_sort(&ranked, compare_ranked);
    vector_each (entry, &ranked) {
        struct branch *branch = &tree->items[entry->index], *parent = &tree->items[branch->parent];
        branch->next_sibling = parent->first_child;
        parent->first_child = entry->index;
    }
    vector_free(&ranked);
}

static void add_up(branch_tree *tree)
{
    for (size_t index = tree->count; index-- > 0;) {
        struct branch *branch = &tree->items[index];
        branch->retained += branch->bytes;
        if (index) {
            tree->items[branch->parent].retained += branch->retained;
            tree->items[branch->parent].objects += branch->objects;
        }
    }
}

branch_tree grow_branches(struct ownership *ownership)
{
    const struct retained_heap *heap = &ownership->heap;
    struct growing growing = {.ownership = ownership};
    VECTOR(struct open_subtree) open = {0};
    vector_push(&growing.tree, (struct branch){.count = 1});
    vector_push(&open, (struct open_subtree){heap->tree.count, 0});
    for (uint32_t place = 1; place < heap->tree.count; place++) {
        if (place % STEPS_BETWEEN_REPORTS == 0 && heap_scan_interrupted(ownership->scan, place, heap->tree.count))
            break;
        while (vector_last(&open)->end <= place)
            open.count--;
        /* A referrer that dominates the place is its immediate dominator. */
        bool shared = !dominates(heap, heap->tree.referrer[place], place);
        struct open_subtree *top = vector_last(&open);
        struct open_subtree subtree = {heap->tree.end[place], branch_for(&growing, top->branch, place, shared)};
        add_member(heap, &growing.tree.items[subtree.branch], place);
        if (subtree.end == top->end)
            *top = subtree;
        else if (subtree.branch != top->branch)
            vector_push(&open, subtree);
    }
    add_up(&growing.tree);
    link_children(&growing.tree);
    vector_free(&open);
    map_free(&growing.branch_by_key);
    return growing.tree;
}

void branch_append_name(struct ownership *ownership, const struct branch *branch, struct text *name)
{
    const char *field = step_field(ownership, branch->step)->name;
    if (field)
        text_format(name, "%s: ", field);
    text_append(name, kind_facts(ownership, branch->step.kind)->name);
}

/* For each branch, a hash of the names from the root down to it. The caller frees them. */
static uint64_t *hash_paths(struct ownership *ownership, const branch_tree *tree)
{
    uint64_t *hashes = allocate(tree->count, sizeof *hashes);
    struct text name = {0};
    for (size_t i = 0; i < tree->count; i++) {
        text_truncate(&name, 0);
        branch_append_name(ownership, &tree->items[i], &name);
        hashes[i] = XXH3_64bits_withSeed(text_string(&name), name.length, hashes[tree->items[i].parent]);
    }
    text_free(&name);
    return hashes;
}

/* Takes as much as it can of `*other` from `*value`, and leaves the rest for further branches of the same name. */
static void cancel(uint64_t *value, uint64_t *other)
{
    uint64_t common = *value < *other ? *value : *other;
    *value -= common;
    *other -= common;
}

branch_tree subtract_branches(struct ownership *ownership, const branch_tree *tree, struct ownership *other_ownership,
                              const branch_tree *other)
{
    uint64_t *hashes = hash_paths(ownership, tree), *other_hashes = hash_paths(other_ownership, other);
    struct branch *sums = allocate(other->count, sizeof *sums);
    struct map sum_by_hash = {0};
    for (size_t i = 0; i < other->count; i++) {
        struct branch *known = map_get(&sum_by_hash, other_hashes[i]), *sum = known ? known : &sums[i];
        map_put(&sum_by_hash, other_hashes[i], sum);
        sum->count += other->items[i].count;
        sum->bytes += other->items[i].bytes;
        sum->objects += other->items[i].objects;
        sum->retained += other->items[i].retained;
    }
    branch_tree gain = {0};
    for (size_t i = 0; i < tree->count; i++) {
        struct branch branch = tree->items[i], *sum = map_get(&sum_by_hash, hashes[i]);
        if (sum) {
            cancel(&branch.count, &sum->count);
            cancel(&branch.bytes, &sum->bytes);
            cancel(&branch.objects, &sum->objects);
            cancel(&branch.retained, &sum->retained);
        }
        vector_push(&gain, branch);
    }
    link_children(&gain);
    map_free(&sum_by_hash);
    free(sums);
    free(hashes);
    free(other_hashes);
    return gain;
}
