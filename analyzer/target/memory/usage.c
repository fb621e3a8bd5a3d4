#include "target/memory/usage.h"

#include "heap/gc_limit.h"

static int compare_types(const void *left, const void *right)
{
    const struct type_summary *one = left, *other = right;
    return one->bytes != other->bytes ? compare_u64(other->bytes, one->bytes) : strcmp(one->name, other->name);
}

static void summarize_heap(struct memory_usage *usage)
{
    struct ownership *ownership = usage->ownership;
    usage->branches = grow_branches(ownership);
    usage->holders = find_holders(ownership, &usage->branches);
    vector_each (piece, &ownership->scan->pieces)
        usage->skipped_bytes += piece->skipped;
    vector_each (type, &ownership->heap.types) {
        if (!type->count)
            continue;
        const char *name = kind_facts(ownership, (uint32_t)ownership->labels.count + type->type->index)->name;
        vector_push(&usage->types, (struct type_summary){name, type->count, type->bytes, type->live_count,
                                                         type->live_bytes, type->retained});
        usage->objects += type->count;
    }
    vector_sort(&usage->types, compare_types);
}

struct memory_usage *memory_usage_create(struct target *target, const struct ownership_options *options)
{
    struct memory_usage *usage = allocate(1, sizeof *usage);
    usage->target = target;
    usage->map = map_memory(target);
    if (target->heap) {
        const struct gc_heap *shape = heap_shape(target->heap);
        usage->gc_limit = heap_hard_limit(target->heap);
        vector_each (segment, &shape->segments)
            usage->gc_committed += segment->frozen ? 0 : segment_committed_size(shape, segment);
        /* A dump need not hold the committed pages that have no objects. */
        uint64_t *bytes = &usage->map.bytes[REGION_GC_HEAP];
        *bytes = *bytes > usage->gc_committed ? *bytes : usage->gc_committed;
    }
    usage->ownership = ownership_create(target, options, &usage->heap_problem);
    if (usage->ownership)
        summarize_heap(usage);
    return usage;
}

void memory_usage_free(struct memory_usage *usage)
{
    if (!usage)
        return;
    memory_map_free(&usage->map);
    holders_free(&usage->holders);
    vector_free(&usage->branches);
    vector_free(&usage->types);
    ownership_free(usage->ownership);
    free(usage);
}
