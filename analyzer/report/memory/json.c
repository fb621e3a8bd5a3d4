#include "report/memory/memory.h"

enum {
    SCHEMA_VERSION = 1,
    CHUNK_SIZES_LISTED = 10,
};

static json_t *number(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static json_t *space_json(const struct space_usage *space)
{
    return json_pack("{s:o, s:o, s:o}", "live", number(space->live), "dead", number(space->dead), "free",
                     number(space->free));
}

static json_t *heap_json(const struct memory_usage *usage)
{
    static const char *const SPACES[] = {"gen0", "gen1", "gen2", "loh", "poh"};
    const struct retained_heap *heap = usage->ownership ? &usage->ownership->heap : NULL;
    json_t *json = heap ? space_json(&heap->total) : json_pack("{s:n, s:n, s:n}", "live", "dead", "free");
    json_t *spaces = heap ? json_object() : json_null();
    for (size_t i = 0; heap && i < COUNT_OF(SPACES); i++)
        json_object_set_new(spaces, SPACES[i], space_json(&heap->spaces[i]));
    json_object_update_new(
        json, json_pack("{s:o, s:o, s:o, s:o, s:o}", "objects", heap ? number(usage->objects) : json_null(),
                        "live_objects", heap ? number(heap->total.live_count) : json_null(), "limit",
                        json_id(usage->gc_limit), "committed", json_id(usage->gc_committed), "generations", spaces));
    return json;
}

static json_t *malloc_json(const struct malloc_usage *malloc)
{
    json_t *sizes = json_array();
    for (size_t i = 0; i < malloc->sizes.count && i < CHUNK_SIZES_LISTED; i++) {
        const struct chunk_size *size = &malloc->sizes.items[i];
        json_array_append_new(sizes, json_pack("{s:o, s:o, s:o}", "size", number(size->size), "count",
                                               number(size->count), "example", json_address(size->example)));
    }
    return json_pack("{s:o, s:o, s:o, s:o, s:o}", "arenas", number(malloc->arenas), "used", number(malloc->used),
                     "free", number(malloc->free), "chunks", number(malloc->chunk_count), "chunk_sizes", sizes);
}

static json_t *regions_json(const struct memory_map *map)
{
    json_t *regions = json_array();
    for (enum region_kind kind = 0; kind < REGION_KIND_COUNT; kind++) {
        json_t *region = json_pack("{s:s, s:o}", "kind", region_kind_name(kind), "bytes", number(map->bytes[kind]));
        if (kind == REGION_MALLOC)
            json_object_update_new(region, malloc_json(&map->malloc));
        json_array_append_new(regions, region);
    }
    return regions;
}

static json_t *held_types_json(const struct holder *holder)
{
    json_t *types = json_array();
    vector_each (type, &holder->types)
        json_array_append_new(types, json_pack("{s:o, s:o, s:o}", "name", json_text(type->name), "count",
                                               number(type->count), "bytes", number(type->bytes)));
    return types;
}

static json_t *holder_json(const struct holder *holder)
{
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:s, s:s, s:b, s:o}", "name", json_text(holder->name), "retained",
                     number(holder->retained), "objects", number(holder->objects), "path", json_texts(&holder->path),
                     "types", held_types_json(holder), "kind", holder_kind_name(holder->kind), "root",
                     label_kind_name(holder->root_kind), "shared", holder->shared, "example",
                     holder->example ? json_address(holder->example) : json_null());
}

json_t *memory_json(const struct memory_usage *usage, const struct analysis *verdicts)
{
    json_t *findings = json_array(), *holders = json_array(), *types = json_array();
    vector_each (finding, &verdicts->findings)
        json_array_append_new(findings, finding_json(*finding));
    vector_each (holder, &usage->holders)
        json_array_append_new(holders, holder_json(holder));
    vector_each (type, &usage->types)
        json_array_append_new(types, json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}", "name", json_text(type->name), "count",
                                               number(type->count), "bytes", number(type->bytes), "retained",
                                               number(type->retained), "live_count", number(type->live_count),
                                               "live_bytes", number(type->live_bytes)));
    return json_pack("{s:i, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "schema_version", SCHEMA_VERSION, "dump",
                     dump_json(usage->target, NULL), "runtime", runtime_json(usage->target), "findings", findings,
                     "heap", heap_json(usage), "regions", regions_json(&usage->map), "holders", holders, "types",
                     types);
}

static json_t *side_json(const struct memory_usage *usage)
{
    return json_pack("{s:o, s:o, s:o, s:o}", "dump", dump_json(usage->target, NULL), "runtime",
                     runtime_json(usage->target), "heap", heap_json(usage), "heap_problem",
                     json_text(usage->ownership ? NULL : usage->heap_problem.message));
}

json_t *growth_json(const struct growth *growth)
{
    json_t *regions = json_array(), *holders = json_array(), *types = json_array(), *threads = json_array();
    for (enum region_kind kind = 0; kind < REGION_KIND_COUNT; kind++)
        json_array_append_new(regions,
                              json_pack("{s:s, s:o}", "kind", region_kind_name(kind), "change",
                                        number(growth->newer->map.bytes[kind] - growth->older->map.bytes[kind])));
    vector_each (entry, &growth->holders)
        json_array_append_new(holders, json_pack("{s:o, s:o, s:I, s:o}", "name", json_text(entry->holder->name), "path",
                                                 json_texts(&entry->holder->path), "change", (json_int_t)entry->change,
                                                 "types", held_types_json(entry->holder)));
    vector_each (type, &growth->types)
        json_array_append_new(types, json_pack("{s:o, s:I, s:I}", "name", json_text(type->name), "count_change",
                                               (json_int_t)type->count_change, "change", (json_int_t)type->change));
    vector_each (entry, &growth->threads)
        json_array_append_new(threads, json_pack("{s:o, s:b, s:o}", "os_id", json_id(entry->thread->os_id), "moved",
                                                 entry->moved, "method", json_text(entry->method)));
    return json_pack("{s:i, s:o, s:o, s:b, s:o, s:o, s:o, s:o}", "schema_version", SCHEMA_VERSION, "old",
                     side_json(growth->older), "new", side_json(growth->newer), "same_process", growth->same_process,
                     "regions", regions, "holders", holders, "types", types, "threads", threads);
}
