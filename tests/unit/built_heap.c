/* The heap of the built runtime: a workstation GC with one segment. */
#include <string.h>

#include "built_runtime.h"

enum {
    GENERATION_SIZE = 168,
    GENERATIONS = 5,
    SMALLEST_OBJECT = 24,
};

static void start_sync_table(struct built_runtime *runtime)
{
    const struct runtime_shape *shape = &runtime->shape;
    uint64_t cache = global_at(runtime, shape->global.sync_cache) + 8;
    poke(runtime, cache - 8, cache, 8);
    set_member(runtime, cache, shape->sync_table_end, 1, 4);
    poke(runtime, global_at(runtime, shape->global.sync_table), take_memory(runtime, AREA_MALLOC, 256), 8);
}

/* The GC publishes the addresses of its variables in a table. */
void start_heap(struct built_runtime *runtime)
{
    uint64_t start = take_memory(runtime, AREA_GC, 32) + 32;
    uint64_t end = runtime->areas[AREA_GC].start + runtime->areas[AREA_GC].bytes.size;
    uint64_t table = take_memory(runtime, AREA_MALLOC, 512), segment = take_memory(runtime, AREA_MALLOC, 128);
    uint64_t generations = take_memory(runtime, AREA_MALLOC, GENERATIONS * GENERATION_SIZE);
    poke_bytes(runtime, segment, (uint64_t[]){start, end, end, start, start}, 40);
    for (int generation = 0; generation <= 2; generation++)
        poke_bytes(runtime, generations + (uint64_t)generation * GENERATION_SIZE + 56, (uint64_t[]){segment, start},
                   16);
    runtime->gc_allocated = new_handle(runtime, start);
    poke(runtime, table + 8, GENERATION_SIZE, 8);
    poke(runtime, table + 16, GENERATIONS, 8);
    poke(runtime, table + 48, generations, 8);
    poke(runtime, table + 80, new_handle(runtime, segment), 8);
    poke(runtime, table + 120, runtime->gc_allocated, 8);
    poke(runtime, global_at(runtime, runtime->shape.global.gc), table, 8);
    poke(runtime, global_at(runtime, runtime->shape.global.heap_type), 1, 4);
    start_sync_table(runtime);
}

static uint64_t take_from_heap(struct built_runtime *runtime, uint64_t size)
{
    uint64_t address = take_memory(runtime, AREA_GC, size);
    poke(runtime, runtime->gc_allocated, take_memory(runtime, AREA_GC, 0), 8);
    return address;
}

static uint64_t new_with_length(struct built_runtime *runtime, const struct built_type *type, uint64_t length)
{
    uint64_t sizes = peek_word(runtime, type->table);
    uint64_t object = take_from_heap(runtime, (sizes >> 32) + length * (uint16_t)sizes);
    poke(runtime, object, type->table, 8);
    poke(runtime, object + 8, length, 4);
    return object;
}

uint64_t new_object(struct built_runtime *runtime, const struct built_type *type)
{
    return new_with_length(runtime, type, 0);
}

uint64_t new_string(struct built_runtime *runtime, const char *text)
{
    uint64_t object = new_with_length(runtime, &runtime->string, strlen(text));
    for (int i = 0; text[i]; i++)
        set_member(runtime, object, 12 + 2 * i, (uint8_t)text[i], 2);
    return object;
}

uint64_t new_array(struct built_runtime *runtime, uint32_t length)
{
    return new_with_length(runtime, &runtime->object_array, length);
}

uint64_t new_exception(struct built_runtime *runtime, const char *message, uint64_t inner, uint32_t hresult)
{
    uint64_t object = new_object(runtime, &runtime->exception);
    poke(runtime, object + 16, new_string(runtime, message), 8);
    poke(runtime, object + 32, inner, 8);
    set_member(runtime, object, runtime->shape.hresult, hresult, 4);
    return object;
}

uint64_t new_handle(struct built_runtime *runtime, uint64_t object)
{
    uint64_t handle = take_memory(runtime, AREA_MALLOC, 8);
    poke(runtime, handle, object, 8);
    return handle;
}

/* The GC keeps room for a free object beyond the limit. */
void reserve_for_thread(struct built_runtime *runtime, const struct built_thread *thread, uint64_t size)
{
    uint64_t start = take_from_heap(runtime, size + SMALLEST_OBJECT);
    poke_bytes(runtime, thread->allocation_context, (uint64_t[]){start, start + size, size}, 24);
}
