/* maddress, analyzeoom, dumpalc, retained, and the loader's part of eeheap. */
#include "clr/types/loader_heaps.h"
#include "heap/gc_limit.h"
#include "sos/heap/fields.h"
#include "sos/heap/heap.h"
#include "target/memory/load_contexts.h"
#include "target/memory/ownership.h"
#include "target/memory/regions.h"

enum {
    CHILDREN_SHOWN = 10,
    DOMINATORS_SHOWN = 20,
};

bool sos_maddress(struct sos *sos)
{
    static const struct sos_column REGIONS[] = {
        {"Start", "start", 16}, {"End", "end", 16}, {"Size", "size", 16}, {"Kind", "kind", -12}, {"File", "path", 0}};
    static const struct sos_column TOTALS[] = {{"Size", "size", 16}, {"Kind", "kind", 0}};
    bool summary = false;
    const struct sos_option options[] = {{"summary stat", .given = &summary}};
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 0))
        return false;
    struct memory_map map = map_memory(sos->target);
    if (!summary) {
        sos_table(sos, "regions", REGIONS);
        vector_each (region, &map.regions)
            sos_row(sos, REGIONS, as_hex(region->start, 12), as_hex(region->end, 12),
                    as_count(region->end - region->start), as_string(region_kind_name(region->kind)),
                    as_string(region->path));
        sos_end(sos);
        sos_end_line(sos);
    }
    sos_table(sos, "totals", TOTALS);
    for (enum region_kind kind = 0; kind < REGION_KIND_COUNT; kind++)
        sos_row(sos, TOTALS, as_count(map.bytes[kind]), as_string(region_kind_name(kind)));
    memory_map_free(&map);
    return true;
}

bool sos_analyzeoom(struct sos *sos)
{
    if (!sos_parse(sos, NULL, 0, 0, 0))
        return false;
    struct heap *heap = sos->target->heap;
    struct failed_allocation failed;
    if (!heap_failed_allocation(heap, 0, &failed))
        return sos_fail(sos, "the dump or the layout lacks the GC's record of failed allocations");
    bool any = false;
    sos_begin_list(sos, "failures");
    for (unsigned index = 0; index < heap_shape(heap)->heap_count; index++) {
        if (!heap_failed_allocation(heap, index, &failed) || !failed.fault)
            continue;
        any = true;
        sos_begin_object(sos, NULL);
        sos_show(sos, "Heap ", "heap", as_number(index));
        sos_show(sos, ": managed OOM occurred after GC #", "gc_index", as_number(failed.gc_index));
        sos_show(sos, " (requested ", "size", failed.size ? as_count(failed.size) : as_unknown("a small object"));
        sos_literal(sos, failed.size ? " bytes)\n" : ")\n");
        sos_field(sos, "Reason: ", "reason", as_string(allocation_fault_text(failed.fault)));
        sos_end(sos);
    }
    sos_end(sos);
    if (!any)
        sos_line(sos, "There was no managed OOM due to allocations on the GC heap");
    uint64_t limit = heap_hard_limit(heap);
    sos_field(sos, "Hard limit: ", "limit", limit ? as_count(limit) : as_unknown("none known"));
    return true;
}

static bool list_contexts(struct sos *sos)
{
    static const struct sos_column COLUMNS[] = {{"Context", "address", 16},
                                                {"LoaderAllocator", "loader_allocator", 16},
                                                {"State", "state", -11},
                                                {"Assemblies", "assemblies", 10},
                                                {"Name", "name", 0}};
    handle_list handles = read_handles(sos);
    load_context_list contexts = list_load_contexts(sos->target, &handles);
    sos_table(sos, "contexts", COLUMNS);
    vector_each (context, &contexts)
        sos_row(sos, COLUMNS, as_hex(context->object, 12),
                context->keeper ? as_hex(context->keeper, 12) : as_unknown(""),
                as_string(context->unloading ? "unloading"
                          : context->keeper  ? "collectible"
                                             : "lasting"),
                as_number(context->assembly_count), as_string(context->name));
    vector_free(&contexts);
    vector_free(&handles);
    return true;
}

bool sos_dumpalc(struct sos *sos)
{
    uint64_t address, context;
    struct typed_object object;
    if (!sos_parse(sos, NULL, 0, 0, 1))
        return false;
    if (!sos->operands.count)
        return list_contexts(sos);
    if (!sos_address(sos, sos->operands.items[0], &address) || !require_object(sos, address, &object))
        return false;
    if (!type_load_context(sos->target, object.type->method_table, &context))
        return sos_fail(sos, "the load context of that type cannot be read");
    sos_field(
        sos, "Name:        ", "name",
        as_string(context ? object_type_name(sos->clr, context) : "System.Runtime.Loader.DefaultAssemblyLoadContext"));
    if (!context) {
        sos_put(sos, "address", as_unknown(NULL));
        sos_line(sos, "The managed instance of this context doesn't exist yet");
        return true;
    }
    sos_field(sos, "Address:     ", "address", as_pointer(context));
    sos_line(sos, "Fields:");
    sos_print_object_fields(sos, context, "");
    return true;
}

bool print_loader_heaps(struct sos *sos)
{
    loader_heap_list heaps = clr_loader_heaps(sos->clr, &sos->arena);
    if (!heaps.count)
        return sos_fail(sos, "the dump or the layout lacks the loader heaps; use -gc");
    uint64_t total = 0;
    sos_line(sos, "Loader Heap:");
    sos_begin_list(sos, "loader_heaps");
    vector_each (heap, &heaps) {
        if (heap == heaps.items || heap->allocator != heap[-1].allocator) {
            sos_line(sos, "----------------------------------------");
            sos_line(sos, "LoaderAllocator:      %012" PRIx64, heap->allocator);
        }
        sos_begin_object(sos, NULL);
        sos_put(sos, "allocator", as_hex(heap->allocator, 12));
        sos_put(sos, "name", as_string(heap->name));
        sos_text(sos, "%-21s", arena_format(&sos->arena, "%s:", heap->name));
        sos_begin_list(sos, "blocks");
        vector_each (block, heap) {
            sos_begin_object(sos, NULL);
            sos_show(sos, " ", "address", as_hex(block->address, 12));
            sos_show(sos, "(", "reserved", as_hex_id(block->reserved, 0));
            sos_show(sos, ":", "committed", as_hex_id(block->committed, 0));
            sos_literal(sos, ")");
            sos_end(sos);
        }
        sos_end(sos);
        sos_show(sos, " Size: ", "size", as_heap_size(sos, heap->committed));
        sos_literal(sos, " bytes total.\n");
        sos_end(sos);
        total += heap->committed;
    }
    sos_end(sos);
    sos_show(sos, "----------------------------------------\nTotal size:           Size: ", "loader_size",
             as_heap_size(sos, total));
    sos_literal(sos, " bytes total.\n");
    vector_free(&heaps);
    return true;
}

static const struct sos_column PLACES[] = {{"Address", "address", 16},
                                           {"Size", "size", 14},
                                           {"Retained", "retained", 14},
                                           {"Dominates", "below", 12},
                                           {"Type or root", "name", 0}};

static void print_place(struct sos *sos, struct ownership *ownership, uint32_t place)
{
    const struct retained_heap *heap = &ownership->heap;
    uint64_t address = object_at_place(heap, place);
    sos_row(sos, PLACES, address ? as_hex(address, 12) : as_unknown(""), as_count(own_size(heap, place)),
            as_count(retained_size(heap, place)), as_count(heap->tree.end[place] - place - 1),
            as_string(kind_facts(ownership, heap->kinds[place])->name));
}

/* Prints no more than `most`, and frees the list. */
static void print_places(struct sos *sos, struct ownership *ownership, const char *title, const char *key,
                         place_list places, size_t most)
{
    sos_line(sos, "%s", title);
    sos_table(sos, key, PLACES);
    for (size_t i = 0; i < places.count && i < most; i++)
        print_place(sos, ownership, places.items[i]);
    sos_end(sos);
    if (places.count > most)
        sos_line(sos, "%16s and %zu more", "", places.count - most);
    vector_free(&places);
}

static void release_ownership(void *ownership)
{
    ownership_free(ownership);
}

bool sos_retained(struct sos *sos)
{
    static const char KEY;
    bool all = false;
    uint64_t address = 0;
    const struct sos_option options[] = {{"all", .given = &all}};
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 1) ||
        (sos->operands.count && !sos_address(sos, sos->operands.items[0], &address)))
        return false;
    struct ownership *ownership = sos_kept(sos, &KEY);
    if (!ownership) {
        struct error error;
        ownership =
            ownership_create(sos->target, &(struct ownership_options){.progress = heap_progress_of(sos)}, &error);
        if (!ownership)
            return sos_stopped(sos) || sos_fail(sos, "%s", error.message);
        sos_keep(sos, &KEY, ownership, release_ownership);
    }
    uint32_t place = sos->operands.count ? place_of_object(&ownership->heap, address) : 0;
    if (place == NO_PLACE)
        return sos_fail(sos, "no live object starts at %" PRIx64, address);
    if (all) {
        sos_table(sos, "objects", PLACES);
        for (uint32_t at = place; at < ownership->heap.tree.end[place] && !sos_stopped(sos); at++)
            print_place(sos, ownership, at);
        return true;
    }
    print_places(sos, ownership, "It, and then each that retains it:", "dominators", dominators_of(ownership, place),
                 DOMINATORS_SHOWN);
    sos_end_line(sos);
    print_places(sos, ownership, "The largest that it retains directly:", "children", children_of(ownership, place),
                 CHILDREN_SHOWN);
    return true;
}
