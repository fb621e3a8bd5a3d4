#include "target/address_index.h"

#include "base/budgets.h"
#include "clr/objects/monitor.h"
#include "clr/threads/thread_store.h"
#include "clr/types/method.h"
#include "clr/types/types.h"

enum {
    BYTES_BETWEEN_LANDMARKS = 16 << 10,
    OBJECT_HEADER_SIZE = 8,
    SLOTS_IN_VTABLE_PIECE = 8,
};

/* The starts of some of a segment's objects, from which a walk to any address is short. */
struct landmarks {
    uint64_t *items;
    size_t count;
};

struct address_index {
    struct indexed_structure *items; /* sorted */
    size_t count;
    bool has_structures;
    struct heap_walker *walker;
    struct landmarks *landmarks; /* for each segment */
};

struct builder {
    struct clr *clr;
    VECTOR(struct indexed_structure) structures;
    struct map seen;
    uint64_t class_size;
};

static struct address_index *address_index(struct target *target)
{
    if (!target->address_index)
        target->address_index = arena_new(&target->arena, struct address_index);
    return target->address_index;
}

/* A layout has no sizes for most structures, so each reaches as far as its last known member. */
static uint64_t known_extent(struct clr *clr, const char *type)
{
    uint64_t extent = 0;
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++) {
        uint64_t end = clr_value_or_zero(clr, key) + layout_keys[key].size;
        if (layout_keys[key].kind == KEY_MEMBER && clr_has(clr, key) && strcmp(layout_keys[key].subject, type) == 0 &&
            end > extent && end <= UINT16_MAX)
            extent = end;
    }
    return (extent + 7) & ~UINT64_C(7);
}

static bool add(struct builder *builder, enum identity_kind kind, uint64_t start, uint64_t size, uint64_t owner,
                uint64_t first)
{
    if (builder->structures.count >= MAX_CHUNKS || !map_add(&builder->seen, start))
        return false;
    vector_push(&builder->structures, (struct indexed_structure){start, owner, (uint32_t)size, (uint32_t)first, kind});
    return true;
}

/* A type shares the pieces of its vtable that it does not override. */
static bool inherits_piece(struct clr *clr, const struct method_table *table, uint64_t offset, uint64_t piece)
{
    return (table->parent && clr_pointer_or_zero(clr, table->parent + offset) == piece) ||
           (table->canonical != table->address && clr_pointer_or_zero(clr, table->canonical + offset) == piece);
}

static void add_type(struct builder *builder, const struct method_table *table)
{
    struct clr *clr = builder->clr;
    uint64_t virtuals = clr_read_or_zero(clr, table->address, MethodTable_m_wNumVirtuals);
    uint64_t size = clr_value_or_zero(clr, sizeof_MethodTable);
    for (uint64_t slot = 0; slot < virtuals; slot += SLOTS_IN_VTABLE_PIECE, size += 8) {
        uint64_t piece = clr_pointer_or_zero(clr, table->address + size);
        uint64_t count = virtuals - slot < SLOTS_IN_VTABLE_PIECE ? virtuals - slot : SLOTS_IN_VTABLE_PIECE;
        if (!inherits_piece(clr, table, size, piece))
            add(builder, IDENTITY_VTABLE, piece, 8 * count, table->address, slot);
    }
    add(builder, IDENTITY_METHOD_TABLE, table->address, size, table->address, 0);
    if (table->canonical != table->address ||
        !add(builder, IDENTITY_CLASS, table->ee_class, builder->class_size, table->address, 0))
        return;
    struct chunk chunk;
    for (struct chunk_walk walk = chunk_walk_start(clr, table->ee_class); chunk_walk_next(&walk, &chunk);)
        if (chunk_count_sound_methods(clr, &chunk, &size) == 0 ||
            !add(builder, IDENTITY_CHUNK, chunk.address, size - chunk.address, table->address, 0))
            break;
}

static void add_map(struct builder *builder, const struct module *module, enum layout_key map,
                    enum metadata_table table)
{
    struct clr *clr = builder->clr;
    uint64_t block = clr_has(clr, map) ? module->address + clr_value_or_zero(clr, map) : 0;
    add(builder, IDENTITY_MODULE_MAP, clr_read_or_zero(clr, block, LookupMapBase_pTable),
        8 * clr_read_or_zero(clr, block, LookupMapBase_dwCount), module->address, make_token(table, 0));
}

static void add_modules(struct builder *builder)
{
    struct clr *clr = builder->clr;
    uint64_t module_size = known_extent(clr, "Module");
    address_list instantiations = clr_instantiated_methods(clr);
    vector_each (module, clr_modules(clr)) {
        add(builder, IDENTITY_MODULE, (*module)->address, module_size, (*module)->address, 0);
        add_map(builder, *module, Module_m_TypeDefToMethodTableMap, TABLE_TYPE_DEF);
        add_map(builder, *module, Module_m_MethodDefToDescMap, TABLE_METHOD_DEF);
    }
    vector_each (address, &instantiations) {
        struct method method;
        struct chunk chunk;
        if (method_read(clr, *address, &method) && chunk_read(clr, method.chunk, &chunk))
            add(builder, IDENTITY_CHUNK, chunk.address, chunk.end - chunk.address, 0, 0);
    }
    vector_free(&instantiations);
}

static void add_threads_and_locks(struct builder *builder)
{
    struct clr *clr = builder->clr;
    const struct thread_store *store = clr_thread_store(clr);
    uint64_t thread_size = known_extent(clr, "Thread"), lock_size = known_extent(clr, "AwareLock");
    add(builder, IDENTITY_THREAD_STORE, store->address, known_extent(clr, "ThreadStore"), 0, 0);
    vector_each (thread, store)
        add(builder, IDENTITY_THREAD, thread->address, thread_size, 0, thread->managed_id);
    monitor_list monitors = {0};
    clr_monitors(clr, &monitors);
    vector_each (monitor, &monitors)
        add(builder, IDENTITY_SYNC_BLOCK, monitor->sync_block, lock_size, monitor->object, monitor->index);
    vector_free(&monitors);
}

static int compare_structures(const void *left, const void *right)
{
    return compare_u64(((const struct indexed_structure *)left)->start,
                       ((const struct indexed_structure *)right)->start);
}

static void index_structures(struct clr *clr, struct address_index *index)
{
    struct builder builder = {.clr = clr, .class_size = known_extent(clr, "EEClass")};
    add(&builder, IDENTITY_APP_DOMAIN, clr_global_or_zero(clr, global_m_pTheAppDomain), known_extent(clr, "AppDomain"),
        0, 0);
    add_threads_and_locks(&builder);
    vector_each (type, clr_types(clr)) {
        struct method_table table;
        if (method_table_validity(clr, type->method_table) == VALID &&
            method_table_read(clr, type->method_table, &table))
            add_type(&builder, &table);
    }
    add_modules(&builder);
    vector_sort(&builder.structures, compare_structures);
    index->count = builder.structures.count;
    index->items = arena_copy(&clr->arena, builder.structures.items, index->count, sizeof *index->items);
    index->has_structures = true;
    vector_free(&builder.structures);
    map_free(&builder.seen);
}

/* How many of the sorted items, each of which begins with its address, lie at or below `address`. */
static size_t count_up_to(const void *items, size_t count, size_t item_size, uint64_t address)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        uint64_t start;
        memcpy(&start, (const char *)items + middle * item_size, sizeof start);
        if (start <= address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

const struct indexed_structure *indexed_structure_at(struct target *target, uint64_t address)
{
    struct address_index *index = address_index(target);
    if (!index->has_structures)
        index_structures(target->clr, index);
    size_t below = count_up_to(index->items, index->count, sizeof *index->items, address);
    const struct indexed_structure *nearest = below ? &index->items[below - 1] : NULL;
    return nearest && address - nearest->start < nearest->size ? nearest : NULL;
}

static struct landmarks find_landmarks(struct target *target, struct heap_walker *walker,
                                       const struct heap_segment *segment)
{
    address_list starts = {0};
    struct heap_object object;
    heap_walk_start(walker, segment);
    do {
        for (uint64_t next = 0; heap_walk_next(walker, &object);) {
            if (object.address >= next) {
                vector_push(&starts, object.address);
                next = object.address + BYTES_BETWEEN_LANDMARKS;
            }
        }
    } while (walker->stop != HEAP_END && heap_walk_resume(walker));
    size_t count = starts.count;
    vector_push(&starts, segment->end);
    struct landmarks landmarks = {arena_copy(&target->arena, starts.items, starts.count, sizeof(uint64_t)), count};
    vector_free(&starts);
    return landmarks;
}

bool indexed_object_at(struct target *target, const struct heap_segment *segment, uint64_t address,
                       struct heap_object *object)
{
    struct address_index *index = address_index(target);
    const struct gc_heap *heap = heap_shape(target->heap);
    if (!index->walker) {
        struct heap_walker *walker = heap_walker_create(target->heap);
        index->walker = arena_copy(&target->arena, walker, 1, sizeof *walker);
        index->landmarks = arena_allocate(&target->arena, heap->segments.count, sizeof *index->landmarks);
        free(walker);
    }
    struct landmarks *landmarks = &index->landmarks[segment - heap->segments.items];
    if (!landmarks->items)
        *landmarks = find_landmarks(target, index->walker, segment);
    /* An object's size counts the header before it, and not the next object's. */
    uint64_t shifted = address + OBJECT_HEADER_SIZE;
    size_t below = count_up_to(landmarks->items, landmarks->count, sizeof(uint64_t), shifted);
    if (!below)
        return false;
    struct heap_segment rest = *segment;
    rest.start = landmarks->items[below - 1];
    heap_walk_start(index->walker, &rest);
    while (heap_walk_next(index->walker, object) && object->address <= shifted)
        if (shifted - object->address < object->size)
            return true;
    return false;
}
