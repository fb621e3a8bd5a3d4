/* What a pass over the heap needs to know of a type: its sizes, and where its objects hold references. */
#pragma once

#include "heap/heap_walk.h"

/* One series of the GCDesc that precedes a MethodTable. */
struct reference_run {
    uint64_t offset; /* in the object; in an array of structs, from the end of the run before */
    uint64_t length; /* except in an array of structs, add the object's size to it */
};

struct heap_type {
    uint64_t method_table;
    uint32_t base_size, component_size;
    uint32_t index; /* counts the types in the order of their first use */
    bool is_free;

    const struct reference_run *runs;
    uint32_t run_count;
    bool runs_repeat; /* for each element, from `first_offset` on */
    uint64_t first_offset;
};

/* NULL unless it is a valid MethodTable. Threads of a scan may call it at once. */
const struct heap_type *heap_type_of(struct heap *heap, uint64_t method_table);

struct typed_object {
    uint64_t address;
    uint64_t size; /* as SOS counts it, without padding */
    const struct heap_type *type;
    const uint8_t *bytes; /* NULL unless the dump holds the object and its header in one piece */
};

/* An empty string's computed size is below the least size of an object. */
static inline uint64_t counted_size(uint64_t size)
{
    return size < MIN_OBJECT_SIZE ? MIN_OBJECT_SIZE : size;
}

/* False when no object lies there. */
bool typed_object_read(struct heap *heap, uint64_t address, struct typed_object *object);

/* The word before the MethodTable pointer: a lock, a hash code or the index of a sync block. */
struct object_header {
    uint32_t sync_index;
    uint32_t lock_owner, lock_recursion; /* of a thin lock: a managed id, and the entries after the first */
};

struct object_header object_header(const struct heap *heap, const struct typed_object *object);

/* A quick test: false for nearly every object. */
static inline bool object_header_is_used(const struct typed_object *object)
{
    return !object->bytes || bytes_u64((struct bytes){object->bytes - sizeof(uint64_t), sizeof(uint64_t)}, 0);
}

/* Start it zeroed. */
struct reference_walk {
    uint64_t offset, value; /* of the reference that was found last */
    uint64_t next, end;
    uint32_t run;
};

static inline bool reference_walk_next_run(const struct typed_object *object, struct reference_walk *walk)
{
    const struct heap_type *type = object->type;
    uint64_t limit = object->size - sizeof(uint64_t); /* the size includes the next object's header */
    if (type->runs_repeat) {
        const struct reference_run *run = &type->runs[walk->run];
        walk->run = walk->run + 1 < type->run_count ? walk->run + 1 : 0;
        walk->next = walk->end ? walk->end + run->offset : type->first_offset;
        walk->end = walk->next + run->length;
    } else if (walk->run < type->run_count) {
        const struct reference_run *run = &type->runs[walk->run++];
        walk->next = run->offset;
        walk->end = run->offset + run->length + object->size;
    } else {
        return false;
    }
    return walk->next < walk->end && walk->end <= limit;
}

/* Finds the next reference that is not null. */
static inline bool reference_walk_next(const struct dump *dump, const struct typed_object *object,
                                       struct reference_walk *walk)
{
    while (walk->next < walk->end || reference_walk_next_run(object, walk)) {
        uint64_t value;
        if (object->bytes) {
            memcpy(&value, object->bytes + walk->next, sizeof value);
        } else {
            uint64_t saved;
            if (!dump_read(dump, object->address + walk->next, &saved, sizeof saved))
                return false;
            value = saved;
        }
        walk->offset = walk->next;
        walk->value = value;
        walk->next += sizeof value;
        if (value)
            return true;
    }
    return false;
}
