/* gchandles and finalizequeue. */
#include <strings.h>

#include "clr/types/names.h"
#include "sos/heap/fields.h"
#include "sos/heap/heap.h"

static const struct {
    const char *name, *title;
} KINDS[HANDLE_KIND_COUNT] = {
    [HANDLE_WEAK_SHORT] = {"WeakShort", "Weak Short"},
    [HANDLE_WEAK_LONG] = {"WeakLong", "Weak Long"},
    [HANDLE_STRONG] = {"Strong", "Strong"},
    [HANDLE_PINNED] = {"Pinned", "Pinned"},
    [HANDLE_VARIABLE] = {"Variable", "Variable"},
    [HANDLE_REF_COUNTED] = {"RefCounted", "Ref Count"},
    [HANDLE_DEPENDENT] = {"Dependent", "Dependent"},
    [HANDLE_ASYNC_PINNED] = {"AsyncPinned", "Async Pinned"},
    [HANDLE_SIZED_REF] = {"SizedRef", "SizedRef"},
    [HANDLE_WEAK_NATIVE_COM] = {"WeakWinRT", "Weak WinRT"},
    [HANDLE_WEAK_INTERIOR] = {"WeakInteriorPointer", "Weak Interior Pointer"},
    [HANDLE_CROSS_REFERENCE] = {"CrossReference", "Cross Reference"},
};

static const struct sos_column HANDLE_COLUMNS[] = {{"Handle", "address", 16}, {"Type", "kind", -11},
                                                   {"Object", "object", 16},  {"Size", "size", 8},
                                                   {"Data", "data", 16},      {"Type", "type", 0}};

static void print_handle(struct sos *sos, const struct gc_handle *handle, uint64_t size)
{
    struct sos_value object = sos_value_of(sos, (struct value){.address = handle->address, .element = ELEMENT_CLASS});
    bool has_data = handle->kind == HANDLE_DEPENDENT || handle->kind == HANDLE_WEAK_INTERIOR;
    sos_row(sos, HANDLE_COLUMNS, as_upper_pointer(handle->address), as_string(KINDS[handle->kind].name),
            marked(as_upper_pointer(handle->object), object.problem), as_number(size),
            has_data ? as_upper_pointer(handle->data) : as_unknown(""),
            as_string(object_type_name(sos->clr, handle->object)));
}

static void print_handle_totals(struct sos *sos, type_totals *totals, const uint64_t *counts)
{
    static const struct sos_column COLUMNS[] = {
        {"MT", "method_table", 16}, {"Count", "count", 8}, {"TotalSize", "size", 12}, {"Class Name", "name", 0}};
    uint64_t count = 0;
    sort_type_totals(totals, false);
    sos_line(sos, "Statistics:");
    sos_table(sos, "types", COLUMNS);
    vector_each (total, totals) {
        count += total->count;
        sos_row(sos, COLUMNS, as_pointer(total->method_table), as_number(total->count), as_number(total->size),
                as_string(clr_type_name(sos->clr, total->method_table)));
    }
    sos_end(sos);
    sos_show(sos, "Total ", "count", as_number(count));
    sos_literal(sos, " objects\n\nHandles:\n");
    sos_begin_object(sos, "kinds");
    for (enum handle_kind kind = 0; kind < HANDLE_KIND_COUNT; kind++) {
        if (counts[kind]) {
            sos_text(sos, "    %-21s ", arena_format(&sos->arena, "%s Handles:", KINDS[kind].title));
            sos_field(sos, "", KINDS[kind].name, as_number(counts[kind]));
        }
    }
}

bool sos_gchandles(struct sos *sos)
{
    bool statistics_only = false;
    const char *kind_name = NULL;
    const struct sos_option options[] = {
        {"stat", .given = &statistics_only}, {"type", .text = &kind_name}, {.names = "perdomain"}};
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 0))
        return false;
    enum handle_kind wanted = 0;
    while (kind_name && wanted < HANDLE_KIND_COUNT && strcasecmp(kind_name, KINDS[wanted].name) != 0)
        wanted++;
    if (wanted == HANDLE_KIND_COUNT)
        return sos_fail(sos, "-type takes Strong, Pinned, WeakShort, WeakLong, Dependent or another kind of handle");
    handle_list handles = {0};
    if (!heap_handles(sos->target->heap, &handles))
        return sos_fail(sos, "the dump does not hold the GC's handle tables, or the layout does not describe them");
    struct type_tally tally = {0};
    uint64_t counts[HANDLE_KIND_COUNT] = {0};
    if (!statistics_only)
        sos_table(sos, "handles", HANDLE_COLUMNS);
    vector_each (handle, &handles) {
        struct typed_object object = {0};
        if ((kind_name && handle->kind != wanted) || sos_stopped(sos))
            continue;
        counts[handle->kind]++;
        if (typed_object_read(sos->target->heap, handle->object, &object))
            type_tally_add(&tally, (struct type_total){object.type->method_table, 1, object.size});
        if (!statistics_only)
            print_handle(sos, handle, object.size);
    }
    if (!statistics_only) {
        sos_end(sos);
        sos_end_line(sos);
    }
    print_handle_totals(sos, &tally.types, counts);
    type_tally_free(&tally);
    vector_free(&handles);
    return true;
}

struct finalizable {
    bool unrooted_only, addresses_only, statistics_only;
    uint64_t method_table;
    struct object_set live;
    struct type_tally tally;
};

static void print_range(struct sos *sos, const char *title, const char *key, struct slot_range range)
{
    sos_line(sos, "%s %" PRIu64 " objects (%" PRIx64 "->%" PRIx64 ")", title, (range.end - range.start) / 8,
             range.start, range.end);
    sos_put(sos, key, as_number((range.end - range.start) / 8));
}

static void print_queue(struct sos *sos, unsigned heap, const struct finalize_queue *queue)
{
    sos_begin_object(sos, NULL);
    sos_field(sos, "Heap ", "heap", as_number(heap));
    print_range(sos, "generation 0 has", "generation_0", queue->waiting[GENERATION_0]);
    print_range(sos, "generation 1 has", "generation_1", queue->waiting[GENERATION_1]);
    /* The lists of large and pinned objects lie before generation 2's, and belong to it. */
    struct slot_range old = queue->waiting[GENERATION_2];
    old.start = queue->waiting[heap_shape(sos->target->heap)->generation_count - 1].start;
    print_range(sos, "generation 2 has", "generation_2", old);
    print_range(sos, "Ready for finalization", "ready", queue->ready);
    sos_line(sos, "------------------------------");
    sos_end(sos);
}

/* The queue is a root of the objects that are ready, so -allReady lists them although they count as live. */
static void list_range(struct sos *sos, struct finalizable *query, struct slot_range range, bool ready)
{
    uint64_t address;
    for (uint64_t slot = range.start;
         slot < range.end && !sos_stopped(sos) && dump_read(sos->target->dump, slot, &address, sizeof address);
         slot += 8) {
        struct typed_object object;
        if (!typed_object_read(sos->target->heap, address, &object)) {
            sos_warn(sos, "The slot at %" PRIx64 " holds %" PRIx64 ", which is no object.", slot, address);
            continue;
        }
        if ((query->method_table && object.type->method_table != query->method_table) ||
            (query->unrooted_only && !ready && object_set_has(&query->live, address)))
            continue;
        type_tally_add(&query->tally, (struct type_total){object.type->method_table, 1, object.size});
        if (query->addresses_only)
            sos_field(sos, "", NULL, as_hex(address, 12));
        else if (!query->statistics_only)
            print_object_row(sos, &object);
    }
}

static void list_queues(struct sos *sos, struct finalizable *query, const struct finalize_queue *queues)
{
    for (unsigned heap = 0; heap < heap_shape(sos->target->heap)->heap_count; heap++) {
        for (size_t generation = COUNT_OF(queues->waiting); generation-- > 0;)
            list_range(sos, query, queues[heap].waiting[generation], false);
        list_range(sos, query, queues[heap].ready, true);
    }
}

static void print_queues(struct sos *sos, struct finalizable *query, const struct finalize_queue *queues)
{
    sos_begin_list(sos, "heaps");
    for (unsigned heap = 0; heap < heap_shape(sos->target->heap)->heap_count; heap++)
        print_queue(sos, heap, &queues[heap]);
    sos_end(sos);
    sos_line(sos, "Statistics for all finalizable objects %s:",
             query->unrooted_only ? "that are no longer rooted" : "(including all objects ready for finalization)");
    if (!query->statistics_only)
        begin_object_table(sos);
    list_queues(sos, query, queues);
    if (!query->statistics_only) {
        sos_end(sos);
        sos_end_line(sos);
    }
    print_type_totals(sos, &query->tally.types, false);
}

bool sos_finalizequeue(struct sos *sos)
{
    struct finalizable query = {0};
    const struct sos_option options[] = {{"allReady", .given = &query.unrooted_only},
                                         {"short", .given = &query.addresses_only},
                                         {"stat summary", .given = &query.statistics_only},
                                         {"mt", .hex = &query.method_table},
                                         {"detail", .lacking = "Sync blocks that await clean-up are not shown."}};
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 0) || !require_heap(sos))
        return false;
    unsigned count = heap_shape(sos->target->heap)->heap_count;
    struct finalize_queue *queues = arena_allocate(&sos->arena, count, sizeof *queues);
    for (unsigned heap = 0; heap < count; heap++)
        if (!heap_finalize_queue(sos->target->heap, heap, &queues[heap]))
            return sos_fail(sos, "the finalization queue of heap %u is absent or damaged", heap);
    if (query.unrooted_only) {
        struct heap_scan *scan = begin_scan(sos);
        query.live = live_objects(sos, scan);
        end_scan(sos, scan);
    }
    if (query.addresses_only) {
        sos_begin_list(sos, "addresses");
        list_queues(sos, &query, queues);
    } else {
        print_queues(sos, &query, queues);
    }
    object_set_free(&query.live);
    type_tally_free(&query.tally);
    return true;
}
