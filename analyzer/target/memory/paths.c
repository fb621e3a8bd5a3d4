#include "target/memory/paths.h"

enum {
    LONGEST_CYCLE = 4,
    LEAST_ROUNDS = 10,
};

static struct slot slot_from(struct path_finder *finder, uint64_t from, uint64_t to)
{
    if (!map_has(&finder->slot_of_object, from)) {
        map_put_address(&finder->slot_of_object, from, finder->slots.count);
        vector_push(&finder->slots, slot_between(&finder->namer, from, to));
    }
    return finder->slots.items[map_get_address(&finder->slot_of_object, from)];
}

static bool are_alike(const struct path_step *one, const struct path_step *other)
{
    return one->method_table == other->method_table && one->slot.kind == other->slot.kind &&
           one->slot.field == other->slot.field;
}

/* How many whole rounds of a cycle of that length start at the step. */
static size_t count_rounds(const object_path *path, size_t start, size_t length)
{
    size_t end = start + length;
    while (end < path->count && are_alike(&path->items[end], &path->items[end - length]))
        end++;
    return (end - start) / length;
}

/* Keeps the first and the last round of each long cycle. */
static void fold(object_path *path)
{
    size_t kept = 0;
    for (size_t at = 0; at < path->count;) {
        size_t length = 1, rounds;
        while ((rounds = count_rounds(path, at, length)) < LEAST_ROUNDS && length < LONGEST_CYCLE)
            length++;
        for (size_t left = rounds < LEAST_ROUNDS ? 1 : length; left; left--)
            path->items[kept++] = path->items[at++];
        if (rounds >= LEAST_ROUNDS) {
            at += (rounds - 2) * length;
            path->items[at].left_out = (rounds - 2) * length;
        }
    }
    path->count = kept;
}

object_path find_path(struct path_finder *finder, uint64_t holder, bool folded)
{
    object_path path = {0};
    for (uint64_t from = 0, object = holder; object; from = object, object = retention_next(finder->retention, object))
        vector_push(&path, (struct path_step){object, object_method_table(finder->namer.target->clr, object),
                                              from ? slot_from(finder, from, object) : (struct slot){0}, 0});
    if (folded)
        fold(&path);
    return path;
}

void path_finder_free(struct path_finder *finder)
{
    retention_free(finder->retention);
    slot_namer_free(&finder->namer);
    map_free(&finder->slot_of_object);
    vector_free(&finder->slots);
}
