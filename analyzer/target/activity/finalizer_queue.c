#include "target/activity/finalizer_queue.h"

#include "heap/handles.h"
#include "heap/heap_stats.h"

static uint64_t unseen_size(struct heap *heap, uint64_t address, struct map *seen, struct typed_object *object)
{
    return map_add(seen, address) && typed_object_read(heap, address, object) ? object->size : 0;
}

struct finalizer_backlog finalizer_backlog(struct target *target)
{
    struct finalizer_backlog backlog = {0};
    struct type_tally tally = {0};
    struct map seen = {0};
    for (unsigned heap = 0; heap < heap_shape(target->heap)->heap_count; heap++) {
        struct finalize_queue queue;
        uint64_t address;
        if (!heap_finalize_queue(target->heap, heap, &queue))
            continue;
        for (uint64_t slot = queue.ready.start;
             slot < queue.ready.end && (address = dump_u64_or_zero(target->dump, slot)) != 0; slot += 8) {
            struct typed_object object, part;
            if (!unseen_size(target->heap, address, &seen, &object))
                continue;
            backlog.objects++;
            backlog.bytes += object.size;
            type_tally_add(&tally, (struct type_total){object.type->method_table, 1, object.size});
            for (struct reference_walk walk = {0}; reference_walk_next(target->dump, &object, &walk);)
                backlog.bytes += unseen_size(target->heap, walk.value, &seen, &part);
        }
    }
    uint64_t most = 0;
    vector_each (total, &tally.types) {
        backlog.commonest_type = total->count > most ? total->method_table : backlog.commonest_type;
        most = total->count > most ? total->count : most;
    }
    type_tally_free(&tally);
    map_free(&seen);
    return backlog;
}
