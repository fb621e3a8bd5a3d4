/* Memory of the GC heap that no live object uses: holes, and garbage. */
#include "checks/memory/verdicts.h"
#include "heap/heap_stats.h"

enum {
    LEAST_BYTES = 16 * MEGABYTE,
    LEAST_PINS = 100,
    LEAST_SURVIVORS = 10, /* between the holes of the large object heap */
};

static uint64_t size_of(const struct space_usage *space)
{
    return space->live + space->dead + space->free;
}

static bool is_mostly_free(const struct space_usage *space)
{
    return space->free >= LEAST_BYTES && space->free >= size_of(space) / 4 * 3;
}

static struct finding *add_holes(struct check *check, const char *space_name, const struct space_usage *space,
                                 const char *cause)
{
    struct finding *finding =
        add_finding(check, FINDING_MEMORY_FRAGMENTED, "%s of the %s, %" PRIu64 " %%, is free space %s",
                    describe_size(check, space->free), space_name, space->free * 100 / size_of(space), cause);
    add_evidence(finding, "space", json_text(space_name));
    add_number(finding, "bytes", space->free);
    add_number(finding, "size", size_of(space));
    return finding;
}

/* By type: the objects in the generations that the GC would otherwise compact. */
static struct type_tally tally_pins(const struct ownership *ownership)
{
    struct type_tally pins = {0};
    vector_each (handle, &ownership->handles) {
        if (handle->kind != HANDLE_PINNED && handle->kind != HANDLE_ASYNC_PINNED)
            continue;
        const struct heap_segment *segment = gc_heap_segment_at(ownership->scan->shape, handle->object);
        struct typed_object object;
        if (segment && segment->generation <= GENERATION_2 &&
            typed_object_read(ownership->target->heap, handle->object, &object))
            type_tally_add(&pins, (struct type_total){object.type->method_table, 1, object.size});
    }
    return pins;
}

static void judge_pins(struct check *check, const struct ownership *ownership, const struct space_usage *small)
{
    struct type_tally pins = tally_pins(ownership);
    struct type_total commonest = {0};
    uint64_t count = 0;
    vector_each (total, &pins.types) {
        count += total->count;
        commonest = total->count > commonest.count ? *total : commonest;
    }
    type_tally_free(&pins);
    if (count < LEAST_PINS)
        return;
    const char *type = label_type(check->target, commonest.method_table).name;
    struct finding *finding =
        add_holes(check, "small object heap", small,
                  arena_format(&check->analysis->arena, "that %s pinned handles keep from being compacted",
                               describe_count(check, count)));
    const char *steps[] = {"the table of pinned handles", arena_format(&check->analysis->arena, "%s %s",
                                                                       describe_count(check, commonest.count), type)};
    add_holder(check, finding, steps[0], &(string_list){steps, COUNT_OF(steps), 0}, small->free);
    add_number(finding, "pins", count);
    add_evidence(finding, "pinned_type", json_text(type));
}

/* The largest holder whose items lie in that generation. */
static const struct holder *holder_in(const struct memory_usage *usage, enum generation generation)
{
    vector_each (holder, &usage->holders) {
        const struct heap_segment *segment = gc_heap_segment_at(usage->ownership->scan->shape, holder->example);
        if (segment && segment->generation == generation)
            return holder;
    }
    return NULL;
}

static void judge_uncompacted(struct check *check, const struct memory_usage *usage, enum generation generation,
                              const char *name)
{
    const struct space_usage *space = &usage->ownership->heap.spaces[generation];
    if (!is_mostly_free(space) || space->live_count < LEAST_SURVIVORS)
        return;
    struct finding *finding =
        add_holes(check, name, space,
                  arena_format(&check->analysis->arena, "between %s live objects, which the GC does not move",
                               describe_count(check, space->live_count)));
    const struct holder *holder = holder_in(usage, generation);
    if (holder)
        add_holder(check, finding, holder->name, &holder->path, space->free);
    add_number(finding, "objects", space->live_count);
}

void judge_free_space(struct check *check, const struct memory_usage *usage)
{
    const struct retained_heap *heap = &usage->ownership->heap;
    struct space_usage small = {0};
    for (enum generation generation = GENERATION_0; generation <= GENERATION_2; generation++)
        add_space_usage(&small, &heap->spaces[generation]);
    if (is_mostly_free(&small))
        judge_pins(check, usage->ownership, &small);
    judge_uncompacted(check, usage, GENERATION_LARGE, "large object heap");
    judge_uncompacted(check, usage, GENERATION_PINNED, "pinned object heap");
    if (heap->total.dead >= LEAST_BYTES && heap->total.dead >= size_of(&heap->total) / 2 && !usage->skipped_bytes &&
        usage->ownership->has_handles)
        add_number(add_finding(check, FINDING_MEMORY_GARBAGE,
                               "%s of the heap, %" PRIu64 " %%, is garbage that a collection would free",
                               describe_size(check, heap->total.dead), heap->total.dead * 100 / size_of(&heap->total)),
                   "bytes", heap->total.dead);
}
