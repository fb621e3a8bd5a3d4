#include "heap/heap_type.h"

#include "base/budgets.h"

enum {
    FLAG_CONTAINS_REFERENCES = 0x1000000,
    SMALLEST_BASE_SIZE = 22, /* a string's */
    HEADER_SIZE = 4,
    HEADER_HOLDS_INDEX = 1 << 27, /* or a hash code */
    HEADER_HOLDS_HASH = 1 << 26,
    RECURSION_LEVELS = 64,
};

/* Downwards from the MethodTable: a count, then for each series its offset and its length. */
static void read_series(struct clr *clr, struct heap_type *type, struct reference_run *runs)
{
    uint64_t series = type->method_table - 8;
    for (uint32_t i = 0; i < type->run_count; i++, series -= 16)
        runs[i] = (struct reference_run){clr_pointer_or_zero(clr, series - 8), clr_pointer_or_zero(clr, series - 16)};
}

/* With a negative count: one offset, then pairs of how many references follow and how many bytes to skip. */
static void read_repeating_series(struct clr *clr, struct heap_type *type, struct reference_run *runs)
{
    type->runs_repeat = true;
    type->first_offset = clr_pointer_or_zero(clr, type->method_table - 16);
    for (uint32_t i = 0; i < type->run_count; i++) {
        uint64_t pair = clr_pointer_or_zero(clr, type->method_table - 24 - 8 * (uint64_t)i);
        runs[i].length = 8 * (pair & UINT32_MAX);
        runs[(i + 1) % type->run_count].offset = pair >> 32;
    }
}

static void read_references(struct heap *heap, struct heap_type *type)
{
    struct clr *clr = heap->clr;
    uint64_t count = clr_pointer_or_zero(clr, type->method_table - 8);
    bool repeating = (int64_t)count < 0;
    count = repeating ? -count : count;
    if (count > MAX_FIELDS || count > (type->base_size + type->component_size) / 8)
        return;
    struct reference_run *runs = arena_allocate(&heap->arena, count, sizeof *runs);
    type->runs = runs;
    type->run_count = (uint32_t)count;
    (repeating ? read_repeating_series : read_series)(clr, type, runs);
}

static struct heap_type *read_type(struct heap *heap, uint64_t address)
{
    struct clr *clr = heap->clr;
    struct method_table table;
    if (method_table_validity(clr, address) != VALID || !method_table_read(clr, address, &table) ||
        table.base_size < SMALLEST_BASE_SIZE)
        return NULL;
    struct heap_type *type = arena_new(&heap->arena, struct heap_type);
    *type = (struct heap_type){
        .method_table = address,
        .base_size = table.base_size,
        .component_size = table.component_size,
        .index = (uint32_t)heap->types.count,
        .is_free = address == clr_global_or_zero(clr, global_g_pFreeObjectMethodTable),
    };
    if (table.flags & FLAG_CONTAINS_REFERENCES)
        read_references(heap, type);
    map_put(&heap->types, address, type);
    return type;
}

const struct heap_type *heap_type_of(struct heap *heap, uint64_t method_table)
{
    pthread_mutex_lock(&heap->lock);
    const struct heap_type *type = map_get(&heap->types, method_table);
    if (!type)
        type = read_type(heap, method_table);
    pthread_mutex_unlock(&heap->lock);
    return type;
}

bool typed_object_read(struct heap *heap, uint64_t address, struct typed_object *object)
{
    struct clr *clr = heap->clr;
    const struct dump *dump = clr->process->dump;
    const struct heap_type *type =
        address % 8 ? NULL : heap_type_of(heap, dump_u64_or_zero(dump, address) & ~(uint64_t)OBJECT_MARK_BITS);
    if (!type)
        return false;
    uint32_t length = (uint32_t)dump_u64_or_zero(dump, address + clr_value_or_zero(clr, ArrayBase_m_NumComponents));
    uint64_t size = counted_size(type->base_size + (uint64_t)type->component_size * length);
    struct bytes whole = bytes_slice(dump_view(dump, address - PADDED_HEADER_SIZE), 0, PADDED_HEADER_SIZE + size);
    *object = (struct typed_object){address, size, type, whole.data ? whole.data + PADDED_HEADER_SIZE : NULL};
    return true;
}

struct object_header object_header(const struct heap *heap, const struct typed_object *object)
{
    const struct clr *clr = heap->clr;
    uint32_t word;
    if (object->bytes)
        memcpy(&word, object->bytes - HEADER_SIZE, sizeof word);
    else
        word = (uint32_t)dump_u64_or_zero(clr->process->dump, object->address - HEADER_SIZE);
    if (word & HEADER_HOLDS_INDEX)
        return (struct object_header){.sync_index = word & HEADER_HOLDS_HASH ? 0 : word % HEADER_HOLDS_HASH};
    unsigned owner_bits = clr_value_or_zero(clr, constant_thin_lock_owner_bits) % 32;
    return (struct object_header){0, word & ((1U << owner_bits) - 1), (word >> owner_bits) % RECURSION_LEVELS};
}
